"""Feeding a prepared data set to Lightning, several optimiser steps at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pytorch_lightning as pl
import torch

from aesweep.data.dataset import Array, Dataset
from aesweep.jobs import Heartbeat
from aesweep.spec import TrialSpec

CHUNK_VALUES = 1 << 20
MOST_STEPS = 128


def chunk_steps(batch_size: int, features: int) -> int:
    return min(MOST_STEPS, max(1, CHUNK_VALUES // (batch_size * features)))


@dataclass  # Not frozen, or Lightning could not convert it for 64-bit training.
class StepRows:
    """The rows of several consecutive steps. Lightning's cost per batch exceeds a small network's step."""

    rows: Array
    position: tuple[int, int, int]
    """Seed, epoch and the chunk's number."""
    first_step: int
    only: int = 0
    """Where Lightning takes the steps itself, the one that is due."""


class CohortData(pl.LightningDataModule):
    """Batch order depends on the seed and the epoch alone, so a resumed member sees what it would have."""

    def __init__(self, dataset: Dataset, spec: TrialSpec, heartbeat: Heartbeat, first_epoch: int) -> None:
        """Lightning counts its epochs from `first_epoch`."""
        super().__init__()
        self.dataset, self.batch_size, self.seed, self.heartbeat = (
            dataset,
            spec.batch_size,
            spec.seed,
            heartbeat,
        )
        self.first_epoch, self.stepwise = first_epoch, spec.automatic
        self.train_rows, steps = len(dataset.split("train")), spec.trainer.steps_per_epoch
        self.epoch_rows = steps * self.batch_size if steps else self.train_rows
        self.steps_per_epoch = -(-self.epoch_rows // self.batch_size)
        self.chunk_steps = chunk_steps(self.batch_size, dataset.domain.features)

    @property
    def epoch(self) -> int:
        """How many epochs the trial has behind it."""
        assert self.trainer is not None
        return self.first_epoch + self.trainer.current_epoch

    def chunks(self, epoch: int) -> Iterator[StepRows]:
        shuffle, passes = np.random.default_rng([self.seed, epoch]), -(-self.epoch_rows // self.train_rows)
        order = np.concatenate([shuffle.permutation(self.train_rows) for _ in range(passes)])
        order = order[: self.epoch_rows]
        for number, step in enumerate(range(0, self.steps_per_epoch, self.chunk_steps)):
            rows = order[step * self.batch_size : (step + self.chunk_steps) * self.batch_size]
            self.heartbeat()
            yield StepRows(rows, (self.seed, epoch, number), epoch * self.steps_per_epoch + step)

    def train_dataloader(self) -> _Epochs:
        return _Epochs(self)

    def val_dataloader(self) -> range:
        """One item, which stands for the whole split: probes and ranks cannot be scored batch by batch."""
        return range(1)

    def transfer_batch_to_device(
        self, batch: StepRows, device: torch.device, dataloader_idx: int
    ) -> StepRows:
        return batch


class _Epochs:
    def __init__(self, data: CohortData) -> None:
        self.data = data

    def __len__(self) -> int:
        return -(-self.data.steps_per_epoch // (1 if self.data.stepwise else self.data.chunk_steps))

    def __iter__(self) -> Iterator[StepRows]:
        for chunk in self.data.chunks(self.data.epoch):
            steps = -(-len(chunk.rows) // self.data.batch_size) if self.data.stepwise else 1
            yield from (replace(chunk, only=step) for step in range(steps))
