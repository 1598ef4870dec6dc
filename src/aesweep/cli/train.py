"""`aesweep train` and `aesweep sweep`: two ways to write the same request."""

import argparse
import sys
from contextlib import closing
from typing import Any

from aesweep.config import locations
from aesweep.errors import AesweepError, ConfigError, suggest
from aesweep.imports import lasting
from aesweep.interpolation import revealed

EXAMPLES = """examples:
  aesweep train model=sparse data=fashion_mnist model.code_size=16
  aesweep train -m model=sparse,denoising model.code_size=2,8,32
  aesweep train -m name=mine model=sparse sweep.n_trials=64 \\
      'model.code_size=int(interval(2,64))' 'model.l1_weight=tag(log,interval(1e-6,1e-2))'
  aesweep train model=sparse --cfg job     # every key, with its value
"""


def _choices() -> str:
    lines = [
        f"  {group}: {', '.join(locations.options('conf', group.replace('.', '/')))}"
        for group in locations.groups()
    ]
    return "\n".join(["config groups (GROUP=OPTION):", *lines])


def add_commands(commands: Any) -> None:
    style = {"formatter_class": argparse.RawDescriptionHelpFormatter}
    train = commands.add_parser(
        "train", help="train one model, or with -m a sweep", epilog=f"{_choices()}\n\n{EXAMPLES}", **style
    )
    train.add_argument("-m", "--multirun", action="store_true", help="search the keys given lists or ranges")
    train.set_defaults(file=None)
    files = f"sweep files: {', '.join(locations.options('sweeps'))}"
    sweep = commands.add_parser("sweep", help="run a sweep file", epilog=f"{files}\n\n{_choices()}", **style)
    sweep.add_argument("file", metavar="NAME_OR_FILE", help="a name in sweeps/, or a path")
    sweep.set_defaults(multirun=True)
    for command in (train, sweep):
        command.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="Hydra overrides")
        command.add_argument("-c", "--cfg", choices=["job", "all"], help="print the config and exit")
        command.add_argument("-p", "--package", help="with --cfg, print only this part, such as model")
        command.add_argument(
            "--resolve", action="store_true", help="with --cfg, show what the environment gives"
        )
        command.add_argument(
            "--detach", action="store_true", help="with launcher=slurm, run the coordinator as a job too"
        )
        command.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> None:
    if not arguments.cfg:
        from aesweep.launchers.process import warm_up

        warm_up()  # First of all: training can begin only when the workers' imports end.

    from aesweep import api
    from aesweep.cli.summary import print_outcome
    from aesweep.config.plan import Plan
    from aesweep.config.request import Request

    request = Request()
    if arguments.file:
        request.add_file(arguments.file)
    request.add_overrides(arguments.overrides)
    if request.searched and not arguments.multirun:
        key = next(iter(request.searched))
        raise ConfigError(f"{key} has several values. Add -m to search them, or write a list as [a,b].")
    if arguments.cfg:
        _print_config(Plan(request), arguments.package, arguments.resolve)
    elif arguments.detach:
        _detach(Plan(request))
    else:
        with lasting():
            run = api.ready(request)
        print_outcome(run())


def _detach(plan: Any) -> None:
    """Check all that can be checked, and decode the data here, where a download can reach the network."""
    from aesweep.launchers.process import Worker
    from aesweep.launchers.slurm.detach import detach
    from aesweep.launchers.slurm.spec import Slurm
    from aesweep.search.resuming import resumed
    from aesweep.store.folder import SweepFolder
    from aesweep.training.jobs import Check

    if not isinstance(plan.launcher, Slurm):
        raise ConfigError("--detach submits the coordinator as a SLURM job, so it needs launcher=slurm.")
    plan, dataset = resumed(plan)
    folder = SweepFolder(plan.name)
    plan.launcher.require_tools(folder.path)
    if folder.exists and folder.is_running():
        raise AesweepError(f"The sweep '{folder.name}' is already running. See: aesweep status")
    with closing(Worker(plan.launcher.hang_timeout)) as worker:
        worker.check(Check(dataset.folder, plan.sample_specs, plan.goal.keys))
    # argparse accepts any prefix of a flag.
    arguments = [word for word in sys.argv[1:] if not (len(word) > 2 and "--detach".startswith(word))]
    print(detach(plan.launcher, folder.path, arguments))


def _print_config(plan: Any, package: str | None, resolve: bool) -> None:
    from omegaconf import OmegaConf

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
