"""Turning composed dictionaries into the typed specs, with messages that name the key."""

import dataclasses
import typing
from collections.abc import Mapping
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from aesweep.config.compose import Config
from aesweep.data.source import Source
from aesweep.errors import ConfigError, suggest
from aesweep.interpolation import revealed
from aesweep.metrics import METRICS, Catalog, Metric
from aesweep.parts import TARGET, Part, arguments, locate
from aesweep.spec import EvaluationSpec, ModelSpec, OptimizerSpec, TrainerSpec, TrialSpec

TRIAL_KEYS = ("model", "data", "optimizer", "trainer", "evaluation", "seed", "task")
SECTIONS: dict[str, Any] = {
    "model": ModelSpec,
    "optimizer": OptimizerSpec,
    "trainer": TrainerSpec,
    "evaluation": EvaluationSpec,
}


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def validate[T](kind: type[T], values: object, key: str) -> T:
    """`values`, found under the config's `key`, as a `kind`."""
    try:
        return typing.cast(T, _adapter(typing.cast(Any, kind)).validate_python(values))
    except ValidationError as invalid:
        error = invalid.errors()[0]
    name = ".".join([key, *map(str, error["loc"][:1])])
    if error["type"] == "unexpected_keyword_argument":
        known = [f"{key}.{field.name}" for field in dataclasses.fields(kind) if field.name != "own"]  # type: ignore[arg-type]
        raise ConfigError(f"There is no key '{name}'. {suggest(name, known + _BESIDE.get(key, []))}")
    if error["type"] == "value_error":
        raise ConfigError(f"{key}.{error['ctx']['error']}.")
    if error["type"] == "missing":
        raise ConfigError(f"{name} must be set.")
    hint = (
        " To search whole numbers, write int(interval(LOW,HIGH))."
        if error["type"] == "int_from_float"
        else ""
    )
    raise ConfigError(f"{name}={error['input']!r} is not allowed: {error['msg'].lower()}.{hint}")


_BESIDE = {"data": ["data.batch_size", "data.window"]}
"""Keys of a section that another spec reads."""


def validate_part[T](part: Any, base: type[T], key: str) -> T:
    """The dataclass that a section's `_target_` names, built from the section's other keys."""
    kind = locate(validate(Part, part, key))
    if not (isinstance(kind, type) and issubclass(kind, base)):
        raise ConfigError(f"{key}.{TARGET} must name a subclass of {base.__module__}.{base.__name__}.")
    return validate(kind, arguments(part), key)


def own_metrics(parts: Mapping[str, Part], further: Catalog) -> dict[str, Metric]:
    """`further`, and those of `evaluation.custom_metrics`."""
    metrics = dict(further)
    for name, part in parts.items():
        key, settings = f"evaluation.custom_metrics.{name}", arguments(part)
        if not (name.isidentifier() and name.isascii()) or name in METRICS or name in further:
            raise ConfigError(f"{key}: the name must be a new one, of letters, digits and underscores.")
        if TARGET not in part or settings.pop("direction", None) not in ("minimize", "maximize"):
            raise ConfigError(f"{key} needs a {TARGET}, and a direction: minimize or maximize.")
        metrics[name] = Metric(part[TARGET], part["direction"] == "maximize", settings=settings)
    return metrics


def trial_spec(config: Config, further: Catalog | None = None) -> TrialSpec:
    """`further` are the tasks' metrics."""
    given = {key: revealed(config, key) for key in SECTIONS}
    if TARGET in (part := given["optimizer"]):
        shared = {key: part[key] for key in ("name", "lr", "weight_decay", "schedule") if key in part}
        given["optimizer"] = shared | {"own": {key: part[key] for key in part if key not in shared}}
    sections: dict[str, Any] = {key: validate(kind, given[key], key) for key, kind in SECTIONS.items()}
    sections["metrics"] = own_metrics(sections["evaluation"].custom_metrics, further or {})
    batch_size = validate(
        int, validate(Part, config["data"], "data").get("batch_size", 64), "data.batch_size"
    )
    try:
        return TrialSpec(**sections, batch_size=batch_size, seed=validate(int, config["seed"], "seed"))
    except ValueError as error:
        raise ConfigError(f"{error}.") from None


def data_source(config: Config) -> Source:
    """The source that `data` describes. Any other class is taken for a LightningDataModule."""
    part = {
        key: value for key, value in revealed(config, "data").items() if f"data.{key}" not in _BESIDE["data"]
    }
    if "window" in config["data"] and config["model"].get("window") is None and TARGET not in config["model"]:
        part["window"] = config["data"]["window"]  # Refused below, unless it is a DataModule's own.
    kind = locate(part)
    if isinstance(kind, type) and issubclass(kind, Source):
        return validate(kind, arguments(part), "data")
    own = {field.name: part.pop(field.name) for field in dataclasses.fields(Source) if field.name in part}
    wrapper: type[Source] = locate({TARGET: "aesweep.data.datamodule.FromDataModule"})
    return validate(wrapper, {"module": part, **own}, "data")
