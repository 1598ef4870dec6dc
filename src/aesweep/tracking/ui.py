"""Serving MLflow's UI on this machine alone, with a link that lands on a sweep's runs."""

import logging
import os
import socket
import warnings
from collections.abc import Callable
from urllib.parse import urlsplit

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from aesweep.errors import AesweepError
from aesweep.store.folder import SweepFolder
from aesweep.tracking.addresses import without_credentials
from aesweep.tracking.mlflow_internals import APPLICATION, server_environment
from aesweep.tracking.mlflow_store import artifact_root, library_settings, tracking_uri

HOST, USUAL_PORT = "127.0.0.1", 5000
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


def _runs_page(uri: str, name: str) -> str:
    """Without the workflow type, the UI opens on an empty page for language models."""
    try:
        experiment = MlflowClient(uri).get_experiment_by_name(name)
    except MlflowException as error:
        raise AesweepError(f"Cannot reach MLflow: {without_credentials(str(error), uri)[:300]}") from None
    if experiment is None:
        raise AesweepError(
            f"MLflow has no runs of '{name}'. Run the sweep's command again to copy them there."
        )
    view = f"viewStateShareKey={VIEW}&" if VIEW_TAG in experiment.tags else ""
    return f"/#/experiments/{experiment.experiment_id}/runs?{view}workflowType=machine_learning"


@library_settings()
def serve(folder: SweepFolder, port: int | None, announce: Callable[[str, bool], object]) -> None:
    """Call `announce` with the link, and whether it is served from here: then this blocks until interrupted.

    MLflow's application runs in this process, which saves importing MLflow again and starting its job queue.
    """
    uri = tracking_uri(folder.storage)
    page, parts = _runs_page(uri, folder.name), urlsplit(uri)
    if parts.scheme in ("http", "https"):
        announce(parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl().rstrip("/") + page, False)
        return
    with _listen(port) as listener:
        os.environ |= server_environment(uri, artifact_root(folder.storage)) | {
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"
        }
        # The page asks for a cloud link to each artifact first, and MLflow logs every refusal as an error.
        logging.getLogger("mlflow.server.handlers").addFilter(lambda log: "presigned" not in log.getMessage())
        import uvicorn

        # The application's start-up hook only tidies up after MLflow's assistant, through Docker.
        config = uvicorn.Config(APPLICATION, lifespan="off", log_level="error", timeout_graceful_shutdown=2)
        with warnings.catch_warnings(action="ignore"):  # MLflow's use of deprecated calls.
            config.load()
        server = uvicorn.Server(config)
        with server.capture_signals():  # From the link on, Ctrl-C is a request to stop in good order.
            announce(f"http://{HOST}:{listener.getsockname()[1]}{page}", True)
            server.run([listener])
