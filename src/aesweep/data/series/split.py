"""Windows, gathered a batch at a time from rows that are stored once."""

from pathlib import Path

import numpy as np

from aesweep.data.dataset import Array, Description, Split, SplitName


def windows(rows: Array, firsts: Array, which: Array, length: int) -> Array:
    """[len(which), length * sensors]. `firsts` has each row's run's first, which stands in for earlier
    ones."""
    places = np.maximum(which[:, None] + np.arange(1 - length, 1), firsts[which, None])
    return np.asarray(rows[places]).reshape(len(which), -1)


class WindowSplit(Split):
    def __init__(self, folder: Path, name: SplitName, description: Description) -> None:
        super().__init__(folder, name, description)
        self.firsts, self.length = np.load(folder / f"{name}_firsts.npy", mmap_mode="r"), description.shape[0]

    def take(self, rows: Array | slice) -> Array:
        which = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        return windows(self.stored, self.firsts, which, self.length)
