"""Finding MLflow's store: the user's server, or a database in the working folder that survives a move."""

import logging
import os
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Experiment
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import DatabaseError, OperationalError

from aesweep.errors import ConfigError
from aesweep.files import atomic
from aesweep.store.folder import OUTPUTS
from aesweep.tracking import mlflow_internals as internals
from aesweep.tracking.addresses import check_address, without_credentials
from aesweep.tracking.optuna_study import sqlite_url

HOME_TAG = "aesweep.artifact_root"


def artifact_root() -> str:
    return Path("mlruns").absolute().as_posix()


def is_embedded() -> bool:
    return not os.environ.get("MLFLOW_TRACKING_URI")


def tracking_uri() -> str:
    """The store's URI, with the embedded one created and its paths brought up to date.

    A store that can never work is a `ConfigError`.
    """
    logging.getLogger("mlflow").setLevel(logging.ERROR)
    logging.getLogger("alembic").setLevel(logging.ERROR)
    if not is_embedded():
        # A sweep catches up later, so it need not wait minutes for a server that is down.
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
        os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")
        os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
        logging.getLogger("urllib3").setLevel(logging.ERROR)
        uri = os.environ["MLFLOW_TRACKING_URI"]
        if internals.is_database(uri):
            check_address(uri, "MLFLOW_TRACKING_URI")
            _require_schema(uri)
        try:
            MlflowClient(uri)
        except MlflowException as error:
            reason = without_credentials(error.message, uri)
            raise ConfigError(f"MLflow cannot use MLFLOW_TRACKING_URI: {reason}") from None
        return uri
    database = Path("mlflow.db").absolute()
    with FileLock(OUTPUTS / ".mlflow.lock"):
        if not database.exists():
            with atomic(database) as partial:  # A schema that is half made cannot be opened or finished.
                internals.create_schema(sqlite_url(partial))
        _require_schema(sqlite_url(database))
        MlflowClient(sqlite_url(database))  # The first client adds the default experiment.
        internals.move_artifacts(database, artifact_root(), HOME_TAG)
    return sqlite_url(database)


def _require_schema(uri: str) -> None:
    """MLflow's client would migrate older tables, after which the MLflow that made them cannot read them."""
    shown = without_credentials(uri, uri)
    try:
        schema = internals.stored_schema(uri)
    except OperationalError:  # Out of reach for now.
        raise
    except DatabaseError as error:
        raise ConfigError(f"{shown} is no MLflow database ({error.orig}). Move it away.") from None
    if schema not in (None, internals.latest_schema()):
        raise ConfigError(
            f"{shown} has another MLflow's tables (revision {schema}, where MLflow "
            f"{version('mlflow-skinny')} has {internals.latest_schema()}), and was left as it is. If it is "
            f"older, back it up and run: mlflow db upgrade {shown}\n"
            "Or set MLFLOW_TRACKING_URI to another store, such as sqlite:///aesweep.db."
        )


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
