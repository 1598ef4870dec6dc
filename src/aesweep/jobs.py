"""The work that the coordinator hands to a launcher.

A job carries all it needs but the data, and writes nothing, so any worker can run it and losing one costs
only its time. Its code is named and not imported, so that the coordinator never loads PyTorch.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import ClassVar, cast

type Heartbeat = Callable[[], None]
"""Called whenever a job makes progress, so that a hung worker can be told from a slow one."""


class Killed(Exception):
    """A process that the job had started was killed from outside, so the job may be innocent."""


@dataclass(frozen=True)
class Rank:
    """One process among those that train a segment together."""

    number: int
    rendezvous: Path
    """A file that does not exist yet, through which the ranks find each other without opening a port."""


@dataclass(frozen=True)
class JobContext:
    """What a worker gives the job that it runs."""

    gpu: int | None = None
    """An index among the visible GPUs. With several ranks, the first of theirs, which are consecutive."""
    threads: int = 1
    heartbeat: Heartbeat = lambda: None
    rank: Rank | None = None


@dataclass(frozen=True)
class Job[Result]:
    data: Path
    """The prepared data set's folder."""

    runner: ClassVar[str]
    """The name of the function from the job and its context to its result."""

    @property
    def ranks(self) -> int:
        """How many processes run it together."""
        return 1

    @property
    def forks(self) -> bool:
        """Whether it runs in a process of its own, which it watches itself and whose threads are fixed."""
        return False

    def run(self, context: JobContext) -> Result:
        return cast(Result, resolve_name(self.runner)(self, context))
