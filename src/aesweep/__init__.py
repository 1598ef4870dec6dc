"""Find the right autoencoder for your data, and see why."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aesweep.api.current import auto, calibrate, continue_, delete, load, register, retrain, sweep
    from aesweep.api.workspace import Workspace
    from aesweep.metrics import Metric
    from aesweep.tasks.base import Option, Task, Verb
    from aesweep.tasks.section import Section

__all__ = [
    "Metric",
    "Option",
    "Section",
    "Task",
    "Verb",
    "Workspace",
    "auto",
    "calibrate",
    "continue_",
    "delete",
    "load",
    "register",
    "retrain",
    "sweep",
]
_HOMES = {"Metric": "metrics", "Section": "tasks.section", "Workspace": "api.workspace"}
_HOMES |= dict.fromkeys(("Option", "Task", "Verb"), "tasks.base")
_HOMES |= dict.fromkeys(
    ("auto", "calibrate", "continue_", "delete", "load", "register", "retrain", "sweep"), "api.current"
)


def __getattr__(name: str) -> Any:
    """The interface is imported on first use, so that `aesweep --help` need not wait for it."""
    if name == "sklearn":
        return import_module("aesweep.sklearn")
    if name not in _HOMES:
        raise AttributeError(f"module 'aesweep' has no attribute '{name}'")
    return getattr(import_module(f"aesweep.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
