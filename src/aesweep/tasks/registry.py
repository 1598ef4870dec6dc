"""Finding the shipped tasks, a user's own, and the one that a sweep is for."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from aesweep.errors import ConfigError
from aesweep.imports import subpackages
from aesweep.metrics import Catalog
from aesweep.parts import TARGET, locate
from aesweep.tasks.base import Task, Verb


@cache
def shipped() -> Mapping[str, Task]:
    """By name, the lowest priority first."""
    tasks = (task for folder in subpackages("aesweep.tasks") for task in folder.TASKS)
    return {task.name: task for task in sorted(tasks, key=lambda task: task.priority)}


def verbs_with(own: Task) -> dict[str, Verb]:
    """Every task's verbs. Where names clash, the model's own task has its way, and else the most general."""
    return {verb.name: verb for task in (*reversed(list(shipped().values())), own) for verb in task.verbs}


def commands_of_tasks() -> dict[str, Verb]:
    """Each with the options of every task that has a verb of its name."""
    commands: dict[str, Verb] = {}
    for verb in (verb for task in shipped().values() for verb in task.verbs if verb.is_command):
        first = commands.get(verb.name, verb)
        commands[verb.name] = replace(first, options=tuple(dict.fromkeys(first.options + verb.options)))
    return commands


def own_task(name: str) -> Task:
    if "." not in name or not isinstance(task := locate({TARGET: name}), Task):
        raise ConfigError(f"task={name} must be MODULE.NAME of an aesweep.Task. Unset, one is chosen.")
    return task


def metrics_with(own: str | None) -> Catalog:
    """Any sweep may measure any task's metrics."""
    tasks = [*shipped().values(), *([own_task(own)] if own else [])]
    return {name: metric for task in tasks for name, metric in task.metrics.items()}
