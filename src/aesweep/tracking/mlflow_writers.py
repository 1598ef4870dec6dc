"""Two ways to write runs: through MLflow's client, or many at once into the embedded database."""

import uuid
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import MlflowClient
from mlflow.entities import Experiment, Metric, Param, RunInfo, RunTag
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from aesweep.tracking.mlflow_internals import Rows

BATCH_METRICS = 800
HELD_ROWS = 50_000


class Writer:
    """Works with any store. What is written is there by the next `flush` at the latest."""

    def __init__(self, client: MlflowClient, experiment: Experiment) -> None:
        self.client, self.experiment = client, experiment

    def create(self, name: str, stamp: int, tags: Sequence[RunTag]) -> RunInfo:
        by_key = {tag.key: tag.value for tag in tags}
        return self.client.create_run(self.experiment.experiment_id, stamp, by_key, name).info

    def log(
        self,
        run: RunInfo,
        tags: Sequence[RunTag],
        metrics: Sequence[Metric] = (),
        params: Sequence[Param] = (),
    ) -> None:
        """The tags never arrive before the metrics, which come in the order of their steps."""
        if len(metrics) > BATCH_METRICS:  # MLflow would split it, and send the tags with the first part.
            self.client.log_batch(run.run_id, metrics)
            metrics = ()
        self.client.log_batch(run.run_id, metrics, params, tags)

    def show(self, run: RunInfo, metrics: Sequence[Metric]) -> None:
        """Make these the values in the runs' table. Through the client, that takes a second last point."""
        self.client.log_batch(run.run_id, metrics)

    def set_status(self, run: RunInfo, status: str, stamp: int) -> None:
        if status == "RUNNING":
            self.client.update_run(run.run_id, status)
        else:
            self.client.set_terminated(run.run_id, status, stamp)

    def attach(self, run: RunInfo, path: Path) -> None:
        """A file, or a folder."""
        self.client.log_artifact(run.run_id, str(path))

    def attach_text(self, run: RunInfo, name: str, text: str) -> None:
        with TemporaryDirectory() as folder:
            Path(folder, name).write_text(text, "utf-8")
            self.attach(run, Path(folder, name))

    def flush(self) -> None:
        """Nothing is held back."""


class EmbeddedWriter(Writer):
    """Fills MLflow's own tables in one transaction.

    The client spends a dozen transactions on a run and an object on each point, which is half as much time
    as a small trial trains for.
    """

    def __init__(self, client: MlflowClient, experiment: Experiment) -> None:
        super().__init__(client, experiment)
        self._rows = Rows(client.tracking_uri)

    def create(self, name: str, stamp: int, tags: Sequence[RunTag]) -> RunInfo:
        run_id, experiment = uuid.uuid4().hex, self.experiment
        artifacts = f"{experiment.artifact_location}/{run_id}/artifacts"
        run = RunInfo(
            run_id, experiment.experiment_id, "unknown", "RUNNING", stamp, None, "active", artifacts
        )
        self._rows.add_run(run, name)
        self.log(run, [*tags, RunTag("mlflow.runName", name)])
        return run

    def log(
        self,
        run: RunInfo,
        tags: Sequence[RunTag],
        metrics: Sequence[Metric] = (),
        params: Sequence[Param] = (),
    ) -> None:
        self._rows.add_metrics(run, metrics)
        self._rows.add_values(run, params, tags)
        if len(self._rows) > HELD_ROWS:
            self.flush()

    def show(self, run: RunInfo, metrics: Sequence[Metric]) -> None:
        self._rows.add_metrics(run, metrics, to_curves=False)

    def set_status(self, run: RunInfo, status: str, stamp: int) -> None:
        self._rows.set_status(run, status, None if status == "RUNNING" else stamp)

    def attach(self, run: RunInfo, path: Path) -> None:
        artifacts = get_artifact_repository(run.artifact_uri, self.client.tracking_uri)
        if path.is_dir():
            artifacts.log_artifacts(str(path), path.name)
        else:
            artifacts.log_artifact(str(path))

    def flush(self) -> None:
        self._rows.write()
