"""All that relies on MLflow's private interfaces: its tables, its migrations and its server's variables.

The tests of tracking set what it writes beside what MLflow's public calls do.
"""

import sqlite3
import sys
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

from mlflow.entities import Metric, Param, RunInfo, RunTag
from mlflow.store.db import utils
from mlflow.store.db.db_types import DATABASE_ENGINES
from mlflow.store.tracking.dbmodels.models import SqlLatestMetric, SqlMetric, SqlParam, SqlRun, SqlTag
from sqlalchemy import NullPool, bindparam, create_engine

APPLICATION = "mlflow.server.fastapi_app:app"
_LOCATIONS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}
latest_schema = cache(utils._get_latest_schema_revision)


def is_database(uri: str) -> bool:
    """Whether MLflow would open this tracking URI itself, with no server between."""
    return uri.partition(":")[0].partition("+")[0] in DATABASE_ENGINES


def server_environment(uri: str, artifact_root: str) -> dict[str, str]:
    """What `APPLICATION` reads, and `mlflow server` would set."""
    stores = dict.fromkeys(("_MLFLOW_SERVER_FILE_STORE", "_MLFLOW_SERVER_REGISTRY_STORE"), uri)
    return stores | {"_MLFLOW_SERVER_ARTIFACT_ROOT": artifact_root}


def rule_out_accounts() -> None:
    """The server tries to import its accounts' module for some requests. Others then meet it half made, and
    fail."""
    sys.modules["mlflow.server.auth"] = None  # type: ignore[assignment]


def create_schema(uri: str) -> None:
    """A client would too, but keeps the file open under this name for good."""
    engine = utils.create_sqlalchemy_engine(uri)
    utils._initialize_tables(engine)
    engine.dispose()


def stored_schema(uri: str) -> str | None:
    """The revision of the database's tables; None if it has none of MLflow's."""
    engine = create_engine(uri, poolclass=NullPool)
    return str(utils._get_schema_version(engine)) if utils._has_mlflow_tables(engine) else None


def move_artifacts(database: Path, root: str, tag: str) -> None:
    """Point at `root` all that lies below the folder in an experiment's `tag`. MLflow has no call for it."""
    with closing(sqlite3.connect(database, timeout=60)) as db, db:
        query = "SELECT DISTINCT value FROM experiment_tags WHERE key = ? AND value != ?"
        for (old,) in db.execute(query, (tag, root)).fetchall():
            for table, columns in _LOCATIONS.items():
                for column in columns:
                    db.execute(
                        f"UPDATE {table} SET {column} = :root || substr({column}, length(:old) + 1) "
                        f"WHERE substr({column}, 1, length(:old) + 1) = :old || '/'",
                        {"root": root, "old": old},
                    )
            db.execute("UPDATE experiment_tags SET value = ? WHERE key = ?", (root, tag))


def erase_run(client: Any, run_id: str) -> None:
    """For good, as `mlflow gc` does."""
    client._tracking_client.store._hard_delete_run(run_id)


class Rows:
    """New rows of a SQLite store's tables, written in one transaction."""

    def __init__(self, uri: str) -> None:
        self._engine = create_engine(uri, poolclass=NullPool, connect_args={"timeout": 60})
        self._rows: dict[Any, list[dict[str, Any]]] = defaultdict(list)
        self._statuses: list[dict[str, Any]] = []

    def __len__(self) -> int:
        return len(self._rows[SqlMetric])

    def add_run(self, run: RunInfo, name: str) -> None:
        row = {"run_uuid": run.run_id, "name": name, "user_id": run.user_id, "status": run.status}
        row |= {"experiment_id": run.experiment_id, "start_time": run.start_time}
        self._rows[SqlRun].append(row | {"artifact_uri": run.artifact_uri})

    def add_metrics(self, run: RunInfo, metrics: Sequence[Metric], to_curves: bool = True) -> None:
        own = {"run_uuid": run.run_id, "is_nan": False}
        points = [
            own | {"key": m.key, "value": m.value, "timestamp": m.timestamp, "step": m.step} for m in metrics
        ]
        self._rows[SqlMetric] += points if to_curves else ()
        self._rows[SqlLatestMetric] += {point["key"]: point for point in points}.values()

    def add_values(self, run: RunInfo, params: Sequence[Param], tags: Sequence[RunTag]) -> None:
        for table, values in ((SqlParam, params), (SqlTag, tags)):
            self._rows[table] += [{"run_uuid": run.run_id, "key": v.key, "value": v.value} for v in values]

    def set_status(self, run: RunInfo, status: str, end: int | None) -> None:
        self._statuses.append({"run": run.run_id, "status": status, "end_time": end})

    def write(self) -> None:
        tables: list[Any] = [SqlRun, SqlMetric, SqlLatestMetric, SqlParam, SqlTag]
        with self._engine.begin() as connection:
            for table in tables:
                if rows := self._rows.pop(table, None):
                    connection.execute(table.__table__.insert().prefix_with("OR REPLACE"), rows)
            if self._statuses:
                runs = tables[0].__table__
                connection.execute(runs.update().where(runs.c.run_uuid == bindparam("run")), self._statuses)
        self._statuses = []
