"""Fully connected layers, mirrored around the code."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from aesweep.errors import ConfigError
from aesweep.models.layers import HE, HIDDEN_ACTIVATIONS, Linear, Transposed
from aesweep.models.networks.base import Layout, Network


def _stack(members: int, sizes: tuple[int, ...]) -> list[Linear]:
    *hidden, last = pairwise(sizes)
    return [*(Linear(members, *pair, gain=HE) for pair in hidden), Linear(members, *last)]


class Dense(Network):
    """The encoder reads its input less the training mean.

    On inputs of one sign, Adam's first steps move all of a unit's weights one way, which kills ReLU units.
    """

    centre: Tensor

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        spec, members = layout.spec, layout.members
        if spec.tied and layout.heads > 1:
            raise ConfigError("A variational encoder has two outputs a unit, so model.tied cannot mirror it.")
        self.activation = HIDDEN_ACTIVATIONS[spec.activation]
        sizes = (layout.domain.features, *spec.hidden)
        self.down = _stack(members, (*sizes, layout.width * layout.heads))
        self.up: list[Linear | Transposed] = (
            [Transposed(layer) for layer in reversed(self.down)]
            if spec.tied
            else [*_stack(members, (layout.width, *reversed(sizes)))]
        )
        # The plain lists above are what a step walks: indexing a ModuleList costs more than a small layer.
        self.encoder, self.decoder = nn.ModuleList(self.down), nn.ModuleList(self.up)
        self.register_buffer("centre", torch.zeros(members, 1, layout.domain.features))
        self.code_offset = layout.code_offset

    def encode(self, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        x, hidden = x - self.centre[:1], []
        for layer in self.down[:-1]:
            x = self.activation(layer(x))
            hidden.append(x)
        return self.down[-1](x), hidden

    def decode(self, code: Tensor, hidden: list[Tensor]) -> Tensor:
        for layer in self.up[:-1]:
            code = self.activation(layer(code))
        output: Tensor = self.up[-1](code)
        return output

    def start_at(self, mean: Tensor, output: Tensor) -> None:
        self.centre.copy_(mean)
        self.down[-1].bias.add_(self.code_offset)
        self.up[-1].bias.copy_(output)
