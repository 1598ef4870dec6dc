"""Copying the data and the user's modules to a node, which need share no file system with this machine."""

import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from aesweep.launchers.ray.actors import NodeCache

PIECE_BYTES = 32 << 20
"""Files travel in pieces, so a data set may be far larger than Ray's object store."""


def users_modules(top: Path) -> Iterator[Path]:
    """The Python files that a `_target_` could import from the working folder."""
    yield from top.glob("*.py")
    for folder in top.iterdir():
        if not (folder.is_dir() and folder.name.isidentifier()) or (folder / "conda-meta").exists():
            continue
        if not (folder / "pyvenv.cfg").exists() and any(
            (*folder.glob("*.py"), *folder.glob("*/__init__.py"))
        ):
            yield from (path for path in folder.rglob("*.py") if path.is_file())


class Node:
    """All the workers on a node share one copy. `get` waits for a call to an actor."""

    def __init__(self, node_id: str, get: Callable[[Any], Any]) -> None:
        there = NodeAffinitySchedulingStrategy(node_id, soft=False)
        self.cache: Any = ray.remote(NodeCache).options(num_cpus=0, scheduling_strategy=there).remote()
        self._get, self._lock = get, threading.Lock()
        self._copies: dict[Path, str] = {}

    def code(self, top: Path) -> str:
        with self._lock:
            return self._copies.get(top) or self._copy(top, users_modules(top))

    def data(self, folder: Path) -> str:
        """Where the node has this data set. A folder is named by its contents, so a namesake will do."""
        if folder == Path():  # The job reads its own.
            return str(folder)
        with self._lock:
            if folder not in self._copies and self._get(self.cache.has.remote(str(folder / "dataset.json"))):
                self._copies[folder] = str(folder)
            return self._copies.get(folder) or self._copy(folder, filter(Path.is_file, folder.rglob("*")))

    def _copy(self, top: Path, files: Iterable[Path]) -> str:
        name = str(len(self._copies))
        for path in files:
            with path.open("rb") as file:
                while True:
                    piece = file.read(PIECE_BYTES)
                    self._get(self.cache.append.remote(f"{name}/{path.relative_to(top).as_posix()}", piece))
                    if len(piece) < PIECE_BYTES:
                        break
        self._copies[top] = f"{self._get(self.cache.folder.remote())}/{name}"
        return self._copies[top]
