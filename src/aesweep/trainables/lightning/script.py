"""Running a user's `@hydra.main` script, without its command line."""

import contextlib
import inspect
import io
import os
import sys
import traceback
import types
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, wraps
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import hydra
from hydra._internal.callbacks import Callbacks
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.core.utils import run_job, setup_globals
from hydra.errors import HydraException
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from aesweep.errors import ConfigError
from aesweep.parts import TARGET, nested_parts
from aesweep.spec import OwnTraining
from aesweep.trainables.lightning.trial import Trial
from hydra_plugins.aesweep_sweeper import register_samplers, register_sweeper


@dataclass
class _Main(BaseException):
    """The script's call of its `main`, at which its import ends."""

    function: Callable[..., Any]
    settings: dict[str, Any]


def _catching(decorator: Callable[..., Any]) -> Callable[..., Any]:
    def main(*arguments: Any, **keywords: Any) -> Callable[..., Any]:
        settings = inspect.signature(decorator).bind(*arguments, **keywords).arguments

        def decorate(task: Callable[..., Any]) -> Callable[..., Any]:
            decorated = decorator(*arguments, **keywords)(task)

            @wraps(task)
            def call(cfg_passthrough: DictConfig | None = None) -> Any:
                if cfg_passthrough is None:
                    raise _Main(decorated, settings)
                return decorated(cfg_passthrough)

            return call

        return decorate

    return main


@cache
def _imported(root: str, script: str) -> _Main:
    """As `python SCRIPT` would, up to the call of `main`."""
    os.chdir(root)
    path = Path(script).resolve()
    sys.argv, sys.modules["__main__"] = [script], types.ModuleType("__main__")
    sys.path.insert(0, str(path.parent))
    sys.modules["__main__"].__file__ = str(path)
    hydra.main = _catching(hydra.main)
    try:
        with contextlib.redirect_stdout(sys.stdout if Trial.current else _Nowhere()):
            exec(compile(path.read_bytes(), path, "exec"), vars(sys.modules["__main__"]))
    except _Main as main:
        return main
    except (Exception, SystemExit) as error:
        told = "".join(traceback.format_exception(error, limit=-1)[1:]).strip()
        raise ConfigError(f"{script} cannot be imported:\n{told}") from None
    raise ConfigError(f"{script} ends without calling a function that has @hydra.main.")


class _Nowhere(io.TextIOBase):
    """Drops what each worker's import prints. A handler that has kept it writes to a trial's log."""

    def write(self, text: str) -> int:
        return sys.stdout.write(text) if Trial.current and sys.stdout is not self else len(text)


def compose(root: str, config: dict[str, Any]) -> DictConfig:
    main = _imported(root, config["app"])
    if not GlobalHydra.instance().is_initialized():
        _initialise(main, config)
    try:
        name = config.get("config_name") or main.settings.get("config_name")
        return hydra.compose(name, config["overrides"], return_hydra_config=True)
    except (HydraException, OmegaConfBaseException) as error:
        raise ConfigError(f"{config['app']}: {str(error).split('Config search')[0].strip()}") from None


def _initialise(main: _Main, config: dict[str, Any]) -> None:
    Plugins.instance()  # The stock sweeper's schemas, if it is installed, must come before ours.
    register_sweeper("optuna", n_trials=20)
    register_samplers()
    setup_globals()
    file = Path(inspect.getfile(inspect.unwrap(main.function))).resolve()
    version = {key: value for key, value in main.settings.items() if key == "version_base"}
    folder = config.get("config_path") or main.settings.get("config_path", None if version else ".")
    with warnings.catch_warnings(action="ignore"):
        if folder is None:
            hydra.initialize(None, file.stem, **version)
        elif folder.startswith("pkg://"):
            hydra.initialize_config_module(folder.removeprefix("pkg://"), file.stem, **version)
        else:
            hydra.initialize_config_dir(os.path.normpath(file.parent / folder), file.stem, **version)


@cache
def _import(target: str) -> None:
    with contextlib.suppress(Exception):  # The trial that needs it will say why.
        resolve_name(target)


def import_targets(config: object) -> None:
    for part in nested_parts(config):
        _import(str(part[TARGET]))


def warm(own: OwnTraining, data: Path) -> None:
    if not GlobalHydra.instance().is_initialized():
        check(own, data)


def check(own: OwnTraining, data: Path) -> None:
    config = OmegaConf.to_container(compose(own.root, own.config))
    assert isinstance(config, dict)
    import_targets({key: value for key, value in config.items() if key != "hydra"})


def run(own: OwnTraining, seed: int, data: Path, trial: Trial) -> object:
    config = compose(own.root, own.config)
    with open_dict(config):
        if "seed" in config:
            config.seed = seed
        config.hydra.mode, config.hydra.job.num, config.hydra.job.id = (
            RunMode.MULTIRUN,
            own.trial,
            str(own.trial),
        )
        config.hydra.sweep.dir = own.config["folder"]
        if seed != own.config["seed"]:
            written: Any = OmegaConf.to_container(config.hydra.sweep)
            config.hydra.sweep.subdir = f"{written['subdir']}-seed{seed}"

    def main(task_config: DictConfig) -> object:
        trial.output = Path(config.hydra.runtime.output_dir)
        trial.artifacts.mkdir(exist_ok=True)
        OmegaConf.save(task_config, trial.artifacts / "script-config.yaml")
        return _imported(own.root, own.config["app"]).function(task_config)

    context = HydraContext(GlobalHydra.instance().config_loader(), Callbacks(config))
    return run_job(main, config, "hydra.sweep.dir", "hydra.sweep.subdir", context).return_value
