"""Feeding a prepared data set to Lightning, several optimiser steps at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pytorch_lightning as pl
import torch

from aesweep.data.dataset import Array, Dataset

CHUNK_VALUES = 1 << 20
MOST_STEPS = 128


@dataclass  # Not frozen, or Lightning could not convert it for 64-bit training.
class Chunk:
    """The rows of several consecutive steps. Lightning's cost per batch exceeds a small network's step."""

    rows: Array
    position: tuple[int, int, int]
    """Seed, epoch and the chunk's number."""
    first_step: int


class CohortData(pl.LightningDataModule):
    """Batch order depends on the seed and the epoch alone, so a resumed member sees what it would have."""

    def __init__(
        self, dataset: Dataset, batch_size: int, seed: int, beat: Callable[[], None], steps: int | None = None
    ) -> None:
        super().__init__()
        self.dataset, self.batch_size, self.seed, self.beat = dataset, batch_size, seed, beat
        self.train_rows = len(dataset.split("train"))
        self.epoch_rows = steps * batch_size if steps else self.train_rows
        self.steps_per_epoch = -(-self.epoch_rows // batch_size)
        self.chunk_steps = min(MOST_STEPS, max(1, CHUNK_VALUES // (batch_size * dataset.domain.features)))

    def chunks(self, epoch: int) -> Iterator[Chunk]:
        shuffle, passes = np.random.default_rng([self.seed, epoch]), -(-self.epoch_rows // self.train_rows)
        order = np.concatenate([shuffle.permutation(self.train_rows) for _ in range(passes)])
        order = order[: self.epoch_rows]
        for number, step in enumerate(range(0, self.steps_per_epoch, self.chunk_steps)):
            rows = order[step * self.batch_size : (step + self.chunk_steps) * self.batch_size]
            self.beat()
            yield Chunk(rows, (self.seed, epoch, number), epoch * self.steps_per_epoch + step)

    def train_dataloader(self) -> "_Epochs":
        return _Epochs(self)

    def val_dataloader(self) -> range:
        """One item, which stands for the whole split: probes and ranks cannot be scored batch by batch."""
        return range(1)

    def transfer_batch_to_device(self, batch: Chunk, device: torch.device, dataloader_idx: int) -> Chunk:
        return batch


class _Epochs:
    def __init__(self, data: CohortData) -> None:
        self.data = data

    def __len__(self) -> int:
        return -(-self.data.steps_per_epoch // self.data.chunk_steps)

    def __iter__(self) -> Iterator[Chunk]:
        assert self.data.trainer is not None
        yield from self.data.chunks(self.data.trainer.current_epoch)
