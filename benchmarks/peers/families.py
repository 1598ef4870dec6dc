"""Each family's preset as one writes it in plain PyTorch, for 28 x 28 images."""

import torch
import torch.nn.functional as F
from peers.network import layers
from peers.workloads import BATCH, EVALUATION_NOISE
from torch import nn


def corrupt(x, factor):
    return torch.add(x, torch.randn_like(x), alpha=factor).clamp_(0, 1) if factor else x


class Dense(nn.Module):
    def __init__(self, code=16, hidden=(128, 64), inner=None, coding=None, noise=0.0, l1=0.0, heads=1):
        super().__init__()
        self.noise, self.l1 = noise, l1
        down, up = layers((784, *hidden, code * heads))[:-1], layers((code, *hidden[::-1], 784))[:-1]
        for stack in (down, up) if inner else ():
            stack[1::2] = [inner] * len(hidden)
        self.encoder = nn.Sequential(*down, coding or nn.Identity())
        self.decoder = nn.Sequential(*up, nn.Sigmoid())

    def forward(self, x):
        return self.decoder(self.encoder(x))

    def loss(self, x):
        code = self.encoder(corrupt(x, self.noise))
        error = F.mse_loss(self.decoder(code), x)
        return error + self.l1 / len(x) * code.sum() if self.l1 else error


class Contractive(Dense):
    def loss(self, x):
        inputs = x.detach().requires_grad_()
        code = self.encoder(inputs)
        (projected,) = torch.autograd.grad(code, inputs, torch.randn_like(code).sign(), create_graph=True)
        return F.mse_loss(self.decoder(code), x) + 1e-3 / len(x) * projected.square().sum()


class Variational(Dense):
    def forward(self, x):
        return self.decoder(self.encoder(x).chunk(2, 1)[0])

    def loss(self, x):
        mean, log_variance = self.encoder(x).chunk(2, 1)
        code = mean + (0.5 * log_variance).exp() * torch.randn_like(mean)
        divergence = 0.5 * (mean.square() + log_variance.expm1() - log_variance).sum()
        return F.mse_loss(self.decoder(code), x) + 0.1 / x.numel() * divergence


class Convolutional(nn.Module):
    def __init__(self, skips=False, noise=0.0):
        super().__init__()
        self.noise = noise
        self.down = nn.ModuleList([nn.Conv2d(1, 16, 3, 2, 1), nn.Conv2d(16, 32, 3, 2, 1)])
        self.middle = nn.Sequential(nn.Flatten(), nn.Linear(1568, 16), nn.Linear(16, 1568))
        self.up = nn.ModuleList([nn.ConvTranspose2d(32, 16, 4, 2, 1), nn.ConvTranspose2d(16, 1, 4, 2, 1)])
        self.mixers = nn.ModuleList(nn.Conv2d(size, size, 3, 1, 1) for size in (32, 16) if skips)
        self.to(memory_format=torch.channels_last)

    def forward(self, x):
        maps, seen = x.view(-1, 1, 28, 28), []
        for layer in self.down:
            seen.append(maps := layer(maps).relu_())
        maps = self.middle(maps).view(-1, 32, 7, 7).contiguous(memory_format=torch.channels_last)
        for scale, layer in enumerate(self.up):
            maps = maps.relu()
            maps = layer(self.mixers[scale](maps + seen.pop()).relu_() if self.mixers else maps)
        return maps.sigmoid().flatten(1)

    def loss(self, x):
        return F.mse_loss(self(corrupt(x, self.noise)), x)


FAMILIES = {
    "standard": Dense,
    "overcomplete": lambda: Dense(1568, (), coding=nn.ReLU(inplace=True), noise=0.2, l1=1e-4),
    "denoising": lambda: Dense(32, noise=0.3),
    "sparse": lambda: Dense(32, coding=nn.ReLU(inplace=True), l1=1e-4),
    "contractive": lambda: Contractive(coding=nn.Sigmoid()),
    "deep": lambda: Dense(hidden=(512, 256, 128), inner=nn.Sigmoid()),
    "convolutional": Convolutional,
    "unet": lambda: Convolutional(skips=True, noise=0.5),
    "variational": lambda: Variational(heads=2),
}


def epoch(model, train, val):
    """One epoch, and the clean and noisy validation errors after it."""
    optimizer = torch.optim.Adam(model.parameters(), 1e-3, fused=True)
    for rows in torch.randperm(len(train)).split(BATCH):
        model.loss(train[rows]).backward()
        optimizer.step()
        optimizer.zero_grad()
    with torch.no_grad():
        return [
            sum(F.mse_loss(model(corrupt(x, factor)), x).item() * len(x) for x in val.split(500)) / len(val)
            for factor in (0, EVALUATION_NOISE)
        ]
