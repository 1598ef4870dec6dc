"""The commands that use a trained model."""

import argparse
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from aesweep.api.workspace import Workspace
from aesweep.cli.parser import add_verb
from aesweep.errors import ConfigError, suggest
from aesweep.imports import gc_frozen
from aesweep.tasks.base import Verb
from aesweep.tasks.choice import function_named
from aesweep.tasks.registry import commands_of_tasks

if TYPE_CHECKING:
    from aesweep.inference.model import Model


def _load(arguments: argparse.Namespace) -> Model:
    with gc_frozen():
        model = Workspace().load(arguments.model)
    resolve_name(
        "aesweep.models.matmul.choose_library"
    )()  # For the whole process, so not for Python's callers.
    return model


def _run(model: Model, verb: Verb, arguments: argparse.Namespace) -> None:
    names = [option.name for option in verb.options] + ["output"] * bool(verb.output)
    inputs = [arguments.input] if verb.input else []
    result = getattr(model, verb.name)(*inputs, **{name: getattr(arguments, name) for name in names})
    if verb.output:
        print(f"Wrote {arguments.output}")
    if verb.remark:
        function_named(verb.remark, model.bundle.code)(model.trained, result)
    elif not verb.output:
        print(result)


def shipped_verb(arguments: argparse.Namespace) -> None:
    model = _load(arguments)
    verb = model.verbs[arguments.command]
    for option in set(commands_of_tasks()[verb.name].options) - set(verb.options):
        if getattr(arguments, option.name) != option.default:
            raise ConfigError(
                f"--{option.name} does not apply to {model.bundle.label}, a model for "
                f"{model.trained.task.name}."
            )
    _run(model, verb, arguments)


def calibrate(arguments: argparse.Namespace) -> None:
    workspace = Workspace()
    workspace.calibrate(arguments.model, arguments.input, rate=arguments.rate)
    model = workspace.load(arguments.model)
    function_named(str(model.verbs["score"].remark), model.bundle.code)(model.trained, None)


def own_verb(arguments: argparse.Namespace) -> None:
    model = _load(arguments)
    if (verb := model.verbs.get(arguments.verb)) is None:
        raise ConfigError(f"The model has no verb '{arguments.verb}'. {suggest(arguments.verb, model.verbs)}")
    add_verb(
        parser := argparse.ArgumentParser(f"aesweep use MODEL {verb.name}", description=verb.summary), verb
    )
    _run(model, verb, parser.parse_args(arguments.rest))


def export(arguments: argparse.Namespace) -> None:
    _load(arguments).export(arguments.output, arguments.extras)
    print(f"Wrote {arguments.output}")


def register(arguments: argparse.Namespace) -> None:
    print(Workspace().register(arguments.sweep, arguments.name, arguments.alias))
