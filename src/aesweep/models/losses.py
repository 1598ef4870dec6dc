"""Reconstruction losses, each also read as a negative log-likelihood for the variational bound."""

import math
from abc import ABC, abstractmethod

import torch.nn.functional as F
from torch import Tensor, nn

from aesweep.errors import ConfigError
from aesweep.models.layers import ACTIVATIONS


class Loss(nn.Module, ABC):
    """One value's negative log-likelihood is `nats_per_unit` * loss + `nats_offset`."""

    nats_per_unit = 1.0
    nats_offset = 0.0

    @abstractmethod
    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        """The output before its activation and its targets, both [K, B, F] -> each value's loss."""


class SquaredError(Loss):
    """`variance` is that of the Gaussian likelihood. It matters to variational models only."""

    def __init__(self, output_activation: str, variance: float = 0.05) -> None:
        super().__init__()
        if variance <= 0:
            raise ConfigError("model.loss.variance must be above 0.")
        self.activation = ACTIVATIONS[output_activation]
        self.nats_per_unit = 1 / (2 * variance)
        self.nats_offset = 0.5 * math.log(2 * math.pi * variance)

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        return F.mse_loss(self.activation(logits), targets, reduction="none")


class BinaryCrossEntropy(Loss):
    def __init__(self, output_activation: str) -> None:
        super().__init__()
        if output_activation != "sigmoid":
            raise ConfigError("Binary cross-entropy needs data in [0, 1] and a sigmoid output.")

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(logits, targets, reduction="none")
