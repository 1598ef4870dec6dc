"""A one-dimensional convolutional network over a window of rows."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from aesweep.errors import ConfigError
from aesweep.models.layers import HE, HIDDEN_ACTIVATIONS, Linear
from aesweep.models.networks.base import Layout, Network


class Temporal(Network):
    """Each layer has a kernel and a stride of two, until one step is left. `model.hidden` gives their
    channels, and its last entry serves for any further layers.

    Along a series these are WaveNet's dilated convolutions, in which neighbouring windows share all their
    work.
    """

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        spec, members = layout.spec, layout.members
        if len(layout.domain.shape) != 2 or spec.tied or not spec.hidden:
            raise ConfigError(
                "A temporal network needs data=series and channels in model.hidden, and cannot be tied."
            )
        self.window, self.sensors = layout.domain.shape
        depth = max(1, (self.window - 1).bit_length())
        self.channels = (self.sensors, *(spec.hidden[min(n, len(spec.hidden) - 1)] for n in range(depth)))
        self.activation, self.span, self.code_offset = (
            HIDDEN_ACTIVATIONS[spec.activation],
            1 << depth,
            layout.code_offset,
        )
        self.map_values = sum(channels * (self.span >> n) for n, channels in enumerate(self.channels))
        self.encoder = nn.ModuleList(Linear(members, 2 * a, b, gain=HE) for a, b in pairwise(self.channels))
        self.to_code = Linear(members, self.channels[-1], layout.width * layout.heads)
        self.from_code = Linear(members, layout.width, self.channels[-1], gain=HE)
        self.up = [
            Linear(members, b, 2 * a, gain=HE if n else 1) for n, (a, b) in enumerate(pairwise(self.channels))
        ]
        self.decoder = nn.ModuleList(self.up)

    def encode(self, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        rows, hidden = x.shape[1], []
        x = (
            nn.functional.pad(x, ((self.span - self.window) * self.sensors, 0))
            if self.span > self.window
            else x
        )
        for layer, channels in zip(self.encoder, self.channels, strict=False):
            x = self.activation(layer(x.reshape(x.shape[0], -1, 2 * channels)))
            hidden.append(x.view(x.shape[0], rows, -1))
        return self.to_code(x), hidden

    def decode(self, code: Tensor, hidden: list[Tensor]) -> Tensor:
        x = self.from_code(code)
        for layer in reversed(self.up):
            x = layer(self.activation(x).reshape(x.shape[0], -1, layer.weight.shape[1]))
        output: Tensor = x.view(*code.shape[:2], -1)[..., -self.window * self.sensors :]
        return output

    def encode_along(self, rows: Tensor, window: int) -> tuple[Tensor, list[Tensor]]:
        if self.span > window:  # The padding differs from one window to the next.
            return super().encode_along(rows, window)
        for depth, layer in enumerate(self.encoder):
            pairs = torch.cat([rows[:, : -(1 << depth)], rows[:, 1 << depth :]], 2)
            rows = self.activation(layer(pairs.flatten(0, 1)[None])).view(*pairs.shape[:2], -1)
        return self.to_code(rows.flatten(0, 1)[None]), []

    def decode_last(self, code: Tensor, hidden: list[Tensor], sensors: int) -> Tensor:
        x: Tensor = self.from_code(code)
        for layer in reversed(self.up):
            x = layer.ending(self.activation(x), layer.weight.shape[2] // 2)
        return x

    def start_at(self, mean: Tensor, output: Tensor) -> None:
        self.to_code.bias.add_(self.code_offset)
