"""The samples of one step, shared by all members, with the noise that the step may use."""

from dataclasses import dataclass, fields, replace

import torch
from torch import Tensor

from aesweep.models import noise

Cells = tuple[Tensor, Tensor, int]
"""The row and the column, both [N], of each of N values, and the number of rows."""


@dataclass(frozen=True)
class Batch:
    inputs: Tensor
    """[B, F], with missing values filled in."""
    targets: Tensor
    """[B, F]"""
    observed: Tensor | None
    """[B, F], 1 where the target is known; None if all are."""
    input_noise: Tensor
    """[B, F] standard normal, for the corruption."""
    code_noise: Tensor
    """[B, W] standard normal, for the bottleneck."""
    probe_noise: Tensor
    """[B, W] standard normal, for penalties."""
    level_noise: Tensor
    """[B, 1] standard normal, for each sample's share of the noise factor."""

    @classmethod
    def of(cls, rows: Tensor, width: int, position: tuple[int, ...], missing: bool = False) -> Batch:
        """The batch that reconstructs `rows` [B, F] through codes `width` wide, with `position`'s noise."""
        observed = (~rows.isnan()).to(rows.dtype) if missing else None
        rows = rows.nan_to_num() if missing else rows
        return cls.predicting(rows, rows, observed, width, position)

    @classmethod
    def predicting(
        cls, inputs: Tensor, targets: Tensor, observed: Tensor | None, width: int, position: tuple[int, ...]
    ) -> Batch:
        """The batch whose targets need not be its inputs."""
        return cls(
            inputs,
            targets,
            observed,
            noise.normal(tuple(inputs.shape), (*position, 0), inputs.device),
            noise.per_unit(len(inputs), width, (*position, 1), inputs.device),
            noise.per_unit(len(inputs), width, (*position, 2), inputs.device),
            noise.normal((len(inputs), 1), (*position, 3), inputs.device),
        )

    def packed(self) -> tuple[Batch, Cells]:
        """The observed values alone, as one row [1, N], and where they lie. Other inputs must be zero."""
        assert self.observed is not None
        rows, columns = self.observed.nonzero(as_tuple=True)
        inputs, targets, input_noise = (
            each[rows, columns][None] for each in (self.inputs, self.targets, self.input_noise)
        )
        packed = replace(self, inputs=inputs, targets=targets, observed=None, input_noise=input_noise)
        return packed, (rows, columns, len(self))

    @property
    def missing(self) -> Tensor:
        """[B, F]"""
        return (
            torch.zeros_like(self.targets, dtype=torch.bool) if self.observed is None else self.observed == 0
        )

    def __len__(self) -> int:
        return len(self.inputs)

    def tensors(self) -> list[Tensor | None]:
        return [getattr(self, field.name) for field in fields(self)]

    def split(self, size: int) -> list[Batch]:
        count = -(-len(self) // size)
        pieces = [
            [None] * count if tensor is None else torch.split(tensor, size) for tensor in self.tensors()
        ]
        return [Batch(*piece) for piece in zip(*pieces, strict=True)]
