"""Worker processes on this machine: one a core, or one a GPU."""

import contextlib
import queue
import threading
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib

from aesweep.errors import AesweepError, ConfigError
from aesweep.launchers import process
from aesweep.launchers.base import JobFailed, Launcher, LauncherSpec, WorkerLost
from aesweep.training.jobs import Gpus, Job, Result


@dataclass(frozen=True, kw_only=True)
class Local(LauncherSpec):
    def warm_up(self) -> None:
        process.warm_up()

    def start(self, folder: Path, accelerator: str) -> Launcher:
        return LocalLauncher(self, folder, accelerator)


class LocalLauncher(Launcher):
    """A thread tends each worker process, and replaces it when it dies."""

    def __init__(self, spec: Local, folder: Path, accelerator: str) -> None:
        self._jobs: queue.SimpleQueue[tuple[Job[Any], Future[Any]] | None] = queue.SimpleQueue()
        self._workers = [process.Worker(spec.hang_timeout)]
        self._threads: list[threading.Thread] = []
        self._cores = joblib.cpu_count()  # Respects affinity and container quotas.
        try:
            gpus = [] if accelerator in ("cpu", "mps") else self.run_here(Gpus(folder))
            if accelerator in ("gpu", "cuda") and not gpus:
                raise ConfigError(f"trainer.accelerator={accelerator}, but PyTorch sees no CUDA device.")
        except BaseException:
            self.close()
            raise
        self.workers = spec.workers or (1 if accelerator == "mps" else len(gpus) or self._cores)
        self.gpu_memory = min(gpus) // -(-self.workers // len(gpus)) if gpus else None
        self._workers += [process.Worker(spec.hang_timeout) for _ in range(self.workers - 1)]
        for number, worker in enumerate(self._workers):
            gpu = number % len(gpus) if gpus else None
            self._threads.append(threading.Thread(target=self._tend, args=(worker, gpu), daemon=True))
            self._threads[-1].start()

    def _tend(self, worker: process.Worker, gpu: int | None) -> None:
        while item := self._jobs.get():
            job, future = item
            # A job that will have the machine to itself, such as a single run, takes the idle cores too.
            threads = max(1, self._cores // min(self.workers, job.peers or self.workers))
            try:
                future.set_result(worker.run(job, gpu, threads))
            except Exception as error:
                future.set_exception(error)

    def submit(self, job: Job[Result]) -> Future[Result]:
        future: Future[Result] = Future()
        self._jobs.put((job, future))
        return future

    def run_here(self, job: Job[Result]) -> Result:
        try:
            with contextlib.suppress(WorkerLost):  # Once may be no fault of the job's.
                return self._workers[0].run(job, None, 1)
            return self._workers[0].run(job, None, 1)
        except (WorkerLost, JobFailed) as error:
            raise AesweepError(f"Cannot build the model. {error}") from None

    def close(self) -> None:
        for worker in self._workers:
            self._jobs.put(None)
            worker.close()
        for thread in self._threads:
            thread.join()
