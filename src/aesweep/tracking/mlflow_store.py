"""Finding MLflow's store: the user's server, or a database in the working folder that survives a move."""

import logging
import os
import sqlite3
from contextlib import closing
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Experiment
from mlflow.store.db.utils import _initialize_tables, create_sqlalchemy_engine
from sqlalchemy import NullPool, create_engine

from aesweep.files import atomic
from aesweep.store.folder import OUTPUTS
from aesweep.tracking.addresses import is_database
from aesweep.tracking.optuna_study import sqlite_url

HOME_TAG = "aesweep.artifact_root"
_LOCATIONS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}


def artifact_root() -> str:
    return Path("mlruns").absolute().as_posix()


def is_embedded() -> bool:
    return not os.environ.get("MLFLOW_TRACKING_URI")


def tracking_uri() -> str:
    """The store's URI, with the embedded one created and its paths brought up to date."""
    logging.getLogger("mlflow").setLevel(logging.ERROR)
    logging.getLogger("alembic").setLevel(logging.ERROR)
    if not is_embedded():
        # A sweep catches up later, so it need not wait minutes for a server that is down.
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")
        os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
        logging.getLogger("urllib3").setLevel(logging.ERROR)
        uri = os.environ["MLFLOW_TRACKING_URI"]
        if is_database(uri) and not uri.startswith("sqlite"):  # MLflow would retry a refusal for 100 s.
            create_engine(uri, poolclass=NullPool).connect().close()
        return uri
    database = Path("mlflow.db").absolute()
    with FileLock(OUTPUTS / ".mlflow.lock"):
        if not database.exists():
            with atomic(database) as partial:  # A schema that is half made cannot be opened or finished.
                engine = create_sqlalchemy_engine(sqlite_url(partial))
                _initialize_tables(engine)
                engine.dispose()
        MlflowClient(sqlite_url(database))  # The first client adds the default experiment.
        _follow_move(database)
    return sqlite_url(database)


def _follow_move(database: Path) -> None:
    """MLflow stores absolute artifact paths and has no call to change them."""
    here = artifact_root()
    with closing(sqlite3.connect(database, timeout=60)) as db, db:
        query = "SELECT DISTINCT value FROM experiment_tags WHERE key = ? AND value != ?"
        for (old,) in db.execute(query, (HOME_TAG, here)).fetchall():
            for table, columns in _LOCATIONS.items():
                for column in columns:
                    db.execute(
                        f"UPDATE {table} SET {column} = :here || substr({column}, length(:old) + 1) "
                        f"WHERE substr({column}, 1, length(:old) + 1) = :old || '/'",
                        {"here": here, "old": old},
                    )
            db.execute("UPDATE experiment_tags SET value = ? WHERE key = ?", (here, HOME_TAG))


def open_experiment(client: MlflowClient, name: str) -> Experiment:
    """The sweep's experiment, created or taken out of the bin as needed."""
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        tags = {"mlflow.experimentKind": "custom_model_development"}
        tags |= {HOME_TAG: artifact_root()} if is_embedded() else {}
        return client.get_experiment(client.create_experiment(name, tags=tags))
    if experiment.lifecycle_stage != "active":
        client.restore_experiment(experiment.experiment_id)
    return experiment
