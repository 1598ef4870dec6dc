"""Where samples come from, and the cache that decodes each source once."""

import hashlib
import json
import shutil
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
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
    digest,
    finalize_dataset,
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

    has_noisy_inputs: ClassVar[bool] = True
    """Whether the error from an input with Gaussian noise means anything for this data."""

    def __post_init__(self) -> None:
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
            key = json.dumps([version, repr(source), contents])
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
        finalize_dataset(scratch, _keep_normal(source, scratch, source.write(scratch)))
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
