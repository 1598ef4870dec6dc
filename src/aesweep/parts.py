"""Building an object from a mapping with a `_target_`, as Hydra does but without needing Hydra."""

import inspect
import pkgutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from aesweep.errors import ConfigError, suggest

Part = dict[str, Any]
TARGET = "_target_"


def allow_own_parts() -> None:
    """Let a `_target_` name a module in the working folder, which is searched last and so hides nothing."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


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


def arguments(part: Part) -> dict[str, Any]:
    return {key: value for key, value in part.items() if key != TARGET}


def build(part: Part, **offered: Any) -> Any:
    """Call the part's target with its arguments, plus those of `offered` that it has a parameter for."""
    target = locate(part)
    signature = inspect.signature(target)
    names = signature.parameters
    given = {key: value for key, value in offered.items() if key in names} | arguments(part)
    try:
        signature.bind(**given)
    except TypeError as error:
        unknown = [key for key in given if key not in names]
        hint = suggest(unknown[0], names.keys() - offered.keys()) if unknown else ""
        reason = f"has no setting '{unknown[0]}'" if unknown else f"is {error}"
        raise ConfigError(f"{part[TARGET]} {reason}. {hint}".strip()) from None
    return target(**given)
