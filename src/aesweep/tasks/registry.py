"""Finding the shipped tasks, a user's own, and the one that a sweep is for."""

from collections.abc import Mapping
from functools import cache

from aesweep.errors import ConfigError
from aesweep.imports import subpackages
from aesweep.metrics import Catalog
from aesweep.parts import TARGET, locate
from aesweep.tasks.base import Task


@cache
def shipped() -> Mapping[str, Task]:
    """By name, the lowest priority first."""
    tasks = (task for folder in subpackages("aesweep.tasks") for task in folder.TASKS)
    return {task.name: task for task in sorted(tasks, key=lambda task: task.priority)}


def own_task(name: str) -> Task:
    if "." not in name or not isinstance(task := locate({TARGET: name}), Task):
        raise ConfigError(f"task={name} must be MODULE.NAME of an aesweep.Task. Unset, one is chosen.")
    return task


def metrics_with(own: str | None) -> Catalog:
    """Any sweep may measure any task's metrics."""
    tasks = [*shipped().values(), *([own_task(own)] if own else [])]
    return {name: metric for task in tasks for name, metric in task.metrics.items()}
