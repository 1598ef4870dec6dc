"""The task of a sweep or of a model, with the code that a user's own task was trained with."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from aesweep import own_code
from aesweep.tasks.base import Task
from aesweep.tasks.registry import own_task, shipped

if TYPE_CHECKING:  # A served model has no sweep, nor the libraries that read one.
    from aesweep.store.results import Results


def task_named(name: str, code: own_code.Sources) -> Task:
    if name in shipped():
        return shipped()[name]
    with own_code.imported(code):
        return own_task(name)


def function_named(name: str, code: own_code.Sources) -> Callable[..., Any]:
    with own_code.imported({} if name.startswith("aesweep.") else code):
        function: Callable[..., Any] = resolve_name(name)
    return function


def task_name(results: Results, pooled: bool = True) -> str:
    """Without `pooled`, for one trial's own model."""
    claiming = (t for t in reversed(list(shipped().values())) if (pooled or not t.pool) and t.claims(results))
    return results.sweep.task or next(claiming).name


def task_of(results: Results) -> Task:
    return task_named(task_name(results), results.folder.sources)
