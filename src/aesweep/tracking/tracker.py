"""The thread that keeps MLflow and the Optuna study up with the ledger."""

import contextlib
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable
from typing import Protocol

from mlflow.exceptions import MlflowException, RestException
from sqlalchemy.exc import OperationalError

from aesweep.store.folder import SweepFolder
from aesweep.store.records import Trial
from aesweep.tracking.addresses import check_address, without_credentials
from aesweep.tracking.mlflow_runs import MlflowRuns
from aesweep.tracking.mlflow_store import tracking_uri
from aesweep.tracking.optuna_study import StoredStudy

PASS_SECONDS = 2.0
"""Changes to one trial within this time reach MLflow as one batch."""
YOUNG_SECONDS = 5.0
"""A running trial is first copied at this age, so that a short one is written only once."""
RETRY_SECONDS = 10.0


class Mirror(Protocol):
    def sync(self, trial: Trial) -> None:
        """Bring the copy of this trial up to date, whatever state it is in."""

    def flush(self) -> None: ...

    def close(self) -> None: ...


def is_outage(error: BaseException | None) -> bool:
    """Whether trying again can help: the store was out of reach, busy or failing, and did not say no."""
    if isinstance(error, RestException) or (isinstance(error, MlflowException) and not error.__context__):
        return error.get_http_status_code() in (408, 429) or error.get_http_status_code() >= 500
    passing = isinstance(error, OSError | OperationalError | sqlite3.OperationalError)
    return passing or (error is not None and is_outage(error.__cause__ or error.__context__))


class _Link[M: Mirror]:
    """One mirror. Any failure drops it; connecting again compares every trial. A refusal is final."""

    def __init__(
        self, label: str, url: str, connect: Callable[[], M], folder: SweepFolder, say: Callable[[str], None]
    ) -> None:
        self.label, self.url, self.connect, self.folder, self.say = label, url, connect, folder, say
        self.mirror: M | None = None
        self.retry_at = 0.0
        self.warned = self.refused = False

    def use(self, action: Callable[[M], object]) -> None:
        if self.refused:
            return
        try:
            if self.mirror is None:
                self.mirror = self.connect()
                for trial in self.folder.ledger.trials():
                    self.mirror.sync(trial)
            action(self.mirror)
            self.mirror.flush()
            self.warned = False
        except Exception as error:  # Whatever a store does, the sweep goes on.
            reason = without_credentials(str(error), self.url).strip().partition("\n")[0][:300]
            self.refused = not is_outage(error)
            if self.refused:
                self.say(
                    f"{self.label} refuses this sweep ({reason}). No result is lost: once that is put right, "
                    "run the same command again."
                )
            elif not self.warned:
                self.say(f"{self.label} is behind ({reason}). No result is lost: it will catch up.")
            if self.refused and self.mirror:
                with contextlib.suppress(Exception):  # So that no run stays open, if it allows that much.
                    self.mirror.close()
                    self.mirror.flush()
            self.mirror, self.retry_at, self.warned = None, time.monotonic() + RETRY_SECONDS, not self.refused


class Tracker:
    def __init__(self, folder: SweepFolder, storage: str | None, say: Callable[[str], None]) -> None:
        server = folder.storage.tracking_uri
        if storage:
            check_address(storage, "sweep.storage")
        # Creating the database takes seconds, best spent while the workers start. Outages are told later.
        with contextlib.suppress(OSError, OperationalError, sqlite3.OperationalError):
            tracking_uri(folder.storage)
        self._folder, self._say = folder, say
        self._runs = _Link("MLflow", server, lambda: MlflowRuns(folder), folder, say)
        self._links = (
            self._runs,
            _Link("The Optuna study", storage or "", lambda: StoredStudy(folder, storage), folder, say),
        )
        self._changed: set[int] = set()
        self._lock, self._stop = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def notify(self, numbers: Iterable[int]) -> None:
        with self._lock:
            self._changed.update(numbers)

    def _follow(self) -> None:
        while not self._stop.wait(PASS_SECONDS):
            self._pass(last=False)
        self._pass(last=True)

    def _pass(self, last: bool) -> None:
        with self._lock:
            numbers, self._changed = sorted(self._changed), set()

        def sync(mirror: Mirror) -> None:
            for trial in map(self._folder.ledger.trial, numbers):
                if last or trial.state != "RUNNING" or time.time() - trial.started > YOUNG_SECONDS:
                    mirror.sync(trial)
                else:
                    self.notify([trial.number])

        for link in self._links:
            if link.mirror or last or time.monotonic() > link.retry_at:
                link.use(sync)

    def drain(self) -> None:
        """Copy what is left, and stop following."""
        self._stop.set()
        if self._thread.is_alive():
            self._thread.join()

    def say(self, text: str) -> None:
        self._say(text)

    def with_runs(self, action: Callable[[MlflowRuns], object]) -> None:
        """Log something more, unless MLflow is out of reach."""
        if self._runs.mirror:
            self._runs.use(action)

    def close(self) -> None:
        self.drain()
        for link in self._links:
            if link.mirror:
                link.use(lambda mirror: mirror.close())
            if link.warned:
                self._say(f"{link.label} is still behind. Run the same command again to bring it up to date.")
