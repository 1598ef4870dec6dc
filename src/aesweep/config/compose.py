"""Composing the whole config as plain dictionaries.

Hydra takes a tenth of a second a composition, longer than a small trial trains. So it composes each set of
group choices once, and a trial's values are laid over a copy.
"""

import json
import shutil
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import hydra
import yaml
from hydra.core.global_hydra import GlobalHydra
from hydra.core.utils import setup_globals
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from aesweep.config import locations
from aesweep.config.defaults import AUTO, PLAIN
from aesweep.config.limits import check_interpolations, check_yaml
from aesweep.config.sweep_spec import SweepSpec
from aesweep.errors import ConfigError, suggest
from aesweep.interpolation import FROM_ENVIRONMENT
from aesweep.parts import TARGET, flatten
from aesweep.spec import TrialSpec

Config = dict[str, Any]
ROOT = "aesweep"
DELETED = object()
"""The setting that `~key` makes."""
_CHECKED_SECTIONS = ("model", "optimizer", "trainer", "evaluation")
"""Their own keys take numbers and known words, which are no secrets."""
_PUBLIC_KEYS = (("name",), ("task",), ("seed",), ("data", "batch_size"))
ROOT_GROUPS = ("model", "data", "trainer", "launcher")


class Composer:
    def __init__(self, root: Path) -> None:
        self._root, self._folders = root, locations.folders(root, "conf")
        setup_globals()  # Hydra's own resolvers, such as `now`.
        self._composed: dict[tuple[str, ...], str] = {}
        self._groups: dict[str, bool] = {}
        defaults: Config = asdict(TrialSpec()) | {"name": None, "task": None, "sweep": asdict(SweepSpec())}
        defaults = {key: defaults[key] for key in (*_CHECKED_SECTIONS, "seed", "name", "task", "sweep")}
        del defaults["optimizer"]["own"]
        for key in PLAIN:
            section, _, name = key.partition(".")
            defaults.setdefault(section, {})[name] = AUTO
        self._defaults = json.dumps(defaults)

    def compose(self, settings: Mapping[str, object]) -> Config:
        """The specs' defaults, then the groups' files, then `settings`.

        Interpolations are resolved, except in text that comes from the environment: see `revealed`.
        """
        chosen = {k: v for k, v in settings.items() if isinstance(v, str | list) and self._is_group(k)}
        top = {key: option for key, option in chosen.items() if "." not in key}
        overrides = [
            f"{'' if key in ROOT_GROUPS else '+'}{key}={self._known(key, option)}"
            for key, option in top.items()
        ]
        config = _merge(json.loads(self._defaults), self._load(ROOT, *overrides))
        if f"model.{TARGET}" in settings:  # A user's own module has none of the autoencoders' keys.
            config["model"] = {}
        elif "model" in top and TARGET not in config["model"]:
            config["model"]["family"] = top["model"]
        # A part is chosen before its own settings are applied, in whichever order they were typed.
        for key in sorted(
            settings.keys() - top.keys(), key=lambda key: (key.count("."), not key.endswith(TARGET))
        ):
            if settings[key] is DELETED:
                _delete(config, key, json.loads(self._defaults))
            else:
                _assign(config, key, self._part(key, chosen[key]) if key in chosen else settings[key])
        for key in (*ROOT_GROUPS, "optimizer", "evaluation", "sweep"):
            if not isinstance(config[key], dict):
                raise ConfigError(
                    f"{key}={config[key]} is not allowed: set the keys below it, as {key}.KEY=VALUE."
                )
        text = json.dumps(config, default=str)
        if "${" not in text:
            return dict(json.loads(text))
        check_interpolations({key: json.dumps(value) for key, value in flatten(config).items()})
        try:
            return _resolved(config)
        except OmegaConfBaseException as error:
            raise ConfigError(f"{error.full_key}: {str(error).splitlines()[0]}") from None

    def _is_group(self, key: str) -> bool:
        if key not in self._groups:
            self._groups[key] = bool(locations.options(self._root, key))
        return self._groups[key]

    def _known(self, group: str, option: object) -> str:
        options = locations.options(self._root, group)
        if not isinstance(option, str) or option not in options:
            raise ConfigError(f"There is no {group} '{option}'. {suggest(str(option), options)}")
        return option

    def _part(self, key: str, options: str | list[str]) -> Config:
        """The content of a nested group's option, or of several merged."""
        part: Config = {}
        for option in [options] if isinstance(options, str) else options:
            content = self._load(f"{key.replace('.', '/')}/{self._known(key, option)}")
            for name in key.split("."):
                content = content[name]
            part |= content
        return part

    def _load(self, name: str, *overrides: str) -> Config:
        key = (name, *overrides)
        if key not in self._composed:
            try:
                loaded = _compose(self._folders, name, overrides)
            except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError) as error:
                raise ConfigError(
                    f"Cannot compose the config: {str(error).split('Config search')[0]}"
                ) from None
            self._composed[key] = json.dumps(OmegaConf.to_container(loaded))
        content: Config = json.loads(self._composed[key])
        return content


def _compose(folders: Sequence[Path], name: str, overrides: Sequence[str]) -> DictConfig:
    """Hydra takes one folder, so several are laid over each other. Its state is global, so that of a
    caller's own Hydra app is put aside meanwhile."""
    theirs, base = GlobalHydra.instance().hydra, hydra.version.getbase()
    GlobalHydra.instance().clear()
    try:
        # Hydra 1.4 deprecates the version that 1.3 asks for.
        with TemporaryDirectory() as merged, warnings.catch_warnings(action="ignore"):
            for folder in reversed(folders):
                for path in folder.rglob("*.yaml", recurse_symlinks=True):
                    (copy := merged / path.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
                    if not path.is_relative_to(locations.SHIPPED / "conf"):
                        check_yaml(path)
                    shutil.copyfile(path, copy)
            with hydra.initialize_config_dir(
                merged, version_base=str(base) if hasattr(base, "major") else None
            ):
                return hydra.compose(name, list(overrides))
    finally:
        if theirs:
            GlobalHydra.instance().initialize(theirs)


def _resolved(config: Config) -> Config:
    whole = OmegaConf.to_container(OmegaConf.create(config), resolve=True)
    assert isinstance(whole, dict)
    # Under a name that no resolver has, all that depends on the environment raises.
    blind = OmegaConf.create(json.loads(json.dumps(config).replace(FROM_ENVIRONMENT, "oc.withheld")))

    def stored(written: Any, value: Any, path: tuple[str, ...], node: Any) -> Any:
        if isinstance(written, dict):
            return {key: stored(written[key], value[key], (*path, key), node[path[-1]]) for key in written}
        checked = len(path) == 2 and path[0] in _CHECKED_SECTIONS and path[1] != "family"
        checked = checked and TARGET not in config[path[0]]
        if checked or path in _PUBLIC_KEYS or '"' not in json.dumps(value):
            return value
        try:
            inner = node[path[-1]]
            return OmegaConf.to_container(inner, resolve=True) if OmegaConf.is_config(inner) else value
        except OmegaConfBaseException:
            return written

    return {key: stored(config[key], whole[key], (key,), blind) for key in config}


def _merge(base: Config, over: Config) -> Config:
    """A mapping with its own `_target_` replaces the one below it: their settings do not mix."""
    for key, value in over.items():
        mixes = isinstance(value, dict) and isinstance(base.get(key), dict) and TARGET not in value
        base[key] = _merge(base[key], value) if mixes else value
    return base


def _assign(config: Config, key: str, value: object) -> None:
    *parents, leaf = key.split(".")
    if (top := key.partition(".")[0]) not in config:
        raise ConfigError(f"There is no key '{top}'. {suggest(top, config)}")
    for depth, name in enumerate(parents):
        if config.get(name) is None or (leaf == TARGET and isinstance(config[name], str)):
            config[name] = {}
        if not isinstance(config[name], dict):
            raise ConfigError(f"Cannot set {key}: {'.'.join(parents[: depth + 1])} has no keys below it.")
        config = config[name]
    config[leaf] = json.loads(json.dumps(value, default=str))


def _delete(config: Config, key: str, defaults: Config) -> None:
    """A key that has a default goes back to it."""
    *parents, leaf = key.split(".")
    for name in parents:
        config, defaults = (
            each[name] if isinstance(each.get(name), dict) else {} for each in (config, defaults)
        )
    if leaf in defaults and key != "data":
        config[leaf] = defaults[leaf]
    elif not parents:
        raise ConfigError(
            f"Cannot delete '{key}': a sweep needs it." if key in config else f"There is no '{key}'."
        )
    else:
        config.pop(leaf, None)
