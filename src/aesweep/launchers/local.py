"""Worker processes on this machine: one a core, or one a GPU."""

import contextlib
import math
import queue
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib

from aesweep.errors import ConfigError
from aesweep.jobs import Job
from aesweep.launchers.base import JobFailed, Launcher, LauncherSpec, WorkerLost, notice
from aesweep.launchers.group import WorkerGroup
from aesweep.launchers.memory import COORDINATOR_BYTES, WORKER_BYTES, memory_limit, process_limit

PAUSE_SECONDS = 0.5
"""A worker that has had no job for this long lends its cores to the others."""


@dataclass(frozen=True, kw_only=True)
class Local(LauncherSpec):
    def start(self, folder: Path, accelerator: str, devices: int = 1) -> Launcher:
        return LocalLauncher(self, folder, accelerator, devices)


def _find_gpus(spec: Local, required: bool) -> list[int]:
    """Each one's memory. A process of its own looks, so that a broken driver harms no worker."""
    try:
        with contextlib.closing(WorkerGroup(spec.hang_timeout, sees_gpus=True)) as probe:
            gpus, reason = probe.gpus(), "PyTorch sees no CUDA device"
    except (JobFailed, WorkerLost) as error:
        gpus, reason = [], f"CUDA does not start ({str(error).splitlines()[-1]})"
        if not required:
            notice(f"Training on the CPU, because {reason}.")
    if required and not gpus:
        raise ConfigError(f"trainer.accelerator asks for a GPU, but {reason}.")
    return gpus


class LocalLauncher(Launcher):
    """A thread tends each worker's process, and replaces it when it dies."""

    def __init__(self, spec: Local, folder: Path, accelerator: str, devices: int = 1) -> None:
        self._jobs: queue.SimpleQueue[tuple[Job[Any], Future[Any]] | None] = queue.SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._cores = joblib.cpu_count()  # Respects affinity and container quotas.
        gpus = [] if accelerator in ("cpu", "mps") else _find_gpus(spec, required=accelerator != "auto")
        if 0 < len(gpus) < devices:
            raise ConfigError(f"trainer.devices={devices}, but PyTorch sees only {len(gpus)}.")
        seats, memory = max(1, (len(gpus) or self._cores) // devices), memory_limit() - COORDINATOR_BYTES
        room = max(1, memory // (2 * WORKER_BYTES * devices))
        self.workers = spec.workers or (1 if accelerator == "mps" else min(seats, room))
        self.gpu_memory = min(gpus) // -(-self.workers // seats) if gpus else None
        self.host_memory = max(WORKER_BYTES, memory // (self.workers * devices) - WORKER_BYTES)
        self.memory = min(max(WORKER_BYTES, memory - WORKER_BYTES), process_limit()) // devices
        self._workers = [WorkerGroup(spec.hang_timeout, sees_gpus=bool(gpus)) for _ in range(self.workers)]
        self._busy_until = dict.fromkeys(self._workers, 0.0)
        for number, worker in enumerate(self._workers):
            gpu = number % seats * devices if gpus else None
            self._threads.append(threading.Thread(target=self._tend, args=(worker, gpu), daemon=True))
            self._threads[-1].start()

    def _tend(self, worker: WorkerGroup, gpu: int | None) -> None:
        while item := self._jobs.get():
            job, future = item
            self._busy_until[worker] = math.inf
            try:
                future.set_result(worker.run(job, gpu, self._own_cores if job.forks else self._cores_each))
            except Exception as error:
                future.set_exception(error)
            self._busy_until[worker] = time.monotonic() + PAUSE_SECONDS

    def _own_cores(self) -> int:
        return max(1, self._cores // self.workers)

    def _cores_each(self) -> int:
        now = time.monotonic()
        return max(1, self._cores // sum(until > now for until in self._busy_until.values()))

    def submit[Result](self, job: Job[Result]) -> Future[Result]:
        future: Future[Result] = Future()
        self._jobs.put((job, future))
        return future

    def run_here[Result](self, job: Job[Result]) -> Result:
        return self._workers[0].check(job)

    def close(self) -> None:
        for worker in self._workers:
            self._jobs.put(None)
            worker.close()
        for thread in self._threads:
            thread.join()
