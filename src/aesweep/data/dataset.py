"""A prepared data set: a folder of arrays that every worker maps into memory, and their description."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray

from aesweep.data import gaps
from aesweep.data.gaps import Imputer
from aesweep.data.kinds import kinds
from aesweep.errors import DataError
from aesweep.spec import Domain

type Array = NDArray[Any]
type Arrays = dict[str, Array]
SplitName = Literal["train", "val", "test"]
SPLITS: tuple[SplitName, ...] = ("train", "val", "test")
BLOCK_VALUES = 1 << 22
FILLED, ARRAYS = ".filled", "model.arrays"
ANOMALY_CLASSES = ("normal", "anomaly")
"""The classes of a data set whose source has `normal` set."""


@dataclass(frozen=True)
class Description:
    """What a source says of the arrays it wrote."""

    name: str
    kind: str
    """The name of a `DataKind`."""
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

    def with_window(self, rows: int | None) -> Description:
        """A series is stored as windows of one row, and each trial reads as many as it wants."""
        if rows and len(self.shape) != 2:
            raise DataError(f"A window needs data=series, and {self.name} is not.")
        return replace(self, shape=(rows, self.shape[1])) if rows else self

    @property
    def tests_anomalies(self) -> bool:
        return self.classes == ANOMALY_CLASSES


def slices(rows: int, width: int, size: int | None = None) -> list[slice]:
    """Slices of `size` rows that cover `rows`; by default a few megabytes each, of rows `width` wide."""
    size = size or max(1, BLOCK_VALUES // width)
    return [slice(start, start + size) for start in range(0, rows, size)]


@dataclass(frozen=True)
class Statistics:
    low: float
    high: float
    mean: Array
    has_gaps: bool


class Split:
    """Rows of `features` values. NaN marks a missing value, which stays out of every loss and metric."""

    unmodelled = (0.0, 0)
    """The summed squared error and the number of values that the split has beyond its rows."""

    def __init__(self, folder: Path, name: SplitName, description: Description) -> None:
        self.name, self.divisor = name, description.divisor
        self.stored: Array = np.load(folder / f"{name}.npy", mmap_mode="r")
        self.labels, self.filled = (_mapped(folder / f"{name}{end}") for end in ("_labels.npy", FILLED))
        """Where it has them, its labels, and its rows with their gaps filled."""

    def __len__(self) -> int:
        return len(self.stored)

    def take(self, rows: Array | slice) -> Array:
        """A new float32 array [rows, features]."""
        values: Array = np.divide(self.stored[rows], np.float32(self.divisor), dtype=np.float32)
        return values

    def to_predict(self, rows: Array | slice) -> tuple[Array, Array, Array] | None:
        """Inputs, targets, and 1 where a target is known; None if the rows are their own targets."""
        return None

    def measure(self) -> Statistics:
        low, high, total, count = np.inf, -np.inf, *np.zeros((2, self.stored.shape[1]))
        for block in self.blocks():
            seen = ~np.isnan(values := self.take(block))
            low, high = np.fmin.reduce(values, None, initial=low), np.fmax.reduce(values, None, initial=high)
            total, count = total + values.sum(0, where=seen), count + seen.sum(0)
        return Statistics(
            float(low), float(high), total / np.maximum(count, 1), bool(count.min() < len(self))
        )

    def blocks(self, size: int | None = None) -> list[slice]:
        """Slices of `size` rows that cover the split; by default a few megabytes each."""
        return slices(len(self), self.stored.shape[1], size)


def _mapped(path: Path) -> Array | None:
    return np.load(path, mmap_mode="r") if path.exists() else None


def _open(folder: Path, name: SplitName, description: Description) -> Split:
    kind: type[Split] = resolve_name(kinds()[description.kind].split)
    return kind(folder, name, description)


class Dataset:
    def __init__(self, folder: Path, window: int | None = None) -> None:
        self.folder, self.window = folder, window
        stored = json.loads((folder / "dataset.json").read_bytes())
        fields = stored["description"].items()
        self.description = Description(**{k: tuple(v) if isinstance(v, list) else v for k, v in fields})  # type: ignore[arg-type]
        self.description = self.description.with_window(window)
        self.kind = kinds()[self.description.kind]
        self.domain = Domain(self.description.shape, stored["low"], stored["high"])
        self.with_gaps: list[SplitName] = stored.get("with_gaps", list(SPLITS) * stored.get("has_missing", 0))
        self.fingerprint: str = stored["fingerprint"]

    def split(self, name: SplitName) -> Split:
        return _open(self.folder, name, self.description)

    @property
    def arrays(self) -> Arrays:
        return dict(np.load(self.folder / ARRAYS)) if (self.folder / ARRAYS).exists() else {}

    @cached_property
    def mean(self) -> Array:
        """The training split's mean row."""
        return np.asarray(np.tile(np.load(self.folder / "mean.npy"), self.window or 1))


def fit_imputer(train: Split, domain: Domain) -> Imputer:
    count = min(len(train), gaps.MOST_ROWS, max(gaps.LEAST_ROWS, gaps.FITTED_VALUES // domain.features))
    rows = train.take(np.linspace(0, len(train) - 1, count).astype(int))
    return Imputer.fit(rows, gaps.IMAGE_AXES if domain.is_image else domain.features)


def write_arrays(folder: Path, arrays: Arrays) -> None:
    """Those that every model of this data keeps."""
    with (folder / ARRAYS).open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def write_split(folder: Path, name: SplitName, values: Array, labels: Array | None = None) -> None:
    """Store a split that fits in memory. For a larger one, see `open_split`."""
    np.save(folder / f"{name}.npy", values.reshape(len(values), int(np.prod(values.shape[1:]))))
    if labels is not None:
        np.save(folder / f"{name}_labels.npy", labels.astype(np.int64))


def open_split(
    folder: Path, name: SplitName, shape: tuple[int, int], dtype: DTypeLike, labels: Array | None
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


def finalize_dataset(folder: Path, description: Description) -> Dataset:
    """Measure the splits written in `folder`, which makes it a data set. Only training rows set its range."""
    splits, measured = {name: _open(folder, name, description) for name in SPLITS}, {}
    for name, split in splits.items():
        if not len(split):
            raise DataError(f"{description.name} has too few samples: its {name} split is empty.")
        measured[name] = own = split.measure()
        if own.low == -np.inf or own.high == np.inf or (name == "train" and own.low > own.high):
            raise DataError(f"{description.name} holds infinite values in its {name} split, or none at all.")
    train, with_gaps = measured["train"], [name for name in SPLITS if measured[name].has_gaps]
    if with_gaps:
        imputer = fit_imputer(splits["train"], Domain(description.shape, train.low, train.high))
    for name in with_gaps:
        split = splits[name]
        filled = np.lib.format.open_memmap(folder / f"{name}{FILLED}", "w+", np.float32, split.stored.shape)
        for block in split.blocks():
            filled[block] = imputer.fill(split.take(block))
    np.save(folder / "mean.npy", train.mean.astype(np.float32))
    stored = {
        "description": asdict(description),
        "low": train.low,
        "high": train.high,
        "with_gaps": with_gaps,
        "arrays": digest(*folder.glob(ARRAYS)),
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
