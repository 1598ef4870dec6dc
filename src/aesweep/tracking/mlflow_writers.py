"""Two ways to write runs: through MLflow's client, or many at once into the embedded database."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Experiment, Metric, Param, RunInfo, RunTag
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.store.tracking.dbmodels.models import SqlLatestMetric, SqlMetric, SqlParam, SqlRun, SqlTag
from sqlalchemy import NullPool, bindparam, create_engine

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

    def set_status(self, run: RunInfo, status: str, stamp: int) -> None:
        if status == "RUNNING":
            self.client.update_run(run.run_id, status)
        else:
            self.client.set_terminated(run.run_id, status, stamp)

    def attach(self, run: RunInfo, path: Path) -> None:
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
        self._engine = create_engine(client.tracking_uri, poolclass=NullPool, connect_args={"timeout": 60})
        self._rows: dict[Any, list[dict[str, Any]]] = defaultdict(list)
        self._statuses: list[dict[str, Any]] = []

    def create(self, name: str, stamp: int, tags: Sequence[RunTag]) -> RunInfo:
        run_id, experiment = uuid.uuid4().hex, self.experiment
        artifacts = f"{experiment.artifact_location}/{run_id}/artifacts"
        run = RunInfo(
            run_id, experiment.experiment_id, "unknown", "RUNNING", stamp, None, "active", artifacts
        )
        row = {"run_uuid": run_id, "name": name, "user_id": run.user_id, "status": run.status}
        row |= {"experiment_id": run.experiment_id, "start_time": stamp, "artifact_uri": artifacts}
        self._rows[SqlRun].append(row)
        self.log(run, [*tags, RunTag("mlflow.runName", name)])
        return run

    def log(
        self,
        run: RunInfo,
        tags: Sequence[RunTag],
        metrics: Sequence[Metric] = (),
        params: Sequence[Param] = (),
    ) -> None:
        own = {"run_uuid": run.run_id}
        points = [
            own | {"key": m.key, "value": m.value, "timestamp": m.timestamp, "step": m.step, "is_nan": False}
            for m in metrics
        ]
        self._rows[SqlMetric] += points
        self._rows[SqlLatestMetric] += {point["key"]: point for point in points}.values()
        self._rows[SqlParam] += [own | {"key": param.key, "value": param.value} for param in params]
        self._rows[SqlTag] += [own | {"key": tag.key, "value": tag.value} for tag in tags]
        if len(self._rows[SqlMetric]) > HELD_ROWS:
            self.flush()

    def set_status(self, run: RunInfo, status: str, stamp: int) -> None:
        end = None if status == "RUNNING" else stamp
        self._statuses.append({"run": run.run_id, "status": status, "end_time": end})

    def attach(self, run: RunInfo, path: Path) -> None:
        get_artifact_repository(run.artifact_uri, self.client.tracking_uri).log_artifact(str(path))

    def flush(self) -> None:
        tables: list[Any] = [SqlRun, SqlMetric, SqlLatestMetric, SqlParam, SqlTag]
        with self._engine.begin() as connection:
            for table in tables:
                if rows := self._rows.pop(table, None):
                    connection.execute(table.__table__.insert().prefix_with("OR REPLACE"), rows)
            if self._statuses:
                runs = tables[0].__table__
                connection.execute(runs.update().where(runs.c.run_uuid == bindparam("run")), self._statuses)
        self._statuses = []
