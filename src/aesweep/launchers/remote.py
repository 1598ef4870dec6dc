"""What the launchers for clusters share."""

from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from aesweep.errors import ConfigError
from aesweep.jobs import Job
from aesweep.launchers import process
from aesweep.launchers.base import JobFailed, Launcher, LauncherSpec, WorkerLost, notice

INTERRUPTIONS = 3
"""Preemption is no fault of a job's, so the coordinator hears of it only when it strikes this often."""
FALSE_STARTS = 3
"""Workers that fail to start this many times in a row end the sweep."""
PATIENCE_SECONDS = 60
"""After this long without a worker, the user is told what the sweep waits for."""


@dataclass(frozen=True, kw_only=True)
class RemoteSpec(LauncherSpec):
    cpus: int = 1
    """For each of a worker's devices."""
    gpu_memory_gb: float = 16.0
    """Of one whole GPU. Cohorts are formed before any worker has started and could be asked."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("cpus", low=1, high=4096)
        self._require("gpu_memory_gb", low=0, above=True)

    def memory_of(self, gpus: float, accelerator: str, devices: int) -> int | None:
        """A worker's bytes of GPU memory, once it is clear that `gpus` serve the trainer."""
        if accelerator == "mps":
            raise ConfigError("trainer.accelerator=mps works with launcher=local only.")
        if not gpus and accelerator in ("gpu", "cuda"):
            raise ConfigError(f"trainer.accelerator={accelerator} needs launcher.gpus above 0.")
        if gpus and accelerator == "cpu":
            raise ConfigError("launcher.gpus would hold GPUs that trainer.accelerator=cpu leaves idle.")
        if gpus and devices > 1 and gpus < devices:
            raise ConfigError(f"trainer.devices={devices} needs as many launcher.gpus, not {gpus:g}.")
        return int(self.gpu_memory_gb * 2**30 * min(1, gpus)) if gpus else None


@dataclass(eq=False)
class Ticket:
    """A submitted job, which may be tried on several workers."""

    job: Job[Any]
    future: Future[Any] = field(default_factory=Future)
    interruptions: int = 0

    def may_retry(self, cause: str) -> bool:
        """Count an interruption. If it is one too many, the future fails."""
        self.interruptions += 1
        if self.interruptions >= INTERRUPTIONS:
            self.future.set_exception(WorkerLost(cause))
        return not self.future.done()


class RemoteLauncher(Launcher):
    def __init__(self, spec: RemoteSpec) -> None:
        self._here = process.Worker(spec.hang_timeout)
        self._shown = False

    def run_here[Result](self, job: Job[Result]) -> Result:
        return self._here.check(job)

    def deliver(self, ticket: Ticket, result: object, error: Exception | None, where: str) -> None:
        """Pass on a worker's reply. `where` names the worker and its log."""
        if error is None:
            ticket.future.set_result(result)
            return
        if isinstance(error, JobFailed | WorkerLost):
            error = type(error)(f"{where}\n{error}")
            if not self._shown:  # The rest are recorded with their trials.
                notice(f"The first failure on a worker. {error}")
            self._shown = True
        ticket.future.set_exception(error)

    def close(self) -> None:
        self._here.close()
