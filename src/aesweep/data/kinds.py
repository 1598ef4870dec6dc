"""What differs between kinds of data. Each kind is a folder here, whose `__init__.py` has its `KIND`."""

from dataclasses import dataclass
from functools import cache

from aesweep.imports import subpackages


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
    recognises: str | None = None
    """For a kind whose files pass for tables: a function from a path to whether it is one of them."""


@cache
def kinds() -> dict[str, DataKind]:
    return {folder.KIND.name: folder.KIND for folder in subpackages("aesweep.data")}
