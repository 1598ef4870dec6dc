"""What a denoising model sees in place of its input. Each is a function of standard normal noise."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from aesweep.models.noise import quantile
from aesweep.spec import Domain

CLEAN_SHARE = 0.5


def levels(noise: Tensor) -> Tensor:
    """Multiples of the noise factor: 0 for a share of the samples, and for the rest even from 0 to 2."""
    return (torch.erf(noise / math.sqrt(2)) + 1 - 2 * CLEAN_SHARE).clamp_(min=0) / (1 - CLEAN_SHARE)


class Corruption(nn.Module, ABC):
    largest_factor = math.inf

    def __init__(self, domain: Domain) -> None:
        super().__init__()
        self.domain = domain

    @abstractmethod
    def forward(self, x: Tensor, noise: Tensor, factor: Tensor) -> Tensor:
        """x and noise [B, F], factor [K, 1 or B, 1] -> [K, B, F]. A factor of 0 leaves x as it is."""


class Gaussian(Corruption):
    """Adds noise whose standard deviation is the factor. Pixels are clipped to [0, 1]."""

    def forward(self, x: Tensor, noise: Tensor, factor: Tensor) -> Tensor:
        noisy = torch.addcmul(x, factor, noise)
        return noisy.clamp_(0, 1) if self.domain.bounded else noisy


class Masking(Corruption):
    """Sets each value to zero with the factor as probability."""

    largest_factor = 1.0

    def forward(self, x: Tensor, noise: Tensor, factor: Tensor) -> Tensor:
        return torch.where(noise < quantile(factor), 0.0, x)


class SaltAndPepper(Corruption):
    """Sets each value, with the factor as probability, to the data's lowest or highest by a coin's toss."""

    largest_factor = 1.0

    def forward(self, x: Tensor, noise: Tensor, factor: Tensor) -> Tensor:
        extreme = torch.where(noise < 0, self.domain.low, self.domain.high)
        return torch.where(noise.abs() > -quantile(factor / 2), extreme, x)
