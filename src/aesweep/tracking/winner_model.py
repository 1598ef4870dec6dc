"""A sweep's winner as an MLflow model: logging it, registering it, and reading it back."""

import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from mlflow import MlflowClient, pyfunc
from mlflow.artifacts import download_artifacts
from mlflow.entities import LoggedModel, LoggedModelOutput
from mlflow.exceptions import MlflowException
from mlflow.models import Model

import aesweep
from aesweep.environment import overridden_variable
from aesweep.errors import AesweepError
from aesweep.inference.packaging import Packaging
from aesweep.store.bundle import CARD, Bundle
from aesweep.store.ledger import SUMMARY
from aesweep.store.results import Results
from aesweep.store.storage import Storage
from aesweep.tracking.mlflow_store import library_settings, tracking_uri
from aesweep.tracking.mlflow_values import as_metrics, as_params
from aesweep.tracking.signature import signature

NAME, BUNDLE, TAG = "winner", "bundle", "aesweep.weights"
REQUIREMENTS = (
    "mlflow",
    "torch",
    "numpy",
    "pandas",
    "pyarrow",
    "pillow",
    "safetensors",
    "scipy",
    "omegaconf",
    "chardet",
    "python-calamine",
)
"""What serving imports. aesweep's own code travels inside the model."""


def _logged(client: MlflowClient, run_id: str, bundle: Bundle) -> LoggedModel | None:
    experiment = client.get_run(run_id).info.experiment_id
    for model in client.search_logged_models([experiment], f"tags.`{TAG}` = '{bundle.version}'"):
        ready = model.source_run_id == run_id and model.status == "READY"
        if ready and client.list_logged_model_artifacts(model.model_id):
            return model
    return None


def log_winner(client: MlflowClient, run_id: str, results: Results, bundle: Bundle) -> LoggedModel:
    """Log the bundle to the summary run, unless that already has it."""
    if logged := _logged(client, run_id, bundle):
        return logged
    experiment, tags = client.get_run(run_id).info.experiment_id, {TAG: bundle.version}
    trial, stamp = results.trials[bundle.card.trials[0]], int(time.time() * 1000)
    settings = {each.key: each.value for each in as_params({"model": trial.family} | trial.point)}
    logged = client.create_logged_model(
        experiment, NAME, run_id, tags | {"trial": str(trial.number)}, settings
    )
    # MLflow warns of the missing input example, which would put a row of the user's data in the model.
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
        bundle.save(Path(scratch, BUNDLE))
        pyfunc.save_model(
            f"{scratch}/model",
            loader_module="aesweep.inference.served",
            data_path=f"{scratch}/{BUNDLE}",
            code_paths=[str(Path(aesweep.__file__).parent)],
            mlflow_model=Model(run_id=run_id, model_id=logged.model_id),
            signature=signature(bundle, results.folder),
            pip_requirements=[_pinned(name) for name in REQUIREMENTS],
        )
        client.log_model_artifacts(logged.model_id, f"{scratch}/model")
    client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, len(results.trials))])
    client.finalize_logged_model(logged.model_id, "READY")
    tested = {key: array.item() for key, array in bundle.arrays.items() if "/test/" in key}
    scores = tested or trial.replicates[0].scores | trial.replicates[0].test
    client.log_batch(run_id, as_metrics(scores, stamp, len(results.trials), logged.model_id))
    if own_run := results.folder.ledger.run_ids().get(trial.number):
        with suppress(MlflowException):  # The user has deleted that run.
            client.log_outputs(own_run, [LoggedModelOutput(logged.model_id, trial.replicates[0].epoch)])
    client.set_tag(run_id, "winner.model_uri", logged.model_uri)
    return logged


def _pinned(name: str) -> str:
    try:
        return f"{name}=={version(name).partition('+')[0]}"
    except PackageNotFoundError:
        return name


@contextmanager
def _store(storage: Storage, doing: str) -> Iterator[MlflowClient]:
    """MLflow resolves `models:/` URIs in the store that its environment names, whatever client is given."""
    if not (storage.tracking_uri or (storage.root / "mlflow.db").exists()):
        raise AesweepError(f"Cannot {doing}: there is no mlflow.db here, and MLFLOW_TRACKING_URI is not set.")
    try:
        with overridden_variable("MLFLOW_TRACKING_URI", uri := tracking_uri(storage)):
            yield MlflowClient(uri)
    except MlflowException as error:
        raise AesweepError(f"Cannot {doing}: {error.message}") from None


@library_settings()
def register_winner(results: Results, name: str, alias: str | None) -> str:
    """The model's URI. A winner that is already a version of this name gets no second one."""
    run_id = results.folder.ledger.run_ids().get(SUMMARY)
    with _store(results.folder.storage, f"register '{results.sweep.name}'") as client:
        if not (run_id and results.finished):
            raise AesweepError(
                f"MLflow has no winner of '{results.sweep.name}' yet. Run the sweep's command to its end."
            )
        logged = log_winner(client, run_id, results, Packaging(results).bundle())
        try:
            client.create_registered_model(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        versions = client.search_model_versions(f"run_id = '{run_id}'")
        entry = next((v for v in versions if (v.name, v.source) == (name, logged.model_uri)), None)
        entry = entry or client.create_model_version(name, logged.model_uri, run_id, model_id=logged.model_id)
        if alias:
            client.set_registered_model_alias(name, alias, entry.version)
    return f"models:/{name}@{alias}" if alias else f"models:/{name}/{entry.version}"


@library_settings()
def fetch(uri: str, storage: Storage) -> Bundle:
    """The bundle inside the MLflow model at `uri`. The code that travels with it is not run."""
    tracked = _store(storage, f"load {uri}") if uri.startswith(("models:", "runs:")) else nullcontext()
    with tempfile.TemporaryDirectory() as scratch, tracked:
        try:
            folder = download_artifacts(uri, dst_path=scratch)
        except (MlflowException, OSError, ImportError) as error:
            raise AesweepError(f"Cannot load {uri}: {error}") from None
        if not (inner := Path(folder, "data", BUNDLE)).joinpath(CARD).exists():
            raise AesweepError(f"{uri} is not a model that aesweep logged.")
        return Bundle.load(inner)
