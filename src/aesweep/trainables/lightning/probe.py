"""Asking a user's script for its config, and for the search that it describes."""

import importlib.util
import json
import sys
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from aesweep import own_code
from aesweep.errors import ConfigError
from aesweep.jobs import JobContext
from aesweep.parts import flatten
from aesweep.trainables.jobs import Facts, Probe
from aesweep.trainables.lightning.script import compose, import_targets

DRAWS = 200
"""Calls of a `custom_search_space`, from which its keys and their conditions are read."""


def probe(job: Probe, context: JobContext) -> Facts:
    config = compose(str(job.data), job.config)
    HydraConfig.instance().set_config(config)
    try:
        sweeper = OmegaConf.create(_plain(config.hydra.sweeper, resolve=True))
        folder = str(Path(config.hydra.sweep.dir).absolute())
    except OmegaConfBaseException as error:
        raise ConfigError(f"{error.full_key}: {str(error).splitlines()[0]}") from None
    for key, value in job.sweeper.items():
        OmegaConf.update(sweeper, key, value, merge=False)
    settings, own = _plain(sweeper), {key: value for key, value in _plain(config).items() if key != "hydra"}
    settings["params"] = flatten(settings.get("params") or {})
    import_targets(own)
    space, conditions = _custom_space(settings, config) if settings.get("custom_search_space") else ({}, {})
    return Facts(flatten(own), settings, folder, _digests(job.data), space, conditions)


def _plain(config: object, resolve: bool = False) -> dict[str, Any]:
    return dict(
        json.loads(json.dumps(OmegaConf.to_container(config, resolve=resolve, enum_to_str=True), default=str))
    )


def _digests(root: Path) -> dict[str, str]:
    """Of the project's modules that the script and its config have imported."""
    files = {Path(file) for module in list(sys.modules.values()) if (file := vars(module).get("__file__"))}
    own = (f for f in files if f.suffix == ".py" and f.is_relative_to(root) and not own_code.is_library(f))
    return own_code.digests(
        {f.relative_to(root).as_posix(): importlib.util.decode_source(f.read_bytes()) for f in own}
    )


def _custom_space(sweeper: dict[str, Any], config: DictConfig) -> tuple[dict[str, str], dict[str, Any]]:
    import optuna

    name = sweeper["custom_search_space"]
    try:
        function = resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ConfigError(f"Cannot import hydra.sweeper.custom_search_space '{name}': {error}.") from None
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    parsed = OverridesParser.create().parse_overrides(
        [f"{key}={text}" for key, text in sweeper["params"].items()]
    )
    stated = {each.get_key_element(): _distribution(each) for each in parsed if each.is_sweep_override()}
    draws, space = [study.ask(stated) for _ in range(DRAWS)], dict[str, str]()
    for draw in draws:
        function(config, draw)
        for key, text in (
            (k, _expression(each)) for k, each in draw.distributions.items() if k not in stated
        ):
            if space.setdefault(key, text) != text:
                raise ConfigError(
                    f"{name} gives {key} a range that moves with other keys, and a sweep needs "
                    "one fixed space. "
                    "Search the difference or the ratio instead."
                )
    points = [{key.lstrip("+"): value for key, value in draw.params.items()} for draw in draws]
    rare = [key for key in (key.lstrip("+") for key in space) if not all(key in point for point in points)]
    return space, {key: _condition(key, points, name) for key in rare}


def _distribution(override: Any) -> Any:
    from optuna import distributions

    if override.is_interval_sweep():
        return distributions.FloatDistribution(override.value().start, override.value().end)
    values = override.sweep_iterator()
    return distributions.CategoricalDistribution(
        [v if isinstance(v, int | float) else getattr(v, "text", str(v)) for v in values]
    )


def _expression(distribution: Any) -> str:
    if hasattr(distribution, "choices"):
        return f"choice({','.join(map(json.dumps, distribution.choices))})"
    low, high, step = distribution.low, distribution.high, distribution.step
    if low == high or step not in (None, 1) or (step and isinstance(low, float)):
        return f"range({low},{high + (step or 1) / 2 if isinstance(low, float) else high + 1},{step or 1})"
    text = f"int(interval({low},{high}))" if isinstance(low, int) else f"interval({low},{high})"
    return f"tag({'log' if distribution.log else 'linear'},{text})"


def _condition(key: str, points: list[dict[str, Any]], name: str) -> dict[str, list[Any]]:
    """The one other key whose value tells whether this one is drawn."""
    for parent in dict.fromkeys(other for point in points for other in point if other != key):
        values = list(dict.fromkeys(point.get(parent) for point in points if key in point))
        if len(values) < DRAWS / 10 and all(
            (key in p) == (parent in p and p[parent] in values) for p in points
        ):
            return {parent: values}
    raise ConfigError(
        f"{name} draws {key} under a condition that is not one other key's value. Use sweep.when."
    )
