"""The SQLite file in which every change to a sweep is committed. Optuna and MLflow hold copies of it."""

import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from aesweep.config.compose import Config
from aesweep.errors import AesweepError
from aesweep.files import atomic
from aesweep.metrics import Scores
from aesweep.store.migrations import LEDGER_METRICS
from aesweep.store.records import Sweep, Trial, mean_scores

FORMAT = 1
_SCHEMA = f"""
PRAGMA user_version = {FORMAT};
CREATE TABLE sweep (record TEXT NOT NULL);
CREATE TABLE trials (number INTEGER PRIMARY KEY, record TEXT NOT NULL);
CREATE TABLE configs (number INTEGER PRIMARY KEY, config TEXT NOT NULL);
CREATE TABLE curves (
    number INTEGER, seed INTEGER, epoch INTEGER, scores TEXT, PRIMARY KEY (number, seed, epoch)
);
CREATE TABLE runs (number INTEGER PRIMARY KEY, run_id TEXT NOT NULL);
"""
_SWEEP, _TRIAL = TypeAdapter(Sweep), TypeAdapter(Trial)
SUMMARY = -1
"""The number under which the summary run's id is kept."""
EXPERIMENT = -2
"""And the address of the experiment's page in MLflow."""


class Ledger:
    """Safe to share between threads, and to read from another process while a sweep writes."""

    def __init__(self, path: Path) -> None:
        self._lock, self._path = threading.RLock(), path
        with self._reading():
            self._db = sqlite3.connect(path, timeout=60, check_same_thread=False)
            self._read("SELECT 1 FROM sweep")
        if (version := self._read("PRAGMA user_version")[0][0]) != FORMAT:
            raise AesweepError(
                f"{path} has format {version}; this aesweep reads format {FORMAT}. Upgrade it."
            )

    @classmethod
    def create(cls, path: Path, sweep: Sweep) -> Ledger:
        with atomic(path) as partial:
            db = sqlite3.connect(partial)
            db.executescript(_SCHEMA)
            with db:
                db.execute("INSERT INTO sweep VALUES (?)", [_SWEEP.dump_json(sweep).decode()])
            db.close()
        return cls(path)

    def close(self) -> None:
        with self._lock:
            self._db.close()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, ValidationError, IndexError) as error:
            reason = str(error).partition("\n")[0]
            raise AesweepError(f"Cannot read {self._path}: {reason}. Restore it from a copy.") from None

    def _read(self, query: str, *parameters: object) -> list[Any]:
        with self._lock, self._reading():
            return self._db.execute(query, parameters).fetchall()

    def commit(
        self,
        sweep: Sweep,
        trials: Iterable[Trial] = (),
        configs: Mapping[int, Config] | None = None,
        curves: Mapping[tuple[int, int], Sequence[Scores]] | None = None,
    ) -> None:
        """Store all of these or none. `curves` holds new epochs by trial number and seed."""
        with self._lock, self._db as db:
            sweep.revision += 1
            db.execute("UPDATE sweep SET record = ?", [_SWEEP.dump_json(sweep).decode()])
            for trial in trials:
                trial.revision += 1
                db.execute(
                    "REPLACE INTO trials VALUES (?, ?)",
                    [trial.number, _TRIAL.dump_json(trial, by_alias=True).decode()],
                )
            for number, config in (configs or {}).items():
                db.execute("REPLACE INTO configs VALUES (?, ?)", [number, json.dumps(config)])
            for (number, seed), curve in (curves or {}).items():
                rows = [(number, seed, scores["epoch"], json.dumps(scores)) for scores in curve]
                db.executemany("REPLACE INTO curves VALUES (?, ?, ?, ?)", rows)

    def sweep(self) -> Sweep:
        with self._reading():
            sweep = _SWEEP.validate_json(self._read("SELECT record FROM sweep")[0][0])
        sweep.goal = replace(sweep.goal, metrics=sweep.goal.metrics or LEDGER_METRICS)
        return sweep

    def trials(self) -> list[Trial]:
        """All of them, so that a trial's number is its index."""
        with self._reading():
            return [
                _TRIAL.validate_json(row)
                for (row,) in self._read("SELECT record FROM trials ORDER BY number")
            ]

    def trial(self, number: int) -> Trial:
        return _TRIAL.validate_json(self._read("SELECT record FROM trials WHERE number = ?", number)[0][0])

    def config(self, number: int) -> Config:
        return dict(json.loads(self._read("SELECT config FROM configs WHERE number = ?", number)[0][0]))

    def curve(self, trial: Trial, after: int = 0) -> list[Scores]:
        """The mean scores over the search's seeds, for each epoch that none of them has yet to train."""
        replicates = trial.searched
        waiting = [
            replicate.epoch for replicate in replicates if not replicate.finished and trial.state == "RUNNING"
        ]
        last, seeds = (
            min(waiting, default=max(m.epoch for m in replicates)),
            {replicate.seed for replicate in replicates},
        )
        query = "SELECT epoch, seed, scores FROM curves WHERE number = ? AND epoch > ? AND epoch <= ?"
        by_epoch: dict[int, list[Scores]] = {}
        for epoch, seed, scores in self._read(query, trial.number, after, last):
            if seed in seeds:
                by_epoch.setdefault(epoch, []).append(json.loads(scores))
        return [mean_scores(by_epoch[epoch]) for epoch in sorted(by_epoch)]

    def run_ids(self) -> dict[int, str]:
        return dict(self._read("SELECT number, run_id FROM runs"))

    def add_run_ids(self, run_ids: Mapping[int, str]) -> None:
        with self._lock, self._db as db:
            db.executemany("REPLACE INTO runs VALUES (?, ?)", run_ids.items())
