"""The coordinator's side: posting jobs, collecting replies and keeping enough workers in SLURM's queue."""

import itertools
import os
import queue
import re
import shutil
import threading
import time
import uuid
from concurrent.futures import Future
from pathlib import Path

from aesweep.errors import AesweepError
from aesweep.jobs import Job
from aesweep.launchers.base import notice
from aesweep.launchers.remote import FALSE_STARTS, PATIENCE_SECONDS, RemoteLauncher, Ticket
from aesweep.launchers.slurm.jobs import Jobs, Queued, SlurmError
from aesweep.launchers.slurm.mailbox import Mailbox
from aesweep.launchers.slurm.spec import WORKER_GB, Slurm
from aesweep.launchers.slurm.worker import INTERRUPTED

DEFAULT_WORKERS = 8
LARGEST_ARRAY = 1000
"""SLURM's default MaxArraySize allows no more."""
TICK_SECONDS, GATHER_SECONDS, OUTAGE_SECONDS = 0.05, 1.0, 900
_CREDENTIALS = re.compile(r"MLFLOW_|DATABRICKS_|PG(PASS|USER|SSL)|AESWEEP_ARGUMENTS$")
_URL_WITH_PASSWORD = re.compile(r"(postgres|mysql|mssql)[\w+]*://")


class SlurmLauncher(RemoteLauncher):
    """One thread owns the mailbox and the queue. Workers are submitted only while jobs wait for them."""

    def __init__(self, spec: Slurm, folder: Path, accelerator: str, devices: int = 1) -> None:
        super().__init__(spec)
        self._spec, self._devices = spec, devices
        self._gpus = devices * (accelerator in ("gpu", "cuda")) if spec.gpus is None else spec.gpus
        self.gpu_memory = spec.memory_of(self._gpus, accelerator, devices)
        if gigabytes := spec.worker_memory_gb(self._gpus):
            self.memory = self.host_memory = int(
                max(gigabytes / 2, gigabytes - WORKER_GB * devices) / devices * 2**30
            )
        self.workers = spec.workers or DEFAULT_WORKERS
        self._jobs = Jobs(folder, "worker")
        # A killed coordinator's workers may have other settings or code, so they are replaced, not adopted.
        self._end_workers()
        self._root = folder.parents[1]
        self._mailbox = Mailbox(self._jobs.folder / f"mail-{uuid.uuid4().hex[:8]}")
        self._mailbox.create()
        self._new: queue.SimpleQueue[Ticket] = queue.SimpleQueue()
        self._tickets: dict[str, Ticket] = {}
        self._keys = (f"{number:09}" for number in itertools.count())
        self._submitted: set[str] = set()
        self._false_starts, self._accepted, self._told = 0, False, ""
        self._answered = self._served = time.monotonic()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def submit[Result](self, job: Job[Result]) -> Future[Result]:
        self._new.put(ticket := Ticket(job))
        return ticket.future

    def _watch(self) -> None:
        try:
            self._serve()
        except Exception as error:
            for ticket in self._tickets.values():
                ticket.future.set_exception(error)
            while not self._stop.wait(TICK_SECONDS):
                while not self._new.empty():
                    self._new.get().future.set_exception(error)

    def _serve(self) -> None:
        due = 0.0
        while not self._stop.wait(TICK_SECONDS):
            while not self._new.empty():
                if not self._accepted:  # The first jobs come in a burst, which should make one array.
                    due = time.monotonic() + GATHER_SECONDS
                self._post(self._new.get())
            self._collect()
            if self._tickets and time.monotonic() > due:
                self._poll()
                due = time.monotonic() + self._spec.poll_seconds

    def _post(self, ticket: Ticket) -> None:
        """Each attempt has its own key, so a late reply from a worker given up for lost is ignored."""
        key = next(self._keys)
        self._tickets[key] = ticket
        self._mailbox.post(key, ticket.job)

    def _collect(self) -> None:
        for key, worker, reply in self._mailbox.replies():
            if reply == INTERRUPTED:
                self._interrupted(key, worker)
            elif ticket := self._tickets.pop(key, None):
                self.deliver(ticket, reply[0], reply[1], self._where(worker))

    def _where(self, worker: str) -> str:
        return f"In SLURM job {worker}, whose log is {self._jobs.log(worker)}:"

    def _interrupted(self, key: str, worker: str) -> None:
        cause = "SLURM ended every job that ran this. Raise launcher.minutes or launcher.memory_gb."
        if (ticket := self._tickets.pop(key, None)) and ticket.may_retry(f"{self._where(worker)}\n{cause}"):
            self._post(ticket)

    def _poll(self) -> None:
        try:
            claims = self._mailbox.claims()  # First, so that each of their workers had started by the query.
            queued = self._jobs.queued()
            self._collect()
            running = {worker for worker, each in queued.items() if each.holds_node}
            for key, worker in claims:
                if worker not in running:
                    self._mailbox.release(key, worker)
                    self._interrupted(key, worker)
            self._check_starts(queued, running)
            if running:
                self._answered = time.monotonic()
            self._top_up(queued)
            self._answered = time.monotonic()
        except SlurmError as error:
            # Once SLURM has accepted these settings, a refusal is a quota or an outage, and will pass.
            if not self._accepted or time.monotonic() - self._answered > OUTAGE_SECONDS:
                raise
            self._tell(f"{error} Trying again.")

    def _check_starts(self, queued: dict[str, Queued], running: set[str]) -> None:
        greeted = self._mailbox.greeted()
        gone, self._submitted = self._submitted - queued.keys(), self._submitted & queued.keys()
        if greeted & (running | gone):
            self._false_starts, self._served = 0, time.monotonic()
        elif gone:
            self._false_starts += 1
            if self._false_starts >= FALSE_STARTS:
                raise self._cannot_start(min(gone))
        if queued and not running and time.monotonic() - self._served > PATIENCE_SECONDS:
            self._tell(f"Waiting for SLURM to start a worker ({next(iter(queued.values())).reason}).")

    def _cannot_start(self, worker: str) -> AesweepError:
        log = self._jobs.log(worker)
        if not log.exists():
            return AesweepError(
                f"SLURM job {worker} ended without writing {log}. Was it cancelled, or is this folder not "
                "shared with the compute nodes?"
            )
        tail = "\n".join(log.read_text(errors="replace").splitlines()[-20:])
        return AesweepError(f"SLURM's workers end before they are ready. {self._where(worker)}\n{tail}")

    def _top_up(self, queued: dict[str, Queued]) -> None:
        count = min(self.workers, len(self._tickets)) - len(queued)
        if count <= 0 or self._stop.is_set():
            return
        spec = self._spec
        # Workers talk to no tracking server or database, and SLURM stores a job's environment.
        environment = {
            key: value
            for key, value in os.environ.items()
            if not (_CREDENTIALS.match(key) or _URL_WITH_PASSWORD.match(value))
        }
        threads = spec.cpus * self._devices
        self._submitted.update(
            self._jobs.submit(
                "aesweep.launchers.slurm.worker:serve",
                [
                    str(self._root),
                    str(self._mailbox.folder),
                    self._gpus,
                    threads,
                    spec.hang_timeout,
                    spec.idle_seconds,
                ],
                min(count, LARGEST_ARRAY),
                spec.worker_options(self._gpus, self._devices),
                environment,
            )
        )
        self._accepted = True

    def _tell(self, text: str) -> None:
        if text != self._told:
            notice(text)
        self._told = text

    def _end_workers(self) -> None:
        self._jobs.cancel()
        for mail in self._jobs.folder.glob("mail-*"):
            shutil.rmtree(mail, ignore_errors=True)

    def close(self) -> None:
        self._stop.set()
        self._thread.join()
        super().close()
        try:
            self._end_workers()
        except SlurmError as error:
            notice(f"{error} The workers will leave by themselves once idle.")
