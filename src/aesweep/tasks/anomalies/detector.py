"""How unusual a sample is, value by value.

A denoiser moves its input along the gradient of the data's log density, smoothed at its noise factor (Alain
and Bengio, 2014). So its residual grows with the distance from the training data, seen at that scale.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from aesweep.models.autoencoder import Autoencoder
from aesweep.models.batch import Batch
from aesweep.models.corruptions import Gaussian

SHRINKAGE = 0.3
MOST_JOINT = 512
"""More residuals than this are scaled one by one, as their covariance would cost more than the networks."""


def _shares(squares: Tensor, missing: Tensor) -> Tensor:
    """Divided by the number of values that a row has, and zero for the others."""
    seen = (~missing).to(squares.dtype)
    return squares * (seen / seen.sum(1, keepdim=True).clamp(min=1))


def error_shares(model: Autoencoder, inputs: Tensor, missing: Tensor) -> Tensor:
    """inputs [B, F], filled in where `missing` -> [K, B, F], which sums to the mean squared residual."""
    return _shares((model(inputs[None]) - inputs).square(), missing)


def _estimate(member: Autoencoder, inputs: Tensor) -> Tensor:
    """[B, F]. Clipped noise greys black and white, so a denoiser of pixels has never met a clean image, and
    would misjudge one. It is shown two noisy copies instead, with one fixed noise and its negative."""
    if not (member.corrupts and member.domain.bounded and isinstance(member.corruption, Gaussian)):
        output: Tensor = member(inputs[None])
        return output[0]
    noise = torch.tensor(np.random.RandomState(0).standard_normal(member.domain.features), dtype=inputs.dtype)
    pair = [member(member.corruption(inputs, each, member.noise_factor))[0] for each in (noise, -noise)]
    return torch.add(*pair) / 2


@dataclass(frozen=True)
class Detector:
    """The Mahalanobis length of M members' residuals, each member a cohort of one.

    The training mean, which is what a denoiser of unlimited noise would give, counts as one more member.
    """

    members: Sequence[Autoencoder]
    mean: Tensor
    """[F]"""
    whitening: Tensor
    """[R, R], or its diagonal [R], for R = (M + 1) F."""
    filled: bool = True
    """False if gaps arrive as zeros, whose own residuals would mean nothing."""

    def residuals(self, inputs: Tensor, missing: Tensor) -> Tensor:
        """[B, M + 1, F]"""
        outputs = [*(_estimate(member, inputs) for member in self.members), self.mean.expand_as(inputs)]
        residuals = torch.stack(outputs, 1).sub_(inputs[:, None])
        return residuals if self.filled else residuals.mul_((~missing).to(inputs.dtype)[:, None])

    @classmethod
    def fit(cls, members: Sequence[Autoencoder], mean: Tensor, blocks: Sequence[Batch]) -> Detector:
        """To blocks of training rows. Members count equally, however large their residuals."""
        unfitted = cls(members, mean, torch.ones(()))
        residuals = torch.cat([unfitted.residuals(batch.inputs, batch.missing) for batch in blocks])
        sizes = residuals.square().mean((0, 2), keepdim=True).sqrt().clamp(min=1e-6)
        scale, even = (1 / sizes).expand_as(residuals[:1]).flatten(), residuals.div_(sizes).flatten(1)
        if even.shape[1] > MOST_JOINT:
            return cls(members, mean, scale * (even.square().mean(0) * (1 - SHRINKAGE) + SHRINKAGE).rsqrt())
        variances, axes = torch.linalg.eigh(even.double().T @ even.double() / len(even))
        # The symmetric root, under which a whitened residual still belongs to its own column.
        root = (axes * (variances * (1 - SHRINKAGE) + SHRINKAGE).rsqrt()) @ axes.T
        return cls(members, mean, scale[:, None] * root.to(scale.dtype))

    def error_shares(self, inputs: Tensor, missing: Tensor) -> Tensor:
        """[B, F], whose sum over F is the score."""
        residuals = self.residuals(inputs, missing)
        flat = residuals.flatten(1)
        white = flat @ self.whitening if self.whitening.ndim == 2 else flat * self.whitening
        return _shares(white.square_().view_as(residuals).sum(1), missing)


class Novelty:
    """Marks changed constants and unseen categories, of which a network knows nothing."""

    def __init__(self, fixed_sums: Sequence[Sequence[int]], features: int) -> None:
        self.firsts, stops, self.totals = torch.tensor(fixed_sums).T
        self.watched = torch.cat([torch.arange(start, stop) for start, stop, _ in fixed_sums])
        self.edges = F.pad((stops - self.firsts).cumsum(0), (1, 0))
        self.places = torch.zeros(features, dtype=torch.long)
        self.places[self.firsts] = torch.arange(len(fixed_sums)) + 1

    def __call__(self, inputs: Tensor, missing: Tensor) -> Tensor:
        """[B, F], 1 on the first feature of each such column."""
        running = F.pad(inputs[:, self.watched].cumsum(1), (1, 0))[:, self.edges]
        novel = ((running[:, 1:] - running[:, :-1] - self.totals).abs() > 0.5) & ~missing[:, self.firsts]
        return F.pad(novel.to(inputs.dtype), (1, 0))[:, self.places]
