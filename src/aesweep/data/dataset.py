"""A prepared data set: a folder of arrays that every worker maps into memory, and their description."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from aesweep.data import gaps
from aesweep.data.gaps import Imputer
from aesweep.data.sparse import SparseRows
from aesweep.errors import DataError
from aesweep.spec import Domain

Array = NDArray[Any]
SplitName = Literal["train", "val", "test"]
SPLITS: tuple[SplitName, ...] = ("train", "val", "test")
BLOCK_VALUES = 1 << 22
FILLED = ".filled"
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
    fixed_sums: tuple[tuple[int, int, int], ...] = ()
    """Features from a start to a stop, and what they add up to in every training row. Another sum is a
    constant that has changed, or a category that training never saw."""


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
        self.divisor, self._filled = divisor, folder / f"{name}{FILLED}"

    def __len__(self) -> int:
        return len(self.stored)

    def take(self, rows: Array | slice) -> Array:
        """A new float32 array [rows, features]."""
        values: Array = np.divide(self.stored[rows], np.float32(self.divisor), dtype=np.float32)
        return values

    @cached_property
    def filled(self) -> Array | None:
        """The rows as a network reads them, if they have gaps."""
        return np.load(self._filled, mmap_mode="r") if self._filled.exists() else None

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
        self.with_gaps: list[SplitName] = stored.get("with_gaps", list(SPLITS) * stored.get("has_missing", 0))
        self.fingerprint: str = stored["fingerprint"]

    def split(self, name: SplitName) -> Split:
        return _open(self.folder, name, self.description)

    @cached_property
    def mean(self) -> Array:
        """The training split's mean row."""
        mean: Array = np.load(self.folder / "mean.npy")
        return mean


def fit_imputer(train: Split) -> Imputer:
    count = min(len(train), gaps.MOST_ROWS, max(gaps.LEAST_ROWS, gaps.FITTED_VALUES // train.stored.shape[1]))
    return Imputer.fit(train.take(np.linspace(0, len(train) - 1, count).astype(int)))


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


def hold_out(rows: int, fraction: float, seed: int, copies: Array | None = None) -> tuple[Array, Array]:
    """Shuffled row numbers to keep and to hold out, at least one of the latter. `copies` of a row, which
    have the same number there, go where the first of them in that order does."""
    order = np.random.default_rng(seed).permutation(rows)
    held = np.arange(rows) < max(1, round(rows * fraction))
    if copies is not None:
        _, first, which = np.unique(copies[order], return_index=True, return_inverse=True)
        if 1 < len(first) < rows:
            held = first[which] <= np.sort(first)[int(fraction * (len(first) - 1))]
    return order[~held], order[held]


def row_hashes(rows: Array) -> Array:
    """Equal for equal rows, within one process."""
    return np.fromiter((hash(row.tobytes()) for row in rows), np.int64, len(rows))


def seal(folder: Path, description: Description) -> Dataset:
    """Measure the splits written in `folder`, which makes it a data set. Only training rows set its range."""
    low, high, with_gaps = np.inf, -np.inf, dict[SplitName, Split]()
    total, count = np.zeros((2, int(np.prod(description.shape))))
    for name in SPLITS:
        split = _open(folder, name, description)
        if not len(split):
            raise DataError(f"{description.name} has too few samples: its {name} split is empty.")
        if isinstance(split, SparseSplit):  # Residuals, whose mean is zero.
            if name == "train":
                low, high = split.stored.min(), split.stored.max()
            continue
        for block in split.blocks():
            values = split.take(block)
            seen = ~np.isnan(values)
            if np.isinf(values).any():
                raise DataError(f"{description.name} holds infinite values in its {name} split.")
            if not seen.all():
                with_gaps[name] = split
            if name == "train":
                low = np.fmin.reduce(values, None, initial=low)
                high = np.fmax.reduce(values, None, initial=high)
                total += values.sum(0, where=seen)
                count += seen.sum(0)
    if low > high:
        raise DataError(f"{description.name} holds no values to train on.")
    imputer = fit_imputer(_open(folder, "train", description)) if with_gaps else None
    for name, split in with_gaps.items():
        assert imputer
        filled = np.lib.format.open_memmap(folder / f"{name}{FILLED}", "w+", np.float32, split.stored.shape)
        for block in split.blocks():
            filled[block] = imputer.fill(split.take(block))
    np.save(folder / "mean.npy", (total / np.maximum(count, 1)).astype(np.float32))
    stored = {
        "description": asdict(description),
        "low": float(low),
        "high": float(high),
        "with_gaps": list(with_gaps),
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
