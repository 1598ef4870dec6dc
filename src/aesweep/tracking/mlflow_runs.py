"""A flat MLflow run for each trial.

Each run's tags say how much of the ledger it holds, so bringing it up to date is the same work after a
segment, an outage or a crash.
"""

import platform
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import version

import yaml
from mlflow import MlflowClient
from mlflow.entities import Param, Run, RunInfo

from aesweep.parts import flatten
from aesweep.spec import is_number
from aesweep.store.folder import SweepFolder
from aesweep.store.ledger import EXPERIMENT
from aesweep.store.records import Trial
from aesweep.store.results import Results
from aesweep.tracking.mlflow_store import SWEEP_TAG, open_experiment, page_of, runs_of, tracking_uri
from aesweep.tracking.mlflow_values import LONGEST_NAME, as_metrics, as_params, as_tags, searched_metric
from aesweep.tracking.mlflow_writers import EmbeddedWriter, Writer

STATUS = {"RUNNING": "RUNNING", "COMPLETE": "FINISHED", "PRUNED": "FINISHED", "FAIL": "FAILED"}
STANDINGS = ("front", "finalist", "winner", "rank")
UNRANKED = "none"
"""The rank of a run that is a finalist no more."""
LIBRARIES = ("aesweep", "torch", "pytorch-lightning", "hydra-core", "optuna", "mlflow-skinny")
Dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


@dataclass(slots=True)
class _Copy:
    """How far a run has got."""

    run: RunInfo
    status: str = "RUNNING"
    revision: int = 0
    epochs: int = 0
    standings: dict[str, str] = field(default_factory=dict)
    deleted: bool = False

    @property
    def id(self) -> str:
        return str(self.run.run_id)

    @classmethod
    def of(cls, run: Run) -> _Copy:
        tags = run.data.tags
        return cls(
            run.info,
            run.info.status,
            int(tags.get("aesweep.revision", 0)),
            int(tags.get("aesweep.epochs", 0)),
            {name: tags[name] for name in STANDINGS if name in tags},
            run.info.lifecycle_stage != "active",
        )


class MlflowRuns:
    def __init__(self, folder: SweepFolder) -> None:
        self.folder, self.ledger, self.sweep = folder, folder.ledger, folder.ledger.sweep()
        self.client = MlflowClient(tracking_uri(folder.storage))
        experiment = open_experiment(self.client, self.sweep, folder.storage)
        self.experiment = str(experiment.experiment_id)
        self.writer = (Writer if folder.storage.tracking_uri else EmbeddedWriter)(self.client, experiment)
        self.copies = {
            int(run.data.tags["trial"]): _Copy.of(run) for run in runs_of(self.client, experiment, self.sweep)
        }
        self.ledger.add_run_ids({EXPERIMENT: page_of(experiment, folder.storage)})
        self.ledger.add_run_ids({number: copy.id for number, copy in self.copies.items()})
        self.new_ids: dict[int, str] = {}
        versions = [f"python {platform.python_version()}", *(f"{name} {version(name)}" for name in LIBRARIES)]
        self.common_tags = {
            SWEEP_TAG: self.sweep.id,
            "data.fingerprint": self.sweep.fingerprint,
            "versions": ", ".join(versions),
        }

    def run_of(self, number: int, name: str, started: float) -> _Copy:
        if number not in self.copies:
            tags = as_tags(self.common_tags | {"trial": number})
            run = self.writer.create(name[:LONGEST_NAME], int(started * 1000), tags)
            self.copies[number], self.new_ids[number] = _Copy(run), run.run_id
        return self.copies[number]

    def sync(self, trial: Trial) -> None:
        copy = self.run_of(trial.number, f"#{trial.number} {trial.settings}", trial.started)
        if copy.deleted:
            return
        status, stamp = STATUS[trial.state], int((trial.ended or time.time()) * 1000)
        if copy.revision != trial.revision or copy.status != status:
            params: list[Param] = []
            if not copy.revision:
                config = self.ledger.config(trial.number)
                self.log_config(copy.run, config)
                params = as_params(flatten(config) | trial.point)
            if trial.state != "RUNNING":
                self.log_ending(copy.run, trial)
            curve = self.ledger.curve(trial, after=copy.epochs)
            epochs = int(curve[-1]["epoch"]) if curve else copy.epochs
            # The time stamp is fixed, because MLflow ignores an exact repeat of a point.
            metrics = [
                m for row in curve for m in as_metrics(row, int(trial.started * 1000), int(row["epoch"]))
            ]
            metrics += as_metrics(trial.test_scores, stamp, epochs)
            # MLflow sorts parameters as text, so searched numbers are metrics too.
            searched = {searched_metric(key): value for key, value in trial.point.items() if is_number(value)}
            searched = {key: value for key, value in searched.items() if key not in trial.scores}
            metrics += as_metrics(searched, int(trial.started * 1000), 0)
            tags = {"state": "APART" if trial.apart else trial.state, "family": trial.family}
            tags |= {"aesweep.revision": str(trial.revision)} | (
                {"apart": trial.apart} if trial.apart else {}
            )
            tags |= {"aesweep.epochs": str(epochs)} | ({"cause": trial.short_cause} if trial.cause else {})
            self.writer.log(copy.run, as_tags(tags), metrics, params)
            # The table shows a curve's last point, and must show the saved model, which may be another.
            if trial.state == "COMPLETE" and curve and trial.scores != curve[-1]:
                self.writer.show(copy.run, as_metrics(trial.scores, stamp, epochs))
            copy.revision, copy.epochs = trial.revision, epochs
        if copy.status != status:
            self.set_status(copy, status, stamp)

    def log_config(self, run: RunInfo, config: Mapping[str, object]) -> None:
        # Without the null name, each rerun would be named "config" after its file, and clash with the last.
        text = yaml.dump({"name": None, **config}, Dumper=Dumper, sort_keys=False, allow_unicode=True)
        self.writer.attach_text(run, "config.yaml", text)

    def log_ending(self, run: RunInfo, trial: Trial) -> None:
        if trial.cause:
            self.writer.attach_text(run, "failure.txt", trial.cause)
        elif (picture := self.folder.picture(trial.number)).exists():
            self.writer.attach(run, picture)
        files = self.folder.files(trial, trial.replicates[0].seed)
        for path in (*files.glob("output.log"), *files.glob("artifacts/*")):
            self.writer.attach(run, path)

    def set_status(self, copy: _Copy, status: str, stamp: int) -> None:
        self.writer.set_status(copy.run, status, stamp)
        copy.status = status

    def flush(self) -> None:
        self.writer.flush()
        if self.new_ids:
            self.ledger.add_run_ids(self.new_ids)
            self.new_ids = {}

    def tag_standings(self, results: Results) -> None:
        """Mark the front, the finalists and the winner, and unmark those that were."""
        front = {trial.number for trial in results.front}
        places = {trial.number: place for place, trial in enumerate(results.finalists, 1)}
        for number, copy in self.copies.items():
            marks = {
                "front": number in front,
                "finalist": number in places,
                "winner": places.get(number) == 1,
            }
            standings = {
                name: str(holds).lower() for name, holds in marks.items() if holds or name in copy.standings
            }
            if number in places or "rank" in copy.standings:
                standings["rank"] = (
                    f"{places[number]:{len(str(len(places)))}}" if number in places else UNRANKED
                )
            if standings != copy.standings and not copy.deleted:
                self.writer.log(copy.run, as_tags(standings))
                copy.standings = standings

    def close(self) -> None:
        """Runs that are still open were interrupted. Resuming opens them again."""
        for copy in self.copies.values():
            if copy.status == "RUNNING" and not copy.deleted:
                self.writer.log(copy.run, as_tags({"state": "INTERRUPTED"}))
                self.set_status(copy, "KILLED", int(time.time() * 1000))
