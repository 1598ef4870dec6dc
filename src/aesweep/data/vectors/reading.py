"""Vectors from arrays, safetensors, list columns and tables of numbers, a block at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aesweep.data.arrays import ARRAY_SUFFIXES, checked, load_array
from aesweep.data.codec import Raw
from aesweep.data.dataset import Array, slices
from aesweep.data.tables.cells import CellReader, exact
from aesweep.data.tables.columns import Column, read_values
from aesweep.data.tables.opening import open_table
from aesweep.data.tables.reading import PARQUET_SUFFIXES, ParquetTable, Table, from_series
from aesweep.data.tables.survey import survey
from aesweep.data.vectors.source import shards
from aesweep.errors import DataError, suggest

LIST_ROWS = 2048


@dataclass(frozen=True)
class Vectors:
    values: Array
    beside: dict[str, Array] = field(default_factory=dict)
    """A table's other columns."""
    columns: Sequence[str] = ()
    """Those that held the values, if each had its own."""


def _is_vector(kind: pa.DataType) -> bool:
    listed = pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    return bool(listed and pa.types.is_floating(kind.value_type))


def holds_vectors(path: str) -> bool:
    if (suffix := Path(path).suffix.lower()) in PARQUET_SUFFIXES:
        return any(map(_is_vector, ParquetTable(Path(path)).file.schema_arrow.types))
    return suffix == ".safetensors"


def _chosen(names: Sequence[str], key: str | None, where: str) -> str:
    if key in names or (len(names) == 1 and not key):
        return key or names[0]
    if key:
        raise DataError(f"{where} has no vectors under '{key}'. {suggest(key, names)}")
    raise DataError(
        f"{where} has {len(names)} sets of vectors: {', '.join(names[:8])}. Choose one with data.key."
    )


def _of_array(samples: Array, name: str) -> Iterator[Vectors]:
    """Leading axes, such as those of sequences and positions, all count rows."""
    samples = np.atleast_2d(checked(samples, name))
    for block in slices(len(samples), samples[0].size):
        yield Vectors(np.asarray(samples[block]).reshape(-1, samples.shape[-1]))


def _of_safetensors(path: Path, key: str | None) -> Iterator[Vectors]:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "pt") as file:  # NumPy has no bfloat16.
            every = {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118  It is not a mapping.
            names = [n for n, each in every.items() if len(each.get_shape()) > 1 and "F" in each.get_dtype()]
            stored = every[_chosen(names, key, str(path))]
            rows, *rest = stored.get_shape()
            for block in slices(rows, max(1, int(np.prod(rest)))):
                part = stored[block.start : min(rows, block.stop)]
                yield from _of_array(
                    (part if stored.get_dtype() == "F16" else part.float()).numpy(), str(path)
                )
    except (OSError, SafetensorError) as error:
        raise DataError(f"Cannot read {path} as safetensors: {error}") from None


def _of_lists(batches: Iterable[pa.RecordBatch], key: str | None, name: str) -> Iterator[Vectors]:
    done = 0
    for batch in filter(len, batches):
        column = _chosen([each.name for each in batch.schema if _is_vector(each.type)], key, name)
        lengths = pc.list_value_length(batch[column]).fill_null(0).to_numpy()
        if len(odd := np.flatnonzero((lengths != lengths[0]) | (lengths == 0))):
            raise DataError(
                f"{name}, row {done + odd[0] + 1}: '{column}' has {lengths[odd[0]]} values, where every row "
                "needs the same number."
            )
        beside = {
            each.name: exact(batch[each.name]) for each in batch.schema if not pa.types.is_nested(each.type)
        }
        yield Vectors(batch[column].flatten().to_numpy(zero_copy_only=False).reshape(len(batch), -1), beside)
        done += len(batch)


def _of_columns(table: Table, columns: Sequence[str]) -> Iterator[Vectors]:
    reader = CellReader((), None)
    if columns and table.named:
        names = [table.column(name, "The model reads a column") for name in columns]
    elif table.named:
        names = [
            name for name, own in survey(table, reader, table.names, ()).items() if own.role(True) == "number"
        ]
    else:
        names = table.names
    if not names:
        raise DataError(f"{table.name} has neither a column of lists nor columns of numbers.")
    numeric = {name: Column(name) for name in names}
    others = [name for name in table.names if name not in numeric]
    for block in table.blocks():
        values = read_values(block, list(numeric.values()), names, reader)
        yield Vectors(
            values, {name: exact(block.columns[name]) for name in others}, names if table.named else ()
        )


def _of_one(raw: Raw, name: str, key: str | None, columns: Sequence[str]) -> Iterator[Vectors]:
    if isinstance(raw, pd.DataFrame) and any(
        isinstance(cell, list | np.ndarray) for cell in raw[:1].to_numpy().flat
    ):
        table = pa.table([from_series(each) for _, each in raw.items()], list(map(str, raw.columns)))
        return _of_lists(table.to_batches(LIST_ROWS), key, name)
    if not isinstance(raw, Path):
        return (
            _of_columns(open_table(raw), columns)
            if hasattr(raw, "iloc")
            else _of_array(np.asanyarray(raw), name)
        )
    if (suffix := raw.suffix.lower()) in ARRAY_SUFFIXES:
        return _of_array(load_array(raw)[0], name)
    if suffix == ".safetensors":
        return _of_safetensors(raw, key)
    if holds_vectors(name):
        parquet = ParquetTable(raw)
        return _of_lists(parquet.file.iter_batches(LIST_ROWS, columns=parquet.stored), key, name)
    return _of_columns(open_table(raw), columns)


def read(
    raw: Raw, key: str | None, width: int | None = None, columns: Sequence[str] = ()
) -> Iterator[Vectors]:
    """Finite vectors of one `width`, by default the first's."""
    for each in shards(raw) if isinstance(raw, str | Path) else [raw]:
        name, done = str(each) if isinstance(each, Path) else "The input", 0
        try:
            for block in _of_one(each, name, key, columns):
                if (own := block.values.shape[1]) != (width := width or own):
                    raise DataError(f"{name} has vectors of {own} values, where {width} are needed.")
                if not (finite := np.isfinite(block.values).all(1)).all():
                    raise DataError(
                        f"{name}, row {done + finite.argmin() + 1}: a value is missing or infinite."
                    )
                done += len(block.values)
                yield block
        except (OSError, pa.ArrowException) as error:
            raise DataError(f"Cannot read {name}: {error}") from None
        if not done:
            raise DataError(f"{name} has no rows.")
