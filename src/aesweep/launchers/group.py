"""The processes behind one of a launcher's workers: one, or one a device when a segment asks for several."""

import contextlib
import tempfile
import threading
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

from aesweep.jobs import Job, Rank
from aesweep.launchers.base import WorkerLost
from aesweep.launchers.gpus import Gpus
from aesweep.launchers.process import Threads, Worker

CAUSE_SECONDS = 1.0
"""When a rank fails, the others fail for want of it. This long a wait lets the true cause arrive."""


class WorkerGroup:
    def __init__(self, hang_timeout: float, sees_gpus: bool = False) -> None:
        self._new = partial(Worker, hang_timeout, sees_gpus)
        self._workers = [self._new()]
        self._closed, self._lock = False, threading.Lock()

    def run[Result](self, job: Job[Result], gpu: int | None, threads: Threads) -> Result:
        if (ranks := job.ranks) == 1:
            return self._workers[0].run(job, gpu, threads)
        with self._lock:
            if self._closed:
                raise WorkerLost("The launcher has closed.")
            self._workers += [self._new() for _ in range(ranks - len(self._workers))]
        with tempfile.TemporaryDirectory(prefix="aesweep-") as folder, ThreadPoolExecutor(ranks) as pool:
            each, rendezvous = max(1, threads() // ranks), Path(folder) / "ranks"
            runs = [
                pool.submit(worker.run, job, gpu, lambda: each, Rank(number, rendezvous))
                for number, worker in enumerate(self._workers[:ranks])
            ]
            with contextlib.ExitStack() as on_error:
                on_error.callback(self._renew)
                first, _ = wait(runs, return_when=FIRST_EXCEPTION)
                done, _ = wait(runs, CAUSE_SECONDS)
                if errors := [error for run in (*first, *done) if (error := run.exception())]:
                    raise next((error for error in errors if isinstance(error, WorkerLost)), errors[0])
                on_error.pop_all()
            return runs[0].result()

    def check[Result](self, job: Job[Result]) -> Result:
        return self._workers[0].check(job)

    def gpus(self) -> list[int]:
        """Each one's memory. A process that has started CUDA cannot fork a trial, so it is not kept."""
        if found := self.run(Gpus(Path()), None, lambda: 1):
            self._renew()
        return found

    def _renew(self) -> None:
        """Ranks that lost a partner may be stuck in a collective call, so none is used again."""
        with self._lock:
            for worker in self._workers:
                worker.close()
            if not self._closed:
                self._workers = [self._new()]

    def close(self) -> None:
        self._closed = True
        self._renew()
