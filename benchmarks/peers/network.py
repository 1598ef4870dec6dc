"""The sparse denoising autoencoder as one writes it in plain PyTorch."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from peers.workloads import EVALUATION_NOISE
from torch import nn


def layers(sizes):
    return [module for pair in pairwise(sizes) for module in (nn.Linear(*pair), nn.ReLU(inplace=True))]


class Autoencoder(nn.Module):
    def __init__(self, features, workload, code_size, l1_weight, noise_factor):
        super().__init__()
        sizes = (features, *workload.hidden, code_size)
        self.images, self.l1_weight, self.noise_factor = workload.images, l1_weight, noise_factor
        self.encoder = nn.Sequential(*layers(sizes))
        self.decoder = nn.Sequential(
            *layers(sizes[::-1])[:-1], nn.Sigmoid() if self.images else nn.Identity()
        )

    @torch.no_grad()
    def start_at(self, mean):
        """aesweep's first weights and centred input, which learn faster than PyTorch's defaults."""
        for layer in (*self.encoder[:-2:2], *self.decoder[:-2:2]):
            nn.init.kaiming_uniform_(layer.weight)
        self.encoder[-2].bias.add_(1)
        self.decoder[-2].bias.copy_(mean.logit(0.01) if self.images else mean)
        self.encoder.register_forward_pre_hook(lambda _, inputs: inputs[0] - mean)

    def corrupt(self, x, factor):
        noisy = torch.add(x, torch.randn_like(x), alpha=factor)
        return noisy.clamp_(0, 1) if self.images else noisy

    def loss(self, x):
        code = self.encoder(self.corrupt(x, self.noise_factor))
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
