"""Compressed sparse rows that are mapped from files, and made dense only a batch at a time."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
_PARTS = ("starts", "columns", "values")


@dataclass(frozen=True)
class SparseRows:
    """Unlike SciPy's, a stored zero stays a known value, and nothing is copied out of the files."""

    starts: Array
    columns: Array
    values: Array
    width: int

    @classmethod
    def of(cls, rows: Array, columns: Array, values: Array, shape: tuple[int, int]) -> SparseRows:
        order = np.argsort(rows, kind="stable")
        starts = np.concatenate([[0], np.bincount(rows, minlength=shape[0]).cumsum()])
        return cls(starts, columns[order].astype(np.int32), values[order].astype(np.float32), shape[1])

    @classmethod
    def load(cls, stem: Path, width: int) -> SparseRows:
        starts, columns, values = (
            np.asarray(np.load(f"{stem}_{part}.npy", mmap_mode="r")) for part in _PARTS
        )
        return cls(starts, columns, values, width)

    def save(self, stem: Path) -> None:
        for part in _PARTS:
            np.save(f"{stem}_{part}.npy", getattr(self, part))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def dense(self, rows: Array | slice, empty: float = 0.0) -> Array:
        """float32 [rows, width]"""
        return self._scatter(rows, self.values, empty)

    def mask(self, rows: Array | slice) -> Array:
        """float32 [rows, width], 1 where a value is known."""
        return self._scatter(rows, np.broadcast_to(np.float32(1), self.values.shape), 0.0)

    def _scatter(self, rows: Array | slice, values: Array, empty: float) -> Array:
        first, counts = self.starts[:-1][rows], self.starts[1:][rows] - self.starts[:-1][rows]
        entries = np.arange(counts.sum()) + np.repeat(first - counts.cumsum() + counts, counts)
        result = np.full((len(first), self.width), empty, np.float32)
        result[np.repeat(np.arange(len(first)), counts), self.columns[entries]] = values[entries]
        return result
