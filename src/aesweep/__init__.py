"""Find the right autoencoder for your data, and see why."""

import os

# MLflow reads these when it is imported. aesweep sends nothing anywhere unless the user asks.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")
