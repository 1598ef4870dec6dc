"""The commands that train: `train` and `sweep`, two ways to write one request, and `auto` and `retrain`."""

import argparse
import re
import sys
from pkgutil import resolve_name

from omegaconf import OmegaConf

from aesweep import own_code
from aesweep.api.workspace import Workspace
from aesweep.config.plan import Plan
from aesweep.config.planning import make_plan
from aesweep.config.request import APP, Request
from aesweep.errors import ConfigError, suggest
from aesweep.imports import gc_frozen
from aesweep.interpolation import revealed
from aesweep.report.outcome import print_outcome
from aesweep.tasks.registry import metrics_with


def auto(arguments: argparse.Namespace) -> None:
    Workspace().auto(arguments.input, arguments.overrides, for_=arguments.purpose)


def retrain(arguments: argparse.Namespace) -> None:
    print_outcome(Workspace().retrain(arguments.model, arguments.overrides).results)


def continue_(arguments: argparse.Namespace) -> None:
    print_outcome(Workspace().continue_(arguments.name, arguments.overrides).results)


def train(arguments: argparse.Namespace) -> None:
    request = Request()
    if arguments.app:
        request.add_mapping({APP: arguments.app, "config_name": arguments.config_name})
    if arguments.file and (arguments.app and re.search(r"=|^~", arguments.file)):
        arguments.overrides.insert(0, arguments.file)
    elif arguments.file:
        request.add_file(arguments.file)
    elif arguments.command == "sweep" and not arguments.app:
        raise ConfigError(
            "Name a sweep file, as in: aesweep sweep quickstart. Or your script: --app train.py"
        )
    request.add_overrides(arguments.overrides)
    if request.searched and not arguments.multirun:
        key = next(iter(request.searched))
        raise ConfigError(f"{key} has several values. Add -m to search them, or write a list as [a,b].")
    if arguments.multirun and not (arguments.file or arguments.app or request.searched):
        print(
            "Nothing is searched, so this trains one model. Give a key several values, as in "
            "model.code_size=2,8,32, or let aesweep choose: aesweep auto FILE",
            file=sys.stderr,
        )
    with own_code.importable(request.root):
        if arguments.cfg:
            _print_config(make_plan(request, metrics_with), arguments.package, arguments.resolve)
        elif arguments.detach:
            resolve_name("aesweep.cli.detach.submit")(make_plan(request, metrics_with))
        else:
            print_outcome(Workspace().run(request, importing=gc_frozen()))


def _print_config(plan: Plan, package: str | None, resolve: bool) -> None:
    config = {key: revealed(plan.config, key) if resolve else plan.config[key] for key in plan.config}
    config["name"] = plan.name
    if plan.space.dimensions:
        config["sweep"]["space"] = {key: str(each) for key, each in plan.space.dimensions.items()}
    config["sweep"]["storage"] = config["sweep"]["storage"] and "???"
    for key in package.split(".") if package else ():
        if not isinstance(config.get(key), dict):
            raise ConfigError(f"There is no section '{key}'. {suggest(key, config)}")
        config = config[key]
    print(OmegaConf.to_yaml(config), end="")
