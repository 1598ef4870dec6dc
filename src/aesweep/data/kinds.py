"""What differs between kinds of data. Each kind is a folder here, whose `__init__.py` has its `KIND`."""

import pkgutil
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path


@dataclass(frozen=True)
class DataKind:
    """Its classes are named and not imported, since each process needs only some of them."""

    name: str
    codec: str
    """The `Codec` between users' own inputs and a model's rows."""
    graph: str | None = None
    """The same conversion as a PyTorch module, for ONNX."""
    split: str = "aesweep.data.dataset.Split"
    has_columns: bool = False
    """Whether errors are worth showing feature by feature."""
    holds_raw_data: bool = False
    """Whether its models keep users' records, which must not travel unasked."""


@cache
def kind_named(name: str) -> DataKind:
    folders = (each.name for each in pkgutil.iter_modules([str(Path(__file__).parent)]) if each.ispkg)
    kinds: list[DataKind] = [import_module(f"{__package__}.{folder}").KIND for folder in folders]
    return next(kind for kind in kinds if kind.name == name)
