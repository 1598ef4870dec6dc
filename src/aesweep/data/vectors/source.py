"""`data=vectors`."""

from dataclasses import dataclass
from pathlib import Path

from aesweep.data.arrays import existing
from aesweep.data.dataset import digest
from aesweep.data.splitting import FileSource
from aesweep.errors import DataError

SHARD_SUFFIXES = (".npy", ".npz", ".safetensors", ".parquet", ".pq")


def shards(path: str | Path) -> list[Path]:
    """A file, or those of a folder in the order of their names."""
    if not (path := existing(path)).is_dir():
        return [path]
    found = (each for each in path.rglob("*") if each.suffix.lower() in SHARD_SUFFIXES and each.is_file())
    if not (
        seen := [each for each in found if not any(part[0] == "." for part in each.relative_to(path).parts)]
    ):
        raise DataError(f"{path} has no file that ends in {', '.join(SHARD_SUFFIXES)}.")
    return sorted(seen, key=lambda each: (each.parent, len(each.name), each.name))


@dataclass(frozen=True, kw_only=True)
class VectorSource(FileSource):
    key: str | None = None
    """The tensor or list column, where a file has several."""

    builder = "aesweep.data.vectors.building.build"

    def contents(self) -> list[str]:
        return [digest(*shards(path)) for path in self.paths().values()]
