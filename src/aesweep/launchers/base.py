"""What the coordinator needs of a launcher."""

import logging
from abc import ABC, abstractmethod
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

from aesweep.jobs import Job
from aesweep.spec import Section

notice = logging.getLogger("aesweep").warning


class JobFailed(Exception):
    """The job raised. The message ends with the cause, after the worker's traceback."""


class WorkerLost(Exception):
    """The worker died, was preempted or hung, so the job may be innocent."""


class Launcher(ABC):
    """A future gives the job's result or raises `JobFailed`, `WorkerLost` or the job's own `AesweepError`."""

    workers: int
    """How many jobs to keep in flight."""
    gpu_memory: int | None = None
    """The bytes that one worker may use on its GPU; None on CPUs."""
    host_memory: int | None = None
    """The bytes of ordinary memory that one worker's cohort may use, where that is known."""
    memory: int | None = None
    """The same for a lone member, with the machine to itself."""

    @abstractmethod
    def submit[Result](self, job: Job[Result]) -> Future[Result]: ...

    @abstractmethod
    def close(self) -> None:
        """End every job and worker that this launcher started, without waiting for results."""

    @abstractmethod
    def run_here[Result](self, job: Job[Result]) -> Result:
        """Run a short job on this machine, before anything is queued elsewhere."""


@dataclass(frozen=True, kw_only=True)
class LauncherSpec(Section, ABC):
    """The typed form of the `launcher` keys. Each `conf/launcher/*.yaml` has a subclass as `_target_`."""

    workers: int | None = None
    cohort_size: int | None = None
    segment_seconds: float = 5.0
    """A segment ends with the first epoch that passes this, which bounds what a lost worker costs."""
    hang_timeout: float = 300.0
    """A worker that makes no progress for this many seconds is ended."""

    def __post_init__(self) -> None:
        self._require("workers", "cohort_size", low=1, high=4096)
        self._require("segment_seconds", low=0)
        self._require("hang_timeout", low=0, above=True)

    @abstractmethod
    def start(self, folder: Path, accelerator: str, devices: int = 1) -> Launcher:
        """`folder` is the sweep's `outputs/NAME`; the rest are `trainer.accelerator` and the most
        `trainer.devices`."""
