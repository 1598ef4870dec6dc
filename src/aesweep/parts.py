"""Building an object from a mapping with a `_target_`, as Hydra does but without needing Hydra."""

import inspect
import pkgutil
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from aesweep.errors import ConfigError, suggest

Part = dict[str, Any]
TARGET, PARTIAL = "_target_", "_partial_"
_DIRECTIVES = (TARGET, PARTIAL, "_args_", "_recursive_", "_convert_")


def locate(part: Part) -> Any:
    """The class or function that a part names."""
    if TARGET not in part:
        raise ConfigError(f"{part} needs a {TARGET} that names a class.")
    try:
        return pkgutil.resolve_name(part[TARGET])
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise ConfigError(f"Cannot import {TARGET} '{part[TARGET]}': {error}.") from error


def nested_parts(value: object) -> Iterator[Part]:
    """Every mapping with a `_target_` in a config, at any depth."""
    if isinstance(value, dict) and TARGET in value:
        yield value
    for inner in (
        value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    ):
        yield from nested_parts(inner)


def flatten(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """The leaves by dotted key."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        nested = isinstance(value, Mapping) and value
        flat |= flatten(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat


def arguments(part: Part) -> dict[str, Any]:
    return {key: value for key, value in part.items() if key not in _DIRECTIVES}


def build(part: Part, **offered: object) -> Any:
    """Call the part's target with its arguments, plus those of `offered` that it has a parameter for.

    As in Hydra, parts among the arguments are built first unless `_recursive_` is false, and `_partial_`
    gives the call without making it. A target takes those named in its `builds_itself` as they are.
    """
    target = locate(part)
    signature, raw = inspect.signature(target), getattr(target, "builds_itself", ())
    names, inner = signature.parameters, _built if part.get("_recursive_", True) else lambda value: value
    positional = inner(part.get("_args_", []))
    given = {key: value for key, value in offered.items() if key in names}
    given |= {key: value if key in raw else inner(value) for key, value in arguments(part).items()}
    try:
        (signature.bind_partial if part.get(PARTIAL) else signature.bind)(*positional, **given)
    except TypeError as error:
        unknown = [key for key in given if key not in names]
        hint = suggest(unknown[0], names.keys() - offered.keys()) if unknown else ""
        reason = f"has no setting '{unknown[0]}'" if unknown else f"is {error}"
        raise ConfigError(f"{part[TARGET]} {reason}. {hint}".strip()) from None
    return partial(target, *positional, **given) if part.get(PARTIAL) else target(*positional, **given)


def _built(value: object) -> Any:
    if isinstance(value, dict):
        return build(value) if TARGET in value else {key: _built(each) for key, each in value.items()}
    return list(map(_built, value)) if isinstance(value, list) else value
