"""Layers with a leading member axis."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from aesweep.models.matmul import affine

Function = Callable[[Tensor], Tensor]


def _clip(x: Tensor) -> Tensor:
    """To [0, 1]. The gradient passes as if nothing were clipped, so a value that is outside can return."""
    if not x.requires_grad:
        return x.clamp(0, 1)
    x.detach().clamp_(0, 1)
    return x


ACTIVATIONS: dict[str, Function] = {
    "linear": lambda x: x,
    "clip": _clip,
    "relu": torch.relu,
    "leaky_relu": F.leaky_relu,
    "gelu": F.gelu,
    "silu": F.silu,
    "elu": F.elu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
}
HIDDEN_ACTIVATIONS: dict[str, Function] = ACTIVATIONS | {"relu": torch.relu_}
"""For a layer's fresh output, which may be overwritten to keep it in the cache."""

HE = 6**0.5
"""The gain that keeps a signal's size through a layer and its ReLU (He et al., 2015)."""
FEW_CHANNELS = 4
"""A transposed convolution to this few, as to an image's colours, leaves most of a vector unit idle."""


def _uniform(*shape: int, fan_in: int, gain: float = 1.0) -> nn.Parameter:
    bound = gain * fan_in**-0.5
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound))


class Linear(nn.Module):
    """[K or 1, B, inputs] -> [K, B, outputs]. The weight is [K, inputs, outputs], as its gradient comes."""

    def __init__(self, members: int, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        self.weight = _uniform(members, inputs, outputs, fan_in=inputs, gain=gain)
        self.bias = _uniform(members, 1, outputs, fan_in=inputs)

    def forward(self, x: Tensor) -> Tensor:
        return affine(x, self.weight, self.bias)

    def ending(self, x: Tensor, outputs: int) -> Tensor:
        """Only so many of the last outputs."""
        return affine(x, self.weight[..., -outputs:], self.bias[..., -outputs:])


class Transposed(nn.Module):
    """The way back through a `Linear`, on its weights."""

    def __init__(self, forth: Linear) -> None:
        super().__init__()
        self._forth = (forth,)  # In a tuple, so that the shared weight is registered once.
        members, outputs, _ = forth.weight.shape
        self.bias = nn.Parameter(torch.zeros(members, 1, outputs))

    @property
    def weight(self) -> Tensor:
        return self._forth[0].weight.mT

    def forward(self, x: Tensor) -> Tensor:
        return affine(x, self.weight, self.bias)


class Conv(nn.Module):
    """A 3 x 3 convolution [B, K * inputs, H, W] -> [B, K * outputs, ceil(H / stride), ceil(W / stride)]."""

    def __init__(self, members: int, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.stride = stride
        self.weight = _uniform(members, outputs, inputs, 3, 3, fan_in=9 * inputs, gain=HE)
        self.bias = _uniform(members, outputs, fan_in=9 * inputs)

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight.flatten(0, 1).to(memory_format=torch.channels_last)
        return F.conv2d(x, weight, self.bias.flatten(), self.stride, 1, groups=len(self.weight))


class UpConv(nn.Module):
    """A 4 x 4 transposed convolution that doubles height and width, cropped to `size`."""

    def __init__(self, members: int, inputs: int, outputs: int, size: tuple[int, int]) -> None:
        super().__init__()
        self.size = size
        self.weight = _uniform(members, inputs, outputs, 4, 4, fan_in=4 * inputs)
        self.bias = _uniform(members, outputs, fan_in=4 * inputs)

    def forward(self, x: Tensor) -> Tensor:
        doubled = self._by_subpixels(x) if self.weight.shape[2] <= FEW_CHANNELS else self._transposed(x)
        return doubled if doubled.shape[2:] == self.size else doubled[..., : self.size[0], : self.size[1]]

    def _transposed(self, x: Tensor) -> Tensor:
        weight = self.weight.flatten(0, 1).to(memory_format=torch.channels_last)
        return F.conv_transpose2d(x, weight, self.bias.flatten(), 2, 1, groups=len(self.weight))

    def _by_subpixels(self, x: Tensor) -> Tensor:
        """The same, as a 3 x 3 convolution with a channel for each pixel of a 2 x 2 block."""
        members, inputs, outputs = self.weight.shape[:3]
        taps = F.pad(self.weight, (1, 1, 1, 1)).view(members, inputs, outputs, 3, 2, 3, 2).flip(3, 5)
        weight = taps.permute(0, 2, 4, 6, 1, 3, 5).flatten(0, 3).to(memory_format=torch.channels_last)
        bias = self.bias[..., None].expand(-1, -1, 4).flatten()
        return F.pixel_shuffle(F.conv2d(x, weight, bias, 1, 1, groups=members), 2)
