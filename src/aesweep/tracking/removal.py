"""Taking a sweep's runs out of MLflow, but for the models that have been registered."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from aesweep.errors import AesweepError
from aesweep.store.folder import SweepFolder
from aesweep.tracking.addresses import without_credentials
from aesweep.tracking.mlflow_internals import erase_run
from aesweep.tracking.mlflow_store import (
    artifact_root,
    find_experiment,
    library_settings,
    retire,
    runs_of,
    tracking_uri,
)


class Removal:
    """A server keeps what is deleted in its bin. The embedded store has none, and frees the space."""

    def __init__(self, folder: SweepFolder) -> None:
        self.storage, self.runs, self.models = folder.storage, [], []
        self.registered: dict[str, str] = {}
        """`NAME/VERSION`, by the logged model's id."""
        if _is_damaged(folder):
            return
        with self._telling():
            self.client, sweep = MlflowClient(tracking_uri(self.storage)), folder.ledger.sweep()
            if experiment := find_experiment(self.client, sweep):
                self.experiment, self.runs = experiment, list(runs_of(self.client, experiment, sweep))
                ids = {run.info.run_id for run in self.runs}
                logged = self.client.search_logged_models([experiment.experiment_id])
                self.models = [model for model in logged if model.source_run_id in ids]
            for model in self.models:
                if versions := self.client.search_model_versions(f"run_id = '{model.source_run_id}'"):
                    self.registered[model.model_id] = ", ".join(
                        f"{each.name}/{each.version}" for each in versions
                    )

    @contextmanager
    def _telling(self) -> Iterator[None]:
        try:
            with library_settings():
                yield
        except MlflowException as error:
            reason = without_credentials(error.message, self.storage.tracking_uri)[:300]
            raise AesweepError(f"Cannot reach the sweep's runs, so its folder stays: {reason}") from None

    def carry_out(self) -> None:
        with self._telling():
            for model in (model for model in self.models if model.model_id not in self.registered):
                self.client.delete_logged_model(model.model_id)
                self._free(model.artifact_location)
            for run in self.runs:
                if not self.storage.tracking_uri:
                    erase_run(self.client, run.info.run_id)
                elif run.info.lifecycle_stage == "active":
                    self.client.delete_run(run.info.run_id)
                self._free(run.info.artifact_uri)
            if self.runs and not self.client.search_runs([self.experiment.experiment_id], max_results=1):
                retire(self.client, self.experiment, "deleted")
                if not self.registered:
                    self.client.delete_experiment(self.experiment.experiment_id)

    def _free(self, artifacts: str) -> None:
        if not self.storage.tracking_uri and Path(artifacts).is_relative_to(artifact_root(self.storage)):
            shutil.rmtree(Path(artifacts).parent, ignore_errors=True)


def _is_damaged(folder: SweepFolder) -> bool:
    """Such a sweep's runs cannot be told, and are set aside when its name is next used."""
    try:
        folder.ledger.sweep()
    except AesweepError:
        return True
    return False
