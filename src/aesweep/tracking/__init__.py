"""Copies of the ledger for other tools: MLflow's runs and models, and Optuna's study."""

from aesweep.environment import default_variables

VARIABLES = {
    # aesweep sends nothing anywhere unless the user asks.
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    # A sweep catches up later, so it need not wait minutes for a server that is down.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "PGCONNECT_TIMEOUT": "10",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
"""Settings that these libraries take from nowhere else. MLflow reads some when it is imported."""

with default_variables(VARIABLES):
    import mlflow  # noqa: F401
