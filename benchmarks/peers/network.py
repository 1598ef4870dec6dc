"""The sparse denoising autoencoder as one writes it in plain PyTorch."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from peers.workloads import EVALUATION_NOISE
from torch import nn

CLEAN_SHARE = 0.5


def layers(sizes, activation=nn.ReLU):
    return [module for pair in pairwise(sizes) for module in (nn.Linear(*pair), activation(inplace=True))]


class Autoencoder(nn.Module):
    def __init__(self, features, workload, code_size, l1_weight, noise_factor, tutored=False):
        """`tutored` gives it aesweep's activation, and its noise level for each sample."""
        super().__init__()
        sizes, activation = (features, *workload.hidden, code_size), nn.SiLU if tutored else nn.ReLU
        self.images, self.l1_weight, self.noise_factor = workload.images, l1_weight, noise_factor
        self.tutored = tutored
        self.encoder = nn.Sequential(*layers(sizes, activation)[:-1], nn.ReLU(inplace=True))
        self.decoder = nn.Sequential(
            *layers(sizes[::-1], activation)[:-1], nn.Sigmoid() if self.images else nn.Identity()
        )

    @torch.no_grad()
    def start_at(self, mean):
        """aesweep's first weights and centred input, which learn faster than PyTorch's defaults."""
        for layer in (*self.encoder[:-2:2], *self.decoder[:-2:2]):
            nn.init.kaiming_uniform_(layer.weight)
        self.encoder[-2].bias.add_(1)
        self.decoder[-2].bias.copy_(mean.logit(0.01) if self.images else mean)
        self.encoder.register_forward_pre_hook(lambda _, inputs: inputs[0] - mean)

    def corrupt(self, x, factor, varied=False):
        noise = torch.randn_like(x)
        if varied:
            noise *= (torch.rand(len(x), 1) - CLEAN_SHARE).clamp_(min=0) * (2 / (1 - CLEAN_SHARE))
        noisy = torch.add(x, noise, alpha=factor)
        return noisy.clamp_(0, 1) if self.images else noisy

    def loss(self, x):
        code = self.encoder(self.corrupt(x, self.noise_factor, self.tutored))
        return F.mse_loss(self.decoder(code), x) + self.l1_weight / len(x) * code.sum()

    @torch.no_grad()
    def scores(self, x, noisy=None):
        code = self.encoder(x)
        noisy = self.corrupt(x, EVALUATION_NOISE) if noisy is None else noisy
        return {
            "val/mse": F.mse_loss(self.decoder(code), x).item(),
            "val/noisy_mse": F.mse_loss(self.decoder(self.encoder(noisy)), x).item(),
            "val/active_units": (code > 0).sum().item() / len(x),
        }
