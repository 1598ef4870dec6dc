"""Reading a split's rows as batches."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from aesweep.data.dataset import Array, Dataset, SplitName
from aesweep.models.batch import Batch

EVALUATION_VALUES = 1 << 18
"""Evaluation blocks are small enough for a cohort's outputs to stay in the processor's cache."""
SAMPLE_VALUES, LEAST_ROWS = 1 << 21, 512
CPU = torch.device("cpu")
_STREAMS = {"train": 0, "val": 1, "test": 2}


def evaluation_rows(features: int) -> int:
    return min(1024, max(16, EVALUATION_VALUES // features))


class SplitLoader:
    """One split's rows as batches on a device."""

    def __init__(
        self,
        dataset: Dataset,
        name: SplitName,
        device: torch.device = CPU,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        self.dataset, self.name, self.device, self.dtype = dataset, name, device, dtype
        self.split = dataset.split(name)

    def __len__(self) -> int:
        return len(self.split)

    def rows(self, which: Array | slice) -> Tensor:
        return self._tensor(self.split.take(which))

    def inputs(self, which: Array | slice) -> Tensor:
        """The rows with their gaps filled."""
        filled = self.split.filled
        return self.rows(which).nan_to_num() if filled is None else self._tensor(np.array(filled[which]))

    def _tensor(self, values: Array) -> Tensor:
        return torch.from_numpy(values).to(self.device, self.dtype)

    def batch(self, which: Array | slice, width: int, position: tuple[int, ...]) -> Batch:
        position = (_STREAMS[self.name], *position)
        if arrays := self.split.to_predict(which):
            inputs, targets, observed = map(self._tensor, arrays)
            return Batch.predicting(inputs, targets, observed, width, position)
        if self.name not in self.dataset.with_gaps:
            return Batch.of(self.rows(which), width, position)
        inputs, observed = self.inputs(which), (~self.rows(which).isnan()).to(self.dtype)
        return Batch.predicting(inputs, inputs, observed, width, position)

    def sample(self, most: int, width: int = 1) -> Iterator[Batch]:
        """Up to `most` rows spread over the split, and fewer where they are large."""
        features = self.dataset.domain.features
        count = min(len(self), most, max(LEAST_ROWS, SAMPLE_VALUES // features))
        rows, size = np.linspace(0, len(self) - 1, count).astype(int), max(16, EVALUATION_VALUES // features)
        for start in range(0, count, size):
            yield self.batch(rows[start : start + size], width, (start,))

    def in_order(self, width: int) -> Iterator[Batch]:
        """The whole split, with the same noise for every trial."""
        size = evaluation_rows(self.dataset.domain.features)
        for number, block in enumerate(self.split.blocks(size)):
            yield self.batch(block, width, (number,))
