"""Where samples come from, and the cache that decodes each source once."""

import hashlib
import json
import shutil
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
from filelock import FileLock

from aesweep.data.dataset import (
    ANOMALY_CLASSES,
    SPLITS,
    Array,
    Dataset,
    Description,
    SplitName,
    digest,
    finalize_dataset,
    open_split,
    slices,
    write_split,
)
from aesweep.errors import ConfigError, suggest
from aesweep.files import atomic
from aesweep.spec import Section

DECODING = 2
"""Goes up when the same source would be decoded otherwise."""


@dataclass(frozen=True, kw_only=True)
class Source(Section, ABC):
    """The typed form of the `data` keys. A `conf/data/*.yaml` file names a subclass as its `_target_`."""

    val_fraction: float = 0.1
    split_seed: int = 0
    """Apart from `seed`, so that every trial and every repeat is scored on the same rows."""
    normal: str | bool | int | float | None = None
    """Train and validate on this label alone, and call the others anomalies. `auto` is the commonest."""
    all_rows: bool = field(default=False, repr=False)
    """Whether the held-out rows train too. The `repr` names caches, so it keeps to the fields it had."""

    has_noisy_inputs: ClassVar[bool] = True
    """Whether the error from an input with Gaussian noise means anything for this data."""

    def __post_init__(self) -> None:
        if self.val_fraction == 0:
            raise ValueError("val_fraction must be above 0. To train on every row, set data.all_rows=true")
        self._require("val_fraction", low=0, high=0.9, above=True)
        self._require("split_seed", low=0)

    @abstractmethod
    def contents(self) -> object:
        """JSON that changes whenever the raw data does, such as a hash of its files."""

    @abstractmethod
    def write(self, folder: Path) -> Description:
        """Decode the data into the train, val and test splits in `folder`."""

    def below(self, folder: Path) -> Self:
        """This source with its relative paths taken from `folder`."""
        return self

    def like(self, earlier: Description) -> Self:
        """This source, decoded as far as can be into the inputs that a model of `earlier` has."""
        return self

    def joining(self) -> list[SplitName]:
        """The splits whose rows are to be added to those that `write` gave to training.

        A detector keeps its validation rows apart, since its threshold holds only for rows it has not seen.
        """
        return [*(["val"] if self.normal is None else []), "test"] if self.all_rows else []  # type: ignore[list-item]

    def normal_class(self, labels: Array, classes: tuple[str, ...]) -> int | None:
        """The label that `normal` names, by its class or else by its number."""
        if self.normal is None or (self.normal == "auto" and not classes):
            return None
        if not classes:
            raise ConfigError(
                f"data.normal={self.normal} needs labelled data. A table's are set by data.label."
            )
        if self.normal == "auto":
            return int(np.bincount(labels[labels >= 0], minlength=1).argmax())
        wanted = str(self.normal).removesuffix(".0")
        numbered = not any(name.lstrip("-").isdigit() for name in classes)
        for names in (classes, [name.lower() for name in classes], map(str, range(len(classes) * numbered))):
            for label, name in enumerate(names):
                if name in (wanted, wanted.lower()):
                    return label
        raise ConfigError(f"data.normal: no sample has the label '{wanted}'. {suggest(wanted, classes)}")


def prepare(source: Source, cache: Path, decoding: int = DECODING) -> Dataset:
    """The decoded source, from `cache` if it is there. Sweeps that start together decode it once.

    A sweep that began under an earlier `decoding` keeps that one's rows, for as long as the cache has them.
    """
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(cache / "lock"):
        contents = source.contents()
        for version in (decoding, DECODING):
            key = json.dumps([version, repr(source), contents, *["all rows"] * source.all_rows])
            pointer = cache / f"{hashlib.sha256(key.encode()).hexdigest()[:20]}.source"
            if pointer.exists() and (cache / pointer.read_text()).exists():
                break
        else:
            with atomic(pointer) as partial:
                partial.write_text(_decode(source, cache))
        return Dataset((cache / pointer.read_text()).resolve())


def _decode(source: Source, cache: Path) -> str:
    """Write the source into a folder named after what it holds, so that equal data is stored once."""
    scratch = cache / "decoding"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    try:
        description = _keep_normal(source, scratch, source.write(scratch))
        finalize_dataset(scratch, _join(source.joining(), scratch, description))
        name = digest(scratch / "dataset.json")[:20]
        if not (cache / name).exists():
            scratch.rename(cache / name)
        return name
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _keep_normal(source: Source, folder: Path, description: Description) -> Description:
    """Apply `normal` to a source with fixed splits. One that fits a scaling has done so before fitting it."""
    if source.normal is None or description.classes == ANOMALY_CLASSES:
        return description
    labels = {name: np.load(folder / f"{name}_labels.npy") for name in SPLITS if description.classes}
    normal = source.normal_class(labels.get("train", np.empty(0)), description.classes)
    if normal is None:
        return description
    for name, own in labels.items():
        kept = (own == normal) | (name == "test")
        write_split(folder, name, np.load(folder / f"{name}.npy")[kept], own[kept] != normal)
    note = f"Only '{description.classes[normal]}' trains and validates; the test split has every class."
    return replace(description, classes=ANOMALY_CLASSES, note=f"{description.note} {note}".strip())


def _join(names: list[SplitName], folder: Path, description: Description) -> Description:
    """Add these splits' rows to training's, except for anomalies."""
    if not names:
        return description
    earlier = (folder / "train.npy").rename(folder / "earlier")
    stored = [np.load(path, mmap_mode="r") for path in (earlier, *(folder / f"{n}.npy" for n in names))]
    paths = [folder / f"{name}_labels.npy" for name in ("train", *names)]
    labels = [np.load(p) if p.exists() else np.full(len(s), -1) for p, s in zip(paths, stored, strict=True)]
    kept = [np.flatnonzero((each != 1) | (not description.tests_anomalies)) for each in labels]
    joined = np.concatenate([each[rows] for each, rows in zip(labels, kept, strict=True)])
    shape, done = (len(joined), stored[0].shape[1]), 0
    train = open_split(folder, "train", shape, stored[0].dtype, joined if paths[0].exists() else None)
    for values, rows in zip(stored, kept, strict=True):
        for block in slices(len(rows), shape[1]):
            train[done : (done := done + len(rows[block]))] = values[rows[block]]
    earlier.unlink()
    note = f"The {' and '.join(names)} rows train too, so scores on them flatter the model."
    return replace(description, note=f"{description.note} {note}".strip())
