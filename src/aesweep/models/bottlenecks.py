"""How the encoder's output becomes the code. Numeric settings arrive as one value a member, [K, 1, 1]."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from aesweep.errors import ConfigError
from aesweep.models.layers import ACTIVATIONS
from aesweep.spec import ModelSpec

LEVEL_RATE, BANDWIDTH = 0.1, 0.25
THRESHOLD_PACE = 0.25
"""Thresholds that learn as fast as the directions shut units off before these have found anything."""
FIRST_LOG_WEIGHT, STEERING_RATE = -1.0, 0.02


@dataclass(frozen=True)
class Code:
    values: Tensor
    """[K, B, W], what the decoder reads. Units beyond a member's code size are zero."""
    centre: Tensor
    """[K, B, W], the values without sampling noise."""
    divergence: Tensor | None = None
    """[K, B], nats from the prior, if there is one."""
    cost: Tensor | None = None
    """[K], what the bottleneck adds to a training batch's summed error."""


class Bottleneck(nn.Module):
    """The code is the encoder's output under `model.code_activation`."""

    heads = 1
    has_posterior = False
    adapts = False
    """Whether it keeps figures from the training batches that it has seen."""
    dead_variance = 1e-12
    """A unit whose centre varies less than this over the samples is dead."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.activation = ACTIVATIONS[spec.code_activation]

    def forward(self, x: Tensor, mask: Tensor, noise: Tensor | None) -> Code:
        """x [K, B, W * heads]; mask [K, 1, W] is 1 on each member's units; noise [B, W] asks for a sample."""
        values = self.activation(x) * mask
        return Code(values, values)

    def divergence_weight(self, epoch: Tensor) -> Tensor:
        """[K], the share of the divergence in the loss after `epoch` epochs."""
        raise NotImplementedError


class _Counting(Bottleneck):
    """Has about `k` active units a sample."""

    k: Tensor

    def __init__(self, spec: ModelSpec, k: Tensor) -> None:
        super().__init__(spec)
        if (k < 1).any() or (k != k.round()).any():
            raise ConfigError("model.bottleneck.k must be a whole number, at least 1.")
        self.register_buffer("k", k, persistent=False)
        self.most = int(k.max())

    @property
    def _learns(self) -> bool:
        return self.training and torch.is_grad_enabled()


class TopK(_Counting):
    """Only the k largest units of each sample stay (Makhzani and Frey, 2013)."""

    def forward(self, x: Tensor, mask: Tensor, noise: Tensor | None) -> Code:
        most = min(self.most, x.shape[-1])
        order = x.detach().masked_fill(mask == 0, -torch.inf).topk(most).indices
        wanted = (torch.arange(most, device=x.device) < self.k).to(mask.dtype).expand_as(order)
        kept = torch.zeros_like(x, dtype=mask.dtype).scatter(-1, order, wanted)
        return super().forward(x, mask * kept, noise)


def _above(x: Tensor, thresholds: Tensor) -> Tensor:
    """1 or 0, by arithmetic, which a CPU does several times as fast as a comparison and a choice."""
    return (x.detach() - thresholds).relu_().sign_()


class BatchTopK(_Counting):
    """In training, a batch keeps its k B largest units, so hard samples get more (Bussmann et al., 2024).

    In use, a sample's code depends on no other: units stay if they pass the recent batches' `level`.
    """

    adapts = True
    level: Tensor

    def __init__(self, spec: ModelSpec, k: Tensor) -> None:
        super().__init__(spec, k)
        if spec.code_activation != "relu":
            raise ConfigError("This bottleneck needs model.code_activation=relu.")
        self.register_buffer("level", torch.zeros_like(k))

    def thresholds(self) -> Tensor:
        """[K, 1, W or 1]"""
        return self.level

    def _cut(self, x: Tensor) -> Tensor:
        """[K, 1, 1], the largest value of each member's batch that does not stay. `level` follows it."""
        rows, values = x.shape[1], x.detach().flatten(1).to(self.k.dtype)
        ranks = (self.k[:, 0].long() * rows).clamp(max=values.shape[1] - 1)
        if x.is_cpu:  # NumPy's selection is vectorised, and ten times as fast.
            cut = values.new_tensor(
                [
                    np.partition(own, ~n)[~n]
                    for own, n in zip(values.numpy(), ranks[:, 0].tolist(), strict=True)
                ]
            )
        else:
            cut = values.topk(min(self.most * rows + 1, values.shape[1])).values.gather(1, ranks)
        cut = cut.clamp(min=0).view(-1, 1, 1)
        self.level.lerp_(
            cut.to(self.level.dtype), torch.where(self.level > 0, LEVEL_RATE, 1).to(self.level.dtype)
        )
        return cut

    def forward(self, x: Tensor, mask: Tensor, noise: Tensor | None) -> Code:
        """A member's spare units have no weights, so they are zero already."""
        values = x * _above(x, self._cut(x) if self._learns else self.thresholds())
        return Code(values, values)


class JumpReLU(BatchTopK):
    """Each unit learns a threshold of its own, under a cost for every active unit (Rajamanoharan et al.,
    2024).

    The thresholds' common `level` is set so that k units pass. A unit at that level saves its square in
    error, so that is the cost. The step's gradient is taken from the values just above it.
    """

    def __init__(self, spec: ModelSpec, k: Tensor, width: int) -> None:
        super().__init__(spec, k)
        self.log_ratios = nn.Parameter(torch.zeros(len(k), 1, width))

    def thresholds(self) -> Tensor:
        return self.level * (THRESHOLD_PACE * self.log_ratios).exp()

    def forward(self, x: Tensor, mask: Tensor, noise: Tensor | None) -> Code:
        if not self._learns:
            return super().forward(x, mask, noise)
        ratios = (THRESHOLD_PACE * self.log_ratios.detach()).exp()
        cut = self._cut(relative := x.detach() / ratios)
        active = _above(relative, cut)
        near = (active - _above(relative, cut * (1 + BANDWIDTH))) / BANDWIDTH
        steps = (self.log_ratios.detach() - self.log_ratios) * near  # Zero, with the step's gradient.
        values = (x * active).addcmul(cut * ratios, steps)
        return Code(values, values, cost=(cut.square() * steps.sum(1, keepdim=True)).sum((1, 2)))


class L1(_Counting):
    """A ReLU under an L1 penalty. Unless `model.l1_weight` states it, the weight is steered to reach k."""

    adapts = True
    steered: Tensor
    log_weight: Tensor

    def __init__(self, spec: ModelSpec, k: Tensor, l1_weight: Tensor) -> None:
        super().__init__(spec, k)
        self.register_buffer("steered", (l1_weight == 0).float(), persistent=False)
        self.register_buffer("log_weight", torch.full_like(k, FIRST_LOG_WEIGHT))

    def forward(self, x: Tensor, mask: Tensor, noise: Tensor | None) -> Code:
        values = super().forward(x, mask, noise).values
        if not self._learns:
            return Code(values, values)
        excess = (
            (values.detach().sign().abs().sum((1, 2), keepdim=True) / x.shape[1] / self.k).log().clamp(-1, 1)
        )
        weight = self.steered * (self.log_weight.add_(excess, alpha=STEERING_RATE) + excess).exp()
        return Code(values, values, cost=weight.flatten() * values.abs().sum((1, 2)))


class Variational(Bottleneck):
    """A diagonal Gaussian posterior against a standard normal prior (Kingma and Welling, 2013)."""

    heads = 2
    has_posterior = True
    dead_variance = 1e-2  # The threshold of Burda et al. (2015) for a collapsed unit.
    beta: Tensor
    warmup_epochs: Tensor

    def __init__(self, spec: ModelSpec, beta: Tensor, warmup_epochs: Tensor) -> None:
        super().__init__(spec)
        if spec.code_activation != "linear":
            raise ConfigError("A variational code is Gaussian, so it needs model.code_activation=linear.")
        if (beta < 0).any() or (warmup_epochs < 0).any():
            raise ConfigError("model.bottleneck.beta and warmup_epochs must be at least 0.")
        self.register_buffer("beta", beta.flatten(), persistent=False)
        self.register_buffer("warmup_epochs", warmup_epochs.flatten(), persistent=False)

    def forward(self, x: Tensor, mask: Tensor, noise: Tensor | None) -> Code:
        heads = x.unflatten(-1, (-1, 2)).movedim(-1, 0).contiguous()  # Strided values are not vectorised.
        mean, log_variance = (heads * mask).unbind()
        divergence = 0.5 * (log_variance.expm1() - log_variance).addcmul(mean, mean).sum(-1)
        values = mean if noise is None else mean.addcmul((0.5 * log_variance).exp(), noise * mask)
        return Code(values, mean, divergence)

    def divergence_weight(self, epoch: Tensor) -> Tensor:
        return self.beta * torch.where(epoch < self.warmup_epochs, epoch / self.warmup_epochs, 1.0)
