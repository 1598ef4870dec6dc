"""Reading a split's rows as batches."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from aesweep.data.dataset import Array, Dataset, SparseSplit, SplitName
from aesweep.models.batch import Batch

EVALUATION_VALUES = 1 << 18
"""Evaluation blocks are small enough for a cohort's outputs to stay in the processor's cache."""
_STREAMS = {"train": 0, "val": 1, "test": 2}


def evaluation_rows(features: int) -> int:
    return min(1024, max(16, EVALUATION_VALUES // features))


class Feed:
    """One split's rows as batches on a device."""

    def __init__(self, dataset: Dataset, name: SplitName, device: torch.device, dtype: torch.dtype) -> None:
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
        split, position = self.split, (_STREAMS[self.name], *position)
        if not isinstance(split, SparseSplit):
            if self.name not in self.dataset.with_gaps:
                return Batch.of(self.rows(which), width, position)
            inputs, observed = self.inputs(which), (~self.rows(which).isnan()).to(self.dtype)
            return Batch.predicting(inputs, inputs, observed, width, position)
        targets, observed = self._tensor(split.targets.dense(which)), self._tensor(split.targets.mask(which))
        inputs = targets if self.name == "train" else self._tensor(split.inputs.dense(which))
        return Batch.predicting(inputs, targets, observed, width, position)

    def in_order(self, width: int) -> Iterator[Batch]:
        """The whole split, with the same noise for every trial."""
        size = evaluation_rows(self.dataset.domain.features)
        for number, block in enumerate(self.split.blocks(size)):
            yield self.batch(block, width, (number,))
