"""The finalists' looks, kept in the sweep's folder, so a report is rebuilt without PyTorch or the data."""

import contextlib
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors.numpy import load_file, save

from aesweep.config.typed import trial_spec
from aesweep.data.dataset import Array
from aesweep.errors import AesweepError
from aesweep.files import atomic
from aesweep.inference.bundle import Bundle
from aesweep.launchers.base import JobFailed, WorkerLost
from aesweep.store.records import Trial
from aesweep.store.results import Results
from aesweep.training.jobs import Job, Place
from aesweep.training.look import Inspect, Look

Submit = Callable[[Job[Any]], Future[Any]]
FORMAT = 1
MOST_FINALISTS = 10


def _path(results: Results, trial: Trial, name: str = "look") -> Path:
    return results.folder.picture(trial.number).with_name(f"{name}-v{FORMAT}.safetensors")


def _store(path: Path, look: Look) -> None:
    with atomic(path) as partial:
        partial.write_bytes(save({name: array.copy() for name, array in look.items()}))


class Looks:
    """Starts on those that are not stored yet. A complete trial's weights never change, nor does its look."""

    def __init__(self, results: Results, submit: Submit) -> None:
        self.folder, self.trials = results.folder, results.finalists[:MOST_FINALISTS]
        self.problem = ""
        """Why some are missing."""
        self._paths = {trial.number: _path(results, trial) for trial in self.trials}
        self._missing = [trial for trial in self.trials if not self._paths[trial.number].exists()]
        self._pending: Future[list[Look]] | None = None
        if self._missing:
            try:
                data = self.folder.dataset().folder
                models = [
                    (
                        trial_spec(self.folder.ledger.config(t.number)),
                        self.folder.load(t, t.members[0]).weights,
                    )
                    for t in self._missing
                ]
                self._pending = submit(Inspect(data, models))
            except AesweepError as error:
                self.problem = str(error)

    def wait(self) -> list[tuple[Trial, Look]]:
        if self._pending:
            try:
                for trial, look in zip(self._missing, self._pending.result(), strict=True):
                    _store(self._paths[trial.number], look)
            except (AesweepError, JobFailed, WorkerLost) as error:
                self.problem = str(error).rpartition("\n")[2]
        return [(t, load_file(path)) for t in self.trials if (path := self._paths[t.number]).exists()]


@dataclass(frozen=True)
class Generate(Job[Array]):
    """Pictures of what `aesweep sample --mixture` gives."""

    bundle: Bundle

    def run(self, place: Place) -> Array:
        import torch

        from aesweep.inference.engine import Engine
        from aesweep.training.inspection import FEATURE_ROWS, STEPS, pictures

        pieces = Engine(self.bundle).sample_rows(FEATURE_ROWS * STEPS, seed=0, mixture=True)
        rows = torch.cat([torch.tensor(piece) for piece in pieces])
        return pictures(rows.unflatten(0, (-1, STEPS)), self.bundle.domain)


def generated(results: Results, bundle: Bundle, submit: Submit) -> Array | None:
    """The winner's new images, if it has a mixture to draw them from."""
    path = _path(results, results.finalists[0], "generated")
    if not path.exists() and bundle.domain.is_image and bundle.group("mixture"):
        with contextlib.suppress(JobFailed, WorkerLost):
            _store(path, {"pictures": submit(Generate(Path(), bundle)).result()})
    return load_file(path)["pictures"] if path.exists() else None
