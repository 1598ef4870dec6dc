"""Find the right autoencoder for your data, and see why."""

import importlib
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aesweep.api import load, register, sweep

# MLflow reads these when it is imported. aesweep sends nothing anywhere unless the user asks.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_MODEL_CATALOG_URI", "")

__all__ = ["load", "register", "sweep"]


def __getattr__(name: str) -> Any:
    """The interface is imported on first use, so that `aesweep --help` need not wait for it."""
    if name not in __all__:
        raise AttributeError(f"module 'aesweep' has no attribute '{name}'")
    return getattr(importlib.import_module("aesweep.api"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
