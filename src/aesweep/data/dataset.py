"""A prepared data set: a folder of arrays that every worker maps into memory, and their description."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from aesweep.data.sparse import SparseRows
from aesweep.errors import DataError
from aesweep.spec import Domain

Array = NDArray[Any]
SplitName = Literal["train", "val", "test"]
SPLITS: tuple[SplitName, ...] = ("train", "val", "test")
BLOCK_VALUES = 1 << 22
ANOMALY_CLASSES = ("normal", "anomaly")
"""The classes of a data set whose source has `normal` set."""


@dataclass(frozen=True)
class Description:
    """What a source says of the arrays it wrote."""

    name: str
    kind: Literal["images", "table", "ratings"]
    shape: tuple[int, ...]
    divisor: float = 1.0
    """Stored values are divided by this when read, so that pixels can stay bytes."""
    classes: tuple[str, ...] = ()
    """The names of labels 0, 1, ... A label of -1 means none."""
    columns: tuple[str, ...] = ()
    note: str = ""
    """One line for the user on what was done with their data."""
    codec: dict[str, Any] = field(default_factory=dict)
    """What inference needs to turn raw inputs into rows, and back."""


def slices(rows: int, width: int, size: int | None = None) -> list[slice]:
    """Slices of `size` rows that cover `rows`; by default a few megabytes each, of rows `width` wide."""
    size = size or max(1, BLOCK_VALUES // width)
    return [slice(start, start + size) for start in range(0, rows, size)]


class Split:
    """Rows of `features` values. NaN marks a missing value, which stays out of every loss and metric."""

    unmodelled = (0.0, 0)
    """The summed squared error and the number of values that the split has beyond its rows."""

    def __init__(self, folder: Path, name: SplitName, divisor: float) -> None:
        self.stored: Array = np.load(folder / f"{name}.npy", mmap_mode="r")
        labels = folder / f"{name}_labels.npy"
        self.labels: Array | None = np.load(labels, mmap_mode="r") if labels.exists() else None
        self.divisor = divisor

    def __len__(self) -> int:
        return len(self.stored)

    def take(self, rows: Array | slice) -> Array:
        """A new float32 array [rows, features]."""
        values: Array = np.divide(self.stored[rows], np.float32(self.divisor), dtype=np.float32)
        return values

    def blocks(self, size: int | None = None) -> list[slice]:
        """Slices of `size` rows that cover the split; by default a few megabytes each."""
        return slices(len(self), self.stored.shape[1], size)


class SparseSplit(Split):
    """Ratings. A row's targets are the split's own, and its inputs those known before it."""

    def __init__(self, folder: Path, name: SplitName, width: int) -> None:
        self.targets, self.inputs = (
            SparseRows.load(folder / f"{name}_{part}", width) for part in ("targets", "inputs")
        )
        self.stored, self.labels = self.targets.values, None
        squared_error, count = np.load(folder / f"{name}_unmodelled.npy")
        self.unmodelled = float(squared_error), int(count)

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, rows: Array | slice) -> Array:
        return self.targets.dense(rows, np.nan)

    def blocks(self, size: int | None = None) -> list[slice]:
        return slices(len(self), self.targets.width, size)


def _open(folder: Path, name: SplitName, description: Description) -> Split:
    if description.kind == "ratings":
        return SparseSplit(folder, name, description.shape[0])
    return Split(folder, name, description.divisor)


class Dataset:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        stored = json.loads((folder / "dataset.json").read_bytes())
        fields = stored["description"].items()
        self.description = Description(**{k: tuple(v) if isinstance(v, list) else v for k, v in fields})  # type: ignore[arg-type]
        self.domain = Domain(self.description.shape, stored["low"], stored["high"])
        self.has_missing: bool = stored["has_missing"]
        self.fingerprint: str = stored["fingerprint"]

    def split(self, name: SplitName) -> Split:
        return _open(self.folder, name, self.description)

    @cached_property
    def mean(self) -> Array:
        """The training split's mean row."""
        mean: Array = np.load(self.folder / "mean.npy")
        return mean


def write_split(folder: Path, name: SplitName, values: Array, labels: Array | None = None) -> None:
    """Store a split that fits in memory. For a larger one, see `open_split`."""
    np.save(folder / f"{name}.npy", values.reshape(len(values), int(np.prod(values.shape[1:]))))
    if labels is not None:
        np.save(folder / f"{name}_labels.npy", labels.astype(np.int64))


def open_split(
    folder: Path, name: SplitName, shape: tuple[int, int], dtype: Any, labels: Array | None
) -> Array:
    """Store a split's labels, and return its rows' file to be filled in pieces."""
    if labels is not None:
        np.save(folder / f"{name}_labels.npy", labels.astype(np.int64))
    return np.lib.format.open_memmap(folder / f"{name}.npy", "w+", dtype, tuple(map(int, shape)))


def hold_out(rows: int, fraction: float, seed: int) -> tuple[Array, Array]:
    """Shuffled row numbers to keep and to hold out, at least one of the latter."""
    order = np.random.default_rng(seed).permutation(rows)
    held = max(1, round(rows * fraction))
    return order[held:], order[:held]


def seal(folder: Path, description: Description) -> Dataset:
    """Measure the splits written in `folder`, which makes it a data set."""
    low, high, has_missing = np.inf, -np.inf, False
    total, count = np.zeros((2, int(np.prod(description.shape))))
    for name in SPLITS:
        split = _open(folder, name, description)
        if not len(split):
            raise DataError(f"{description.name} has too few samples: its {name} split is empty.")
        if isinstance(split, SparseSplit):  # Residuals, whose mean is zero.
            if name == "train":
                low, high, has_missing = split.stored.min(), split.stored.max(), True
            continue
        for block in split.blocks():
            values = split.take(block)
            seen = ~np.isnan(values)
            has_missing |= not seen.all()
            low, high = np.fmin.reduce(values, None, initial=low), np.fmax.reduce(values, None, initial=high)
            if name == "train":
                total += values.sum(0, where=seen)
                count += seen.sum(0)
    if not np.isfinite([low, high]).all():
        raise DataError(f"{description.name} holds infinite values, or none at all.")
    np.save(folder / "mean.npy", (total / np.maximum(count, 1)).astype(np.float32))
    stored = {
        "description": asdict(description),
        "low": float(low),
        "high": float(high),
        "has_missing": has_missing,
        "fingerprint": digest(*sorted(folder.glob("*.np[yz]")))[:16],
    }
    (folder / "dataset.json").write_text(json.dumps(stored))
    return Dataset(folder)


def digest(*files: Path) -> str:
    """A hash of the files' contents."""
    combined = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            combined.update(hashlib.file_digest(file, "sha256").digest())
    return combined.hexdigest()
