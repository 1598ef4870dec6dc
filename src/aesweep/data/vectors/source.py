"""`data=vectors`."""

from dataclasses import dataclass
from pathlib import Path

from aesweep.data.arrays import existing, files_below
from aesweep.data.dataset import digest
from aesweep.data.splitting import FileSource
from aesweep.errors import DataError

SHARD_SUFFIXES = (".npy", ".npz", ".safetensors", ".parquet", ".pq")


def shards(path: str | Path) -> list[Path]:
    """A file, or those of a folder in the order of their names."""
    if not (path := existing(path)).is_dir():
        return [path]
    if not (found := files_below(path, SHARD_SUFFIXES)):
        raise DataError(f"{path} has no file that ends in {', '.join(SHARD_SUFFIXES)}.")
    return sorted(found, key=lambda each: (each.parent, len(each.name), each.name))


@dataclass(frozen=True, kw_only=True)
class VectorSource(FileSource):
    key: str | None = None
    """The tensor or list column, where a file has several."""

    builder = "aesweep.data.vectors.building.build"

    def contents(self) -> list[str]:
        return [digest(*shards(path)) for path in self.paths().values()]
