"""Reading a split's rows as batches."""

from collections.abc import Iterator

import torch
from torch import Tensor

from aesweep.data.dataset import Array, Dataset, SplitName
from aesweep.models.batch import Batch

EVALUATION_VALUES = 1 << 18
"""Evaluation blocks are small enough for a cohort's outputs to stay in the processor's cache."""
_STREAMS = {"train": 0, "val": 1, "test": 2}


class Feed:
    """One split's rows as batches on a device."""

    def __init__(self, dataset: Dataset, name: SplitName, device: torch.device, dtype: torch.dtype) -> None:
        self.dataset, self.name, self.device, self.dtype = dataset, name, device, dtype
        self.split = dataset.split(name)

    def __len__(self) -> int:
        return len(self.split)

    def rows(self, which: Array | slice) -> Tensor:
        return torch.from_numpy(self.split.take(which)).to(self.device, self.dtype)

    def batch(self, which: Array | slice, width: int, position: tuple[int, ...]) -> Batch:
        return Batch.of(self.rows(which), width, (_STREAMS[self.name], *position), self.dataset.has_missing)

    def in_order(self, width: int) -> Iterator[Batch]:
        """The whole split, with the same noise for every trial."""
        size = min(1024, max(16, EVALUATION_VALUES // self.dataset.domain.features))
        for number, block in enumerate(self.split.blocks(size)):
            yield self.batch(block, width, (number,))
