"""Fully connected layers, mirrored around the code."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from aesweep.errors import ConfigError
from aesweep.models.layers import HE, HIDDEN_ACTIVATIONS, Linear, Transposed
from aesweep.models.networks.base import Components, Layout, Network

PROBES = 8
LIVE_SPREADS = 2
"""A ReLU unit that carries a component begins this many standard deviations above zero."""


def _stack(members: int, sizes: tuple[int, ...]) -> list[Linear]:
    *hidden, last = pairwise(sizes)
    return [*(Linear(members, *pair, gain=HE) for pair in hidden), Linear(members, *last)]


class LinearPath(nn.Module):
    """PCA beside the layers, through the same code. Its axes stay fixed, and each unit's gains train."""

    axes: Tensor

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        if layout.heads > 1 or layout.spec.tied or layout.spec.code_activation not in ("linear", "relu"):
            raise ConfigError("model.linear_path needs a linear or ReLU code, neither variational nor tied.")
        self.register_buffer("axes", torch.zeros(layout.members, layout.domain.features, layout.width))
        self.into, self.out_of = (nn.Parameter(torch.ones(layout.members, 1, layout.width)) for _ in range(2))

    def encode(self, x: Tensor) -> Tensor:
        return torch.bmm(x.expand(len(self.axes), -1, -1), self.axes) * self.into

    def decode(self, code: Tensor) -> Tensor:
        return torch.bmm(code * self.out_of, self.axes.mT)


class Dense(Network):
    """The encoder reads its input less the training mean.

    On inputs of one sign, Adam's first steps move all of a unit's weights one way, which kills ReLU units.
    """

    has_linear_path = True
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
        self.path = LinearPath(layout) if spec.linear_path else None

    def encode(self, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        x = centred = x - self.centre[:1]
        hidden = []
        for layer in self.down[:-1]:
            x = self.activation(layer(x))
            hidden.append(x)
        head = self.down[-1](x)
        return head.add_(self.path.encode(centred)) if self.path else head, hidden

    def decode(self, code: Tensor, hidden: list[Tensor]) -> Tensor:
        x = code
        for layer in self.up[:-1]:
            x = self.activation(layer(x))
        output: Tensor = self.up[-1](x)
        return output.add_(self.path.decode(code)) if self.path else output

    def encode_along(self, rows: Tensor, window: int) -> tuple[Tensor, list[Tensor]]:
        """The first layer is a convolution, which copies no window."""
        if self.path:
            return super().encode_along(rows, window)
        first = self.down[0]
        kernel = first.weight[0].unflatten(0, (1, window, -1)).permute(3, 2, 0, 1)
        x = F.conv2d(rows.mT[:, :, None], kernel, (first.bias - self.centre @ first.weight).flatten())
        x = x[:, :, 0].mT.flatten(0, 1)[None]
        for layer in self.down[1:]:
            x = layer(self.activation(x))
        return x, []

    def decode_last(self, code: Tensor, hidden: list[Tensor], sensors: int) -> Tensor:
        if self.path or not isinstance(last := self.up[-1], Linear):
            return super().decode_last(code, hidden, sensors)
        for layer in self.up[:-1]:
            code = self.activation(layer(code))
        return last.ending(code, sensors)

    def gains(self, probes: Tensor) -> Tensor:
        """Of the decoder without its activations: exactly for one layer, else along a few random outputs."""
        first, *later = (layer.weight for layer in self.up)
        if not later and not self.path:
            return first.square().sum(2).add(1e-12).sqrt()[:, None]
        back = (probes[:PROBES] / len(probes[:PROBES]) ** 0.5).to(first).expand(len(first), -1, -1)
        for weight in reversed(later):
            back = torch.bmm(back, weight.detach().mT)
        squares = torch.bmm(back, first.mT).square().sum(1, keepdim=True) + 1e-12
        return (squares + self.path.out_of.square() if self.path else squares).sqrt()

    def start_at(self, mean: Tensor, output: Tensor) -> None:
        self.centre.copy_(mean)
        self.down[-1].bias.add_(self.code_offset)
        self.up[-1].bias.copy_(output)

    @torch.no_grad()
    def start_from(self, components: Components) -> None:
        """The last layer of each half starts at zero. Units beyond the components start as they were."""
        assert self.path
        axes, to_code = components.axes[:, : self.path.axes.shape[2]], self.down[-1]
        count = axes.shape[1]
        offsets = self.code_offset * LIVE_SPREADS * components.spreads[:count]
        self.path.axes[..., :count], to_code.weight[..., :count], to_code.bias[..., :count] = axes, 0, offsets
        self.up[-1].get_parameter("weight").zero_()
        self.up[-1].bias.copy_(self.centre - axes @ offsets)
