"""`aesweep train` and `aesweep sweep`: two ways to write the same request."""

import argparse
import shlex
from pkgutil import resolve_name

from omegaconf import OmegaConf

from aesweep import own_code
from aesweep.analysis.verdict import commands, doubts
from aesweep.api.workspace import Workspace
from aesweep.cli.terminal import print_standing
from aesweep.config.plan import Plan
from aesweep.config.request import Request
from aesweep.errors import ConfigError, suggest
from aesweep.imports import gc_frozen
from aesweep.inference.packaging import Packaging
from aesweep.interpolation import revealed
from aesweep.store.figures import tally
from aesweep.store.results import Results
from aesweep.store.storage import OUTPUTS
from aesweep.tasks.registry import metrics_with
from aesweep.tasks.section import section_of


def train(arguments: argparse.Namespace) -> None:
    request = Request()
    if arguments.file:
        request.add_file(arguments.file)
    request.add_overrides(arguments.overrides)
    if request.searched and not arguments.multirun:
        key = next(iter(request.searched))
        raise ConfigError(f"{key} has several values. Add -m to search them, or write a list as [a,b].")
    with own_code.importable(request.root):
        if arguments.cfg:
            _print_config(Plan(request, metrics_with), arguments.package, arguments.resolve)
        elif arguments.detach:
            resolve_name("aesweep.cli.detach.submit")(Plan(request, metrics_with))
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


def print_outcome(results: Results) -> None:
    name, winner = results.sweep.name, results.finalists[0]
    print(f"\n{name}: {tally(results)}.\n")
    print_standing(results)
    print()
    if len(results.trials) > 1:
        who = "No trial" if results.undecided else f"Trial {winner.number}"
        print(f"{who} wins. {results.certainty()}".strip())
    if section := section_of(results, Packaging(results).stored()):
        print(*section.sentences)
    elif "pca_mse" in (baselines := results.baselines(winner.scores)):
        print(f"PCA at the same code size has val/mse {baselines['pca_mse']:.4g}.")
    for warning in doubts(results):
        print(warning)
    print(f"\nReport:  {results.folder.report}")
    print(f"Results: {OUTPUTS / name / results.folder.table.name}")
    print(f"Next:    aesweep ui {shlex.quote(name)}\n         {commands(results)['Use it']}")
