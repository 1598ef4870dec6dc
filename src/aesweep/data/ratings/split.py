"""A split of ratings, whose rows' targets are its own ratings, and whose inputs those known before it."""

from pathlib import Path

import numpy as np

from aesweep.data.dataset import Array, Description, Split, SplitName, Statistics, slices
from aesweep.data.ratings.sparse import SparseRows


class SparseSplit(Split):
    def __init__(self, folder: Path, name: SplitName, description: Description) -> None:
        self.targets, self.inputs = (
            SparseRows.load(folder / f"{name}_{part}", description.shape[0]) for part in ("targets", "inputs")
        )
        self.name, self.stored, self.labels, self.filled = name, self.targets.values, None, None
        squared_error, count = np.load(folder / f"{name}_unmodelled.npy")
        self.unmodelled = float(squared_error), int(count)

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, rows: Array | slice) -> Array:
        return self.targets.dense(rows, np.nan)

    def to_predict(self, rows: Array | slice) -> tuple[Array, Array, Array]:
        targets = self.targets.dense(rows)
        return targets if self.name == "train" else self.inputs.dense(rows), targets, self.targets.mask(rows)

    def blocks(self, size: int | None = None) -> list[slice]:
        return slices(len(self), self.targets.width, size)

    def measure(self) -> Statistics:
        """They are residuals, whose mean is zero."""
        return Statistics(
            float(self.stored.min()), float(self.stored.max()), np.zeros(self.targets.width), False
        )
