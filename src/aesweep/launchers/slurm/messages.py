"""Jobs and replies as files: JSON for the structure and safetensors for the arrays, with no pickle."""

import dataclasses
import json
import pkgutil
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load, save

from aesweep.data.dataset import Array
from aesweep.errors import AesweepError
from aesweep.files import atomic

FORMAT = 1


def write(path: Path, message: object) -> None:
    arrays: dict[str, Array] = {}
    structure = json.dumps([FORMAT, _pack(message, arrays)])
    with atomic(path) as partial:
        partial.write_bytes(save(arrays | {"structure": np.frombuffer(structure.encode(), np.uint8)}))


def read(path: Path) -> Any:
    arrays = load(path.read_bytes())
    version, structure = json.loads(arrays["structure"].tobytes())
    if version != FORMAT:
        raise AesweepError("The workers and the coordinator run different versions of aesweep.")
    return _unpack(structure, arrays)


def _pack(value: Any, arrays: dict[str, Array]) -> Any:
    """A JSON scalar, or a list that begins with the value's kind."""
    name = f"{type(value).__module__}:{type(value).__qualname__}"
    match value:
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case np.ndarray():
            arrays[str(len(arrays))] = np.asarray(value, order="C")
            return ["array", str(len(arrays) - 1)]
        case bytes():
            return ["bytes", _pack(np.frombuffer(value, np.uint8), arrays)]
        case Path():
            return ["path", str(value)]
        case list() | tuple():
            return ["list" if isinstance(value, list) else "tuple", *(_pack(each, arrays) for each in value)]
        case dict():
            return ["dict", *(_pack(pair, arrays) for pair in value.items())]
        case Exception():
            return ["error", name, str(value)]
    fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
    return ["record", name, _pack(fields, arrays)]


def _unpack(packed: object, arrays: dict[str, Array]) -> Any:
    if not isinstance(packed, list):
        return packed
    match [packed[0], *(_unpack(each, arrays) for each in packed[1:])]:
        case ["array", key]:
            return arrays[key]
        case ["bytes", array]:
            return array.tobytes()
        case ["path", text]:
            return Path(text)
        case ["list", *items]:
            return items
        case ["tuple", *items]:
            return tuple(items)
        case ["dict", *pairs]:
            return dict(pairs)
        case ["error", name, text] if issubclass(kind := pkgutil.resolve_name(name), Exception):
            return kind(text)
        case ["record", name, fields] if dataclasses.is_dataclass(kind := pkgutil.resolve_name(name)):
            return kind(**fields)  # type: ignore[operator]
    raise ValueError(f"A message cannot hold {packed[:2]}.")
