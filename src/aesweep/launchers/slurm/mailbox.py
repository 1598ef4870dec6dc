"""The folder on the shared file system through which jobs reach workers, and replies return.

A worker claims a job by renaming it, which succeeds for one worker only, on NFS too.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from aesweep.launchers.slurm import messages


class Mailbox:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._waiting, self._claimed, self._replies, self._workers = (
            folder / name for name in ("waiting", "claimed", "replies", "workers")
        )

    def create(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True)
        for path in (self._waiting, self._claimed, self._replies, self._workers):
            path.mkdir()

    @property
    def is_open(self) -> bool:
        return self._waiting.exists()

    def greet(self, worker: str) -> None:
        (self._workers / worker).touch()

    def greeted(self) -> set[str]:
        """The workers that have started and can run jobs."""
        return set(_names(self._workers))

    def post(self, key: str, job: object) -> None:
        """Jobs are claimed in the order of their keys."""
        messages.write(self._waiting / key, job)

    def claim(self, worker: str) -> str | None:
        for key in _names(self._waiting):
            try:
                (self._waiting / key).rename(self._claimed / f"{key}@{worker}")
            except FileNotFoundError:
                continue
            return key
        return None

    def job(self, key: str, worker: str) -> Any:
        return messages.read(self._claimed / f"{key}@{worker}")

    def claims(self) -> list[tuple[str, str]]:
        """Each claimed job's key and worker."""
        return [(key, worker) for key, _, worker in (name.partition("@") for name in _names(self._claimed))]

    def release(self, key: str, worker: str) -> None:
        (self._claimed / f"{key}@{worker}").unlink(missing_ok=True)

    def reply(self, key: str, worker: str, reply: object) -> None:
        if self.is_open:
            messages.write(self._replies / f"{key}@{worker}", reply)
            self.release(key, worker)

    def replies(self) -> Iterator[tuple[str, str, Any]]:
        """Take each reply, with its job's key and its worker."""
        for name in _names(self._replies):
            reply = messages.read(self._replies / name)
            (self._replies / name).unlink()
            key, _, worker = name.partition("@")
            yield key, worker, reply


def _names(folder: Path) -> list[str]:
    # Listing a folder makes NFS look again, where asking for a name may be answered from its cache.
    return sorted(name for name in os.listdir(folder) if not name.startswith("."))  # noqa: PTH208
