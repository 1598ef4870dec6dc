"""The verbs of the workspace that is the current folder, with MLFLOW_TRACKING_URI as it is now."""

from annotationlib import Format
from collections.abc import Callable
from functools import wraps
from inspect import signature
from types import MethodType
from typing import Concatenate

from aesweep.api.workspace import Workspace


def _in_current[**P, R](method: Callable[Concatenate[Workspace, P], R]) -> Callable[P, R]:
    @wraps(method)
    def function(*arguments: P.args, **keywords: P.kwargs) -> R:
        return method(Workspace(), *arguments, **keywords)

    function.__dict__["__signature__"] = signature(
        MethodType(method, Workspace), annotation_format=Format.STRING
    )
    function.__module__, function.__qualname__ = __name__, method.__name__
    return function


sweep, auto, retrain = (
    _in_current(Workspace.sweep),
    _in_current(Workspace.auto),
    _in_current(Workspace.retrain),
)
load, register = _in_current(Workspace.load), _in_current(Workspace.register)
continue_, delete, calibrate = (
    _in_current(Workspace.continue_),
    _in_current(Workspace.delete),
    _in_current(Workspace.calibrate),
)
