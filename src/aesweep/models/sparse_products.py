"""A dictionary's two matrix products, which on a CPU skip the zeros of its code.

Units lie along the rows of both weights, [K, W, F]. Only the code's non-zero values get a gradient.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

DENSEST, FEWEST_FEATURES = 0.1, 96
"""Beyond this share of non-zero values, or with shorter rows, the dense product is faster."""


def _may_skip_zeros(weight: Tensor) -> bool:
    plain = weight.is_cpu and not torch.compiler.is_exporting() and not torch.is_autocast_enabled("cpu")
    return plain and weight.shape[2] >= FEWEST_FEATURES


class _Entries:
    """The non-zero values of [K, B, W], by row."""

    def __init__(self, dense: Tensor) -> None:
        self.shape, flat = dense.shape, dense.reshape(-1)
        self.places = torch.from_numpy((flat.numpy() != 0).nonzero()[0])
        self.values, self.rows = flat[self.places], self.places // dense.shape[2]
        self.units = self.rows // dense.shape[1] * dense.shape[2] + self.places % dense.shape[2]

    @property
    def are_few(self) -> bool:
        return len(self.places) <= DENSEST * self.shape.numel()

    def times(self, weight: Tensor, values: Tensor) -> Tensor:
        """[K, B, F]"""
        starts = torch.searchsorted(self.rows, torch.arange(self.shape[0] * self.shape[1]))
        sums = F.embedding_bag(
            self.units, weight.flatten(0, 1), starts, mode="sum", per_sample_weights=values
        )
        return sums.view(*self.shape[:2], -1)

    def transposed_times(self, rows: Tensor) -> Tensor:
        """rows [K or 1, B, F] -> [K, W, F]"""
        units, order = self.units.sort(stable=True)
        starts = torch.searchsorted(units, torch.arange(self.shape[0] * self.shape[2]))
        rows = rows.flatten(0, 1).contiguous()
        sums = F.embedding_bag(
            self.rows[order] % len(rows), rows, starts, mode="sum", per_sample_weights=self.values[order]
        )
        return sums.view(self.shape[0], self.shape[2], -1)


def _dense_analysis(x: Tensor, weight: Tensor) -> Tensor:
    return torch.bmm(x.expand(len(weight), -1, -1), weight.mT)


class _Analysis(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(x)
        return _dense_analysis(x, weight)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[None, Tensor]:
        (x,), (gradient,) = context.saved_tensors, gradients
        entries = _Entries(gradient)
        return None, entries.transposed_times(x) if entries.are_few else gradient.mT @ x


class _Synthesis(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, code: Tensor, weight: Tensor, entries: _Entries) -> Tensor:
        with torch.enable_grad():
            context.values = entries.values.detach().requires_grad_(code.requires_grad)
            context.entries, context.output = entries, entries.times(weight.detach(), context.values)
        output: Tensor = context.output.detach()
        return output

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        entries, gradient = context.entries, gradients[0].contiguous()
        by_code = gradient.new_zeros(entries.shape)
        by_code.view(-1)[entries.places] = torch.autograd.grad(context.output, context.values, gradient)[0]
        return by_code, entries.transposed_times(gradient), None


def analyse(x: Tensor, weight: Tensor) -> Tensor:
    """x [K or 1, B, F] -> [K, B, W]"""
    if _may_skip_zeros(weight) and not x.requires_grad:
        return _Analysis.apply(x, weight)  # type: ignore[no-any-return]
    return _dense_analysis(x, weight)


def synthesise(code: Tensor, weight: Tensor) -> Tensor:
    """code [K, B, W] -> [K, B, F]"""
    if _may_skip_zeros(weight) and (entries := _Entries(code.detach())).are_few:
        return _Synthesis.apply(code, weight, entries)  # type: ignore[no-any-return]
    return torch.bmm(code, weight)
