"""Finding MLflow's store: the user's server, or a database in the working folder that survives a move."""

import hashlib
import platform
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from urllib.parse import urlsplit

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Experiment, Run, ViewType
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import DatabaseError, OperationalError

from aesweep.environment import default_variables, quiet_loggers
from aesweep.errors import ConfigError
from aesweep.files import atomic
from aesweep.store.records import Sweep
from aesweep.store.storage import Storage
from aesweep.tracking import VARIABLES
from aesweep.tracking import mlflow_internals as internals
from aesweep.tracking.addresses import check_address, without_credentials
from aesweep.tracking.optuna_study import sqlite_url

HOME_TAG, ORIGIN_TAG, SWEEP_TAG = "aesweep.artifact_root", "aesweep.origin", "aesweep.sweep_id"
HOST, USUAL_PORT = "127.0.0.1", 5000


def page_of(experiment: Experiment, storage: Storage, port: int = USUAL_PORT) -> str:
    """On the tracking server, without credentials, or else where `aesweep ui` serves it."""
    parts, server = urlsplit(storage.tracking_uri), f"http://{HOST}:{port}"
    if parts.scheme in ("http", "https"):
        server = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
    return f"{server}/#/experiments/{experiment.experiment_id}"


@contextmanager
def library_settings() -> Iterator[None]:
    """Around every use of MLflow and Optuna. The caller's own settings are back afterwards."""
    with default_variables(VARIABLES), quiet_loggers("mlflow", "alembic", "urllib3", "optuna"):
        yield


def artifact_root(storage: Storage) -> str:
    return (storage.root / "mlruns").as_posix()


def tracking_uri(storage: Storage) -> str:
    """The store's URI, with the embedded one created and its paths brought up to date.

    A store that can never work is a `ConfigError`.
    """
    if uri := storage.tracking_uri:
        if internals.is_database(uri):
            check_address(uri, "MLFLOW_TRACKING_URI")
            _require_schema(uri)
        try:
            MlflowClient(uri)
        except MlflowException as error:
            reason = without_credentials(error.message, uri)
            raise ConfigError(f"MLflow cannot use MLFLOW_TRACKING_URI: {reason}") from None
        return uri
    database = storage.root / "mlflow.db"
    with FileLock(storage.outputs / ".mlflow.lock"):
        if not database.exists():
            with atomic(database) as partial:  # A schema that is half made cannot be opened or finished.
                internals.create_schema(sqlite_url(partial))
        _require_schema(sqlite_url(database))
        MlflowClient(sqlite_url(database))  # The first client adds the default experiment.
        internals.move_artifacts(database, artifact_root(storage), HOME_TAG)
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


def runs_of(client: MlflowClient, experiment: Experiment, sweep: Sweep) -> Iterator[Run]:
    own, token = f"tags.`{SWEEP_TAG}` = '{sweep.id}'", None
    while True:
        yield from (
            page := client.search_runs([experiment.experiment_id], own, ViewType.ALL, 200, page_token=token)
        )
        if not (token := page.token):
            return


def _second_name(sweep: Sweep) -> str:
    return f"{sweep.name} ({sweep.id[:6]})"


def _has_runs(client: MlflowClient, experiment: Experiment, condition: str) -> bool:
    return bool(
        client.search_runs([experiment.experiment_id], f"tags.`{SWEEP_TAG}` {condition}", ViewType.ALL, 1)
    )


def find_experiment(client: MlflowClient, sweep: Sweep) -> Experiment | None:
    """The one that holds the sweep's runs."""
    named = map(client.get_experiment_by_name, (sweep.name, _second_name(sweep)))
    return next((each for each in named if each and _has_runs(client, each, f"= '{sweep.id}'")), None)


def retire(client: MlflowClient, experiment: Experiment, why: str) -> None:
    """Free its name."""
    if experiment.lifecycle_stage != "active":
        client.restore_experiment(experiment.experiment_id)
    client.rename_experiment(
        experiment.experiment_id, f"{experiment.name} ({why} {experiment.experiment_id})"
    )


def open_experiment(client: MlflowClient, sweep: Sweep, storage: Storage) -> Experiment:
    """The sweep's own, created or taken out of the bin as needed. It never shares one with another sweep.

    An earlier sweep of this name and working folder gives its name up. Someone else's keeps it.
    """
    origin = hashlib.sha256(f"{platform.node()}:{storage.root}".encode()).hexdigest()[:16]
    name, experiment = sweep.name, find_experiment(client, sweep) or client.get_experiment_by_name(sweep.name)
    if (
        experiment
        and not _has_runs(client, experiment, f"= '{sweep.id}'")
        and _has_runs(client, experiment, "!= ''")
    ):
        if not storage.tracking_uri or experiment.tags.get(ORIGIN_TAG) == origin:
            retire(client, experiment, "replaced")
        else:
            name = _second_name(sweep)
        experiment = client.get_experiment_by_name(name)
    if experiment is None:
        tags = {"mlflow.experimentKind": "custom_model_development", ORIGIN_TAG: origin}
        location = None if storage.tracking_uri else f"{artifact_root(storage)}/{uuid.uuid4().hex[:8]}"
        tags |= {HOME_TAG: artifact_root(storage)} if location else {}
        return client.get_experiment(client.create_experiment(name, location, tags))
    if experiment.lifecycle_stage != "active":
        client.restore_experiment(experiment.experiment_id)
    return experiment
