"""Tab completion, through argcomplete: commands, flags, sweeps' names, config keys and their choices."""

import argparse
import contextlib
import dataclasses
import typing
from pathlib import Path
from typing import Any

import argcomplete
from argcomplete.completers import FilesCompleter

from aesweep import own_code
from aesweep.config import locations
from aesweep.errors import AesweepError
from aesweep.parts import TARGET, locate
from aesweep.store.storage import Storage


def script(arguments: argparse.Namespace) -> None:
    print(argcomplete.shell_integration.shellcode(["aesweep"], shell=arguments.shell))


def candidates(
    prefix: str, action: argparse.Action, parsed_args: argparse.Namespace, **_: object
) -> list[str]:
    sweep_names = Storage().sweep_names
    match action.dest:
        case "overrides" if parsed_args.file or parsed_args.command != "sweep":
            with contextlib.suppress(AesweepError), own_code.importable(Path.cwd()):
                return _overrides(prefix, parsed_args)
        case "name" | "names" | "sweep":
            return sweep_names()
        case "model":
            return sweep_names() or _files(prefix)
        case "file":
            return [*locations.sweep_files(Path()), *map(str, Path().glob("*.yaml"))]
    return []  # The shell then offers files.


def _files(prefix: str) -> list[str]:
    return list(FilesCompleter()(prefix))


def _overrides(prefix: str, typed: argparse.Namespace) -> list[str]:
    key, equals, value = prefix.partition("=")
    if not equals:
        return [f"{each}=" for each in _keys(typed)]
    if key.endswith(("path", "root")):
        return [f"{key}={path}" for path in _files(value)]
    chosen = prefix[: max(prefix.rfind(","), len(key)) + 1]
    options = locations.options(Path(), key)
    return [chosen + option for option in options or _literals(_keys(typed).get(key))]


def _keys(typed: argparse.Namespace) -> dict[str, Any]:
    """Each key that the command so far can take, with its type where that is known."""
    from aesweep.config.compose import Composer
    from aesweep.config.request import Request
    from aesweep.config.sweep_spec import SweepSpec
    from aesweep.config.typed import SECTIONS
    from aesweep.parts import flatten

    request = Request()
    if typed.file:
        request.add_file(typed.file)
    request.add_overrides(typed.overrides or ())
    config = Composer(request.root).compose(request.settings)
    specs = SECTIONS | {"sweep": SweepSpec} | {key: locate(config[key]) for key in ("data", "launcher")}
    keys = dict.fromkeys(
        [*locations.groups(request.root), *(key for key in flatten(config) if not key.endswith(TARGET))]
    )
    for section, spec in specs.items():
        for field in dataclasses.fields(spec) if dataclasses.is_dataclass(spec) else ():
            keys[f"{section}.{field.name}"] = field.type
    del keys["optimizer.own"]
    return keys


def _literals(kind: object) -> list[str]:
    if kind is bool:
        return ["true", "false"]
    return [kind] if isinstance(kind, str) else [x for each in typing.get_args(kind) for x in _literals(each)]
