"""Convolutional networks for images of any size. `model.hidden` gives the channels at each scale."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

from aesweep.errors import ConfigError
from aesweep.models.layers import HIDDEN_ACTIVATIONS, Conv, Linear, UpConv
from aesweep.models.networks.base import Layout, Network


class Convolutional(Network):
    """Each entry of `hidden` halves the image; a dense layer leads from the smallest scale to the code."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        spec, members = layout.spec, layout.members
        if not layout.domain.is_image:
            raise ConfigError("A convolutional network needs images. Use a dense model for this data.")
        if spec.tied:
            raise ConfigError("model.tied applies to dense networks only.")
        if not spec.hidden:
            raise ConfigError("A convolutional network needs channels in model.hidden, such as [32,64].")
        self.members, self.code_offset = members, layout.code_offset
        self.activation = HIDDEN_ACTIVATIONS[spec.activation]
        colours, height, width = self.shape = layout.domain.shape
        self.channels = (colours, *spec.hidden)
        self.sizes = [(-(-height // 2**n), -(-width // 2**n)) for n in range(len(self.channels))]
        self.smallest = (self.channels[-1], *self.sizes[-1])
        # Twice, for the copies between layouts. Past the cache, grouped convolutions are the slower ones.
        self.map_values = 2 * sum(c * h * w for c, (h, w) in zip(self.channels, self.sizes, strict=True))
        steps = list(pairwise(self.channels))
        self.encoder = nn.ModuleList(Conv(members, wide, deep, stride=2) for wide, deep in steps)
        self.to_code = Linear(members, math.prod(self.smallest), layout.width * layout.heads)
        self.from_code = Linear(members, layout.width, math.prod(self.smallest))
        self.decoder = nn.ModuleList(
            UpConv(members, deep, wide, size) for (wide, deep), size in zip(steps, self.sizes, strict=False)
        )

    def _maps(self, x: Tensor, shape: tuple[int, ...]) -> Tensor:
        """[K or 1, B, C * H * W] -> [B, K * C, H, W]"""
        x = x.expand(self.members, -1, -1).transpose(0, 1).reshape(-1, self.members * shape[0], *shape[1:])
        return x.to(memory_format=torch.channels_last)

    def _by_member(self, maps: Tensor) -> Tensor:
        """[B, K * C, H, W] -> [K, B, C, H, W]"""
        return torch.unflatten(maps, 1, (self.members, -1)).transpose(0, 1)

    def encode(self, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        maps, hidden = self._maps(x, self.shape), []
        for layer in self.encoder:
            maps = self.activation(layer(maps))
            hidden.append(self._by_member(maps))
        return self.to_code(hidden[-1].flatten(2)), hidden

    def decode(self, code: Tensor, hidden: list[Tensor]) -> Tensor:
        maps = self._maps(self.from_code(code), self.smallest)
        for scale in reversed(range(len(self.decoder))):
            maps = self.decoder[scale](self._merge(self.activation(maps), hidden, scale))
        return self._by_member(maps).flatten(2)

    def _merge(self, maps: Tensor, hidden: list[Tensor], scale: int) -> Tensor:
        return maps

    def start_at(self, mean: Tensor, output: Tensor) -> None:
        self.to_code.bias.add_(self.code_offset)
        self.get_parameter("decoder.0.bias").copy_(output.view(self.channels[0], -1).mean(1))


class UNet(Convolutional):
    """The same, with the encoder's maps added to the decoder's at every scale and mixed by a convolution."""

    compresses = False

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout)
        if layout.heads > 1:
            raise ConfigError("A U-Net's skips bypass the code, so a variational code would be ignored.")
        self.mixers = nn.ModuleList(Conv(layout.members, size, size) for size in layout.spec.hidden)

    def _merge(self, maps: Tensor, hidden: list[Tensor], scale: int) -> Tensor:
        skip = hidden[scale].transpose(0, 1).flatten(1, 2)
        return self.activation(self.mixers[scale](maps + skip))
