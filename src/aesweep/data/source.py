"""Where samples come from, and the cache that decodes each source once."""

import hashlib
import json
import shutil
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from aesweep.data.dataset import Dataset, Description, digest, seal
from aesweep.files import atomic
from aesweep.spec import Section

CACHE_FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Source(Section, ABC):
    """The typed form of the `data` keys. A `conf/data/*.yaml` file names a subclass as its `_target_`."""

    val_fraction: float = 0.1
    split_seed: int = 0
    """Apart from `seed`, so that every trial and every repeat is scored on the same rows."""

    def __post_init__(self) -> None:
        self._require("val_fraction", low=0, high=0.9, above=True)
        self._require("split_seed", low=0)

    @abstractmethod
    def contents(self) -> Any:
        """JSON that changes whenever the raw data does, such as a hash of its files."""

    @abstractmethod
    def write(self, folder: Path) -> Description:
        """Decode the data into the train, val and test splits in `folder`."""


def prepare(source: Source, cache: Path) -> Dataset:
    """The decoded source, from `cache` if it is there. Sweeps that start together decode it once."""
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(cache / "lock"):
        key = json.dumps([CACHE_FORMAT, repr(source), source.contents()])
        pointer = cache / f"{hashlib.sha256(key.encode()).hexdigest()[:20]}.source"
        if not (pointer.exists() and (cache / pointer.read_text()).exists()):
            with atomic(pointer) as partial:
                partial.write_text(_decode(source, cache))
        return Dataset((cache / pointer.read_text()).resolve())


def _decode(source: Source, cache: Path) -> str:
    """Write the source into a folder named after what it holds, so that equal data is stored once."""
    scratch = cache / "decoding"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    try:
        seal(scratch, source.write(scratch))
        name = digest(scratch / "dataset.json")[:20]
        if not (cache / name).exists():
            scratch.rename(cache / name)
        return name
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
