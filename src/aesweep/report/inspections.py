"""The finalists' inspections, kept in the sweep's folder, so a report is rebuilt without PyTorch or the
data."""

import contextlib
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from safetensors.numpy import load_file, save

from aesweep.config.typed import validate
from aesweep.data.dataset import Array
from aesweep.errors import AesweepError
from aesweep.evaluation.jobs import Inspect, Inspection
from aesweep.files import atomic
from aesweep.interpolation import revealed
from aesweep.jobs import Job
from aesweep.launchers.base import JobFailed, WorkerLost
from aesweep.spec import ModelSpec
from aesweep.store.bundle import Bundle
from aesweep.store.records import Trial
from aesweep.store.results import Results
from aesweep.tasks.jobs import Generate

Submit = Callable[[Job[Any]], Future[Any]]
FORMAT = 1
MOST_FINALISTS = 10


def _path(results: Results, trial: Trial, name: str = "look") -> Path:
    return results.folder.picture(trial.number).with_name(f"{name}-v{FORMAT}.safetensors")


def _store(path: Path, inspection: Inspection) -> None:
    with atomic(path) as partial:
        partial.write_bytes(save({name: array.copy() for name, array in inspection.items()}))


class Inspections:
    """Starts on those that are not stored yet. A complete trial's weights never change, so nor do these."""

    def __init__(self, results: Results, submit: Submit) -> None:
        self.folder, self.trials = results.folder, results.finalists[:MOST_FINALISTS]
        self.problem = ""
        """Why some are missing."""
        self._paths = {trial.number: _path(results, trial) for trial in self.trials}
        self._missing = [trial for trial in self.trials if not self._paths[trial.number].exists()]
        self._pending: Future[list[Inspection]] | None = None
        if self._missing:
            try:
                data = self.folder.dataset().folder
                configs = [self.folder.ledger.config(trial.number) for trial in self._missing]
                models = [
                    (
                        validate(ModelSpec, revealed(config, "model"), "model"),
                        self.folder.load(t, t.replicates[0]).weights,
                    )
                    for t, config in zip(self._missing, configs, strict=True)
                ]
                self._pending = submit(Inspect(data, models, configs[0]["evaluation"]["noise_factor"]))
            except AesweepError as error:
                self.problem = str(error)

    def wait(self) -> list[tuple[Trial, Inspection]]:
        if self._pending:
            try:
                for trial, inspection in zip(self._missing, self._pending.result(), strict=True):
                    _store(self._paths[trial.number], inspection)
            except (AesweepError, JobFailed, WorkerLost) as error:
                self.problem = str(error).rpartition("\n")[2]
        return [(t, load_file(path)) for t in self.trials if (path := self._paths[t.number]).exists()]


def generated(results: Results, bundle: Bundle, submit: Submit) -> Array | None:
    """The winner's new images, if it has a mixture to draw them from."""
    path = _path(results, results.finalists[0], "generated")
    if not path.exists() and bundle.domain.is_image and bundle.group("mixture"):
        with contextlib.suppress(JobFailed, WorkerLost):
            _store(path, {"pictures": submit(Generate(Path(), bundle)).result()})
    return load_file(path)["pictures"] if path.exists() else None
