"""Terms added to the loss. Each returns one value a member, which is multiplied by the member's `weight`.

Other numeric settings arrive as one value a member, [K, 1, 1].
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from aesweep.errors import ConfigError, suggest
from aesweep.spec import ModelSpec


@dataclass(frozen=True)
class Trace:
    """What a penalty may look at."""

    inputs: Tensor
    """[K or 1, B, F], after corruption."""
    hidden: list[Tensor]
    """The encoder's hidden activations, each [K, B, ...]."""
    code: Tensor
    """[K, B, W]"""
    mask: Tensor
    """[K, 1, W], 1 on each member's own code units."""
    noise: Tensor
    """[B, W], standard normal."""
    gains: Callable[[int | None], Tensor]
    """From a layer's index to how far each of its units moves the output, [K, 1, units]."""

    def layer(self, index: int | None) -> Tensor:
        """[K, B, units] of a hidden layer, or of the code for None."""
        return self.code if index is None else self.hidden[index].flatten(2)


class Penalty(nn.Module, ABC):
    differentiates_inputs = False

    @abstractmethod
    def forward(self, trace: Trace) -> Tensor:
        """[K]. A member's value must depend on its own slice of the trace alone."""


def layer_index(name: str, spec: ModelSpec) -> int | None:
    """`code` or `hidden1`, `hidden2`, ... as an index for `Trace.layer`."""
    layers = {"code": None} | {f"hidden{n + 1}": n for n in range(len(spec.hidden))}
    if name not in layers:
        raise ConfigError(f"The model has no layer '{name}' to penalise. {suggest(name, layers)}")
    return layers[name]


class L1(Penalty):
    """A layer's absolute activations, summed over units and averaged over samples.

    With `model.l1_scaled` each counts by its effect on the output, so that small activations under large
    weights cost no less.
    """

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.index, self.scaled = layer_index(spec.l1_layer, spec), spec.l1_scaled

    def forward(self, trace: Trace) -> Tensor:
        sizes = trace.layer(self.index).abs()
        if self.scaled:
            return (sizes.mean(1, keepdim=True) * trace.gains(self.index)).sum((1, 2))
        return sizes.sum(-1).mean(-1)


class TargetRate(Penalty):
    """The KL divergence of each sigmoid unit's mean activation from `rate`, summed over units."""

    rate: Tensor

    def __init__(self, spec: ModelSpec, rate: Tensor, layer: str = "code") -> None:
        super().__init__()
        self.index = layer_index(layer, spec)
        key = "code_activation" if self.index is None else "activation"
        if getattr(spec, key) != "sigmoid":
            raise ConfigError(f"The KL penalty reads activations as rates, so it needs model.{key}=sigmoid.")
        if ((rate <= 0) | (rate >= 1)).any():
            raise ConfigError("The KL penalty's rate must lie between 0 and 1.")
        self.register_buffer("rate", rate, persistent=False)

    def forward(self, trace: Trace) -> Tensor:
        rate = self.rate
        seen = trace.layer(self.index).to(rate.dtype).mean(1, keepdim=True).clamp(1e-6, 1 - 1e-6)
        divergence = rate * (rate / seen).log() + (1 - rate) * ((1 - rate) / (1 - seen)).log()
        return (divergence * trace.mask if self.index is None else divergence).sum((1, 2))


class Contractive(Penalty):
    """The squared Frobenius norm of the code's Jacobian by the input, averaged over samples.

    For v with independent signs, E |v'J|^2 = |J|^2 (Hutchinson, 1989). So one backward pass estimates it
    without bias for any encoder, where the exact norm would take one a code unit.
    """

    differentiates_inputs = True

    def forward(self, trace: Trace) -> Tensor:
        signs = trace.noise.sign().to(trace.code.dtype).expand_as(trace.code)
        (projected,) = torch.autograd.grad(trace.code, trace.inputs, signs, create_graph=True)
        return projected.square().sum(-1).mean(-1)
