"""Serving MLflow's UI on this machine alone, with a link that lands on a sweep's runs."""

import logging
import os
import socket
import warnings
from collections.abc import Callable

from mlflow import MlflowClient
from mlflow.entities import Experiment
from mlflow.exceptions import MlflowException

from aesweep.errors import AesweepError
from aesweep.store.folder import SweepFolder
from aesweep.tracking.addresses import without_credentials
from aesweep.tracking.mlflow_internals import APPLICATION, rule_out_accounts, server_environment
from aesweep.tracking.mlflow_store import (
    HOST,
    USUAL_PORT,
    artifact_root,
    find_experiment,
    library_settings,
    page_of,
    tracking_uri,
)

VIEW = "aesweep"
VIEW_TAG = f"mlflow.sharedViewState.{VIEW}"
"""The experiment's tag that chooses the columns of the runs' table."""


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((HOST, USUAL_PORT if port is None else port))
    except (OSError, OverflowError) as error:
        if port is None:
            return _listen(0)
        raise AesweepError(f"Cannot serve on port {port}: {error}.") from None


def _experiment(uri: str, folder: SweepFolder) -> Experiment:
    name = folder.name
    try:
        experiment = find_experiment(MlflowClient(uri), folder.ledger.sweep())
    except MlflowException as error:
        raise AesweepError(f"Cannot reach MLflow: {without_credentials(str(error), uri)[:300]}") from None
    if experiment is None:
        raise AesweepError(
            f"MLflow has no runs of '{name}'. Run the sweep's command again to copy them there."
        )
    return experiment


def _runs_page(experiment: Experiment, page: str) -> str:
    """Without the workflow type, the UI opens on an empty page for language models."""
    view = f"viewStateShareKey={VIEW}&" if VIEW_TAG in experiment.tags else ""
    return f"{page}/runs?{view}workflowType=machine_learning"


@library_settings()
def serve(folder: SweepFolder, port: int | None, announce: Callable[[str, bool], object]) -> None:
    """Call `announce` with the link, and whether it is served from here: then this blocks until interrupted.

    MLflow's application runs in this process, which saves importing MLflow again and starting its job queue.
    """
    uri = tracking_uri(folder.storage)
    experiment = _experiment(uri, folder)
    if uri.startswith(("http:", "https:")):
        announce(_runs_page(experiment, page_of(experiment, folder.storage)), False)
        return
    with _listen(port) as listener:
        os.environ |= server_environment(uri, artifact_root(folder.storage)) | {
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"
        }
        # The page asks for much that a local store lacks, such as cloud links and traces. MLflow logs each
        # refusal with a traceback, and the page shows any that matters.
        logging.disable(logging.ERROR)
        warnings.simplefilter("ignore")
        rule_out_accounts()
        import uvicorn

        # The application's start-up hook only tidies up after MLflow's assistant, through Docker.
        config = uvicorn.Config(APPLICATION, lifespan="off", log_level="error", timeout_graceful_shutdown=2)
        config.load()
        server = uvicorn.Server(config)
        with server.capture_signals():  # From the link on, Ctrl-C is a request to stop in good order.
            announce(
                _runs_page(experiment, page_of(experiment, folder.storage, listener.getsockname()[1])), True
            )
            server.run([listener])
