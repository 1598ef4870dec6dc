"""Raw tables as a model's rows, and back."""

import contextlib
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aesweep.data.arrays import ARRAY_SUFFIXES, write_array
from aesweep.data.codec import Codec, Piece, Raw, Schema
from aesweep.data.dataset import Array, Arrays, Description, slices
from aesweep.data.tables.cells import CellReader, Cells, exact, is_text
from aesweep.data.tables.columns import Column, Encoding, read_values
from aesweep.data.tables.layout import UNNAMED
from aesweep.data.tables.opening import open_table
from aesweep.data.tables.reading import ArrayTable, Block, FrameTable, Table, from_series
from aesweep.data.tables.writing import write_table
from aesweep.errors import DataError, suggest


@dataclass(frozen=True)
class Origin:
    block: Block
    names: list[str]
    """The input's name for each of the model's columns."""
    decimal: str


@dataclass(frozen=True)
class TableFormat:
    """How the training file was read. A DataModule's rows have none of it."""

    columns: list[dict[str, Any]] = field(default_factory=list)
    roles: dict[str, str] = field(default_factory=dict)
    named: bool = False
    missing: Sequence[str] = ()
    header: bool | None = None
    sheet: str | int | None = None
    decimal: str | None = None
    dialect: Sequence[str | None] = (None, None)
    """The separator, and the decimal mark that its numbers showed."""
    format: int = 2


class TableCodec(Codec):
    def __init__(self, description: Description, arrays: Arrays) -> None:
        self.shape, self.stored = description.shape, TableFormat(**description.codec)
        self.columns = [Column(**column) for column in self.stored.columns] or [
            Column(str(n), scale=description.divisor) for n in range(math.prod(self.shape))
        ]
        self.encoding = Encoding(self.columns)
        self.parts, self.owners = tuple(column.name for column in self.columns), self.encoding.owners
        self.roles = self.stored.roles or dict.fromkeys(self.parts, "number")

    @property
    def units(self) -> Array:
        return np.take(self.encoding.scales, self.owners)

    @property
    def zeros(self) -> Array:
        return np.take(self.encoding.centres, self.owners)

    def schema(self, rows: Array) -> Schema:
        return [
            (
                column.name if self.stored.named else None,
                column.categories is None and bool((np.abs(own - own.round()) > 1e-5 * column.scale).any()),
            )
            for column, own in zip(self.columns, self.encoding.decode(rows), strict=True)
        ]

    def read(self, raw: Raw) -> Iterator[Piece]:
        if isinstance(raw, np.ndarray) and raw.ndim == 1 and len(self.columns) > 1:
            raw = raw[None]
        table = open_table(raw, self.stored.header, self.stored.sheet, only_sheet_will_do=True)
        separator, mark = self.stored.dialect
        stated = self.stored.decimal if separator == table.separator else None
        names, reader = self._match(table), CellReader(self.stored.missing, stated)
        for whole in table.blocks([word for column in self.columns for word in column.categories or ()]):
            values = read_values(
                whole, self.columns, names, reader, mark if separator == table.separator else None
            )
            parts = slices(len(whole), len(self.owners))  # Categories can make a block many times wider.
            for rows in parts:
                cut = whole.columns if len(parts) == 1 else {n: c[rows] for n, c in whole.columns.items()}
                origin = Origin(Block(table, whole.start + rows.start, cut), names, reader.mark or ".")
                yield Piece(self.encoding.encode(values[rows]), origin)

    def _match(self, table: Table) -> list[str]:
        """By name where both sides have names, else by position."""
        present = set(table.names)
        found = [name if name in present else table.find(name) for name in self.parts]
        if table.named and all(found):
            return [name for name in found if name]
        if table.named and self.stored.named:
            absent = [name for name, match in zip(self.parts, found, strict=True) if not match]
            spare = present - set(self.roles)
            hint = suggest(absent[0], spare) if 0 < len(spare) <= 50 else ""
            lacks = ", ".join(f"'{name}'" for name in absent[:8]) + (" and more" if len(absent) > 8 else "")
            raise DataError(f"{table.name} lacks columns that the model reads: {lacks}. {hint}".strip())
        given = table.names[: table.width] if isinstance(table, ArrayTable) else table.names
        given = given if len(given) == len(self.parts) else [n for n in given if n != f"{UNNAMED}0"]
        if len(given) == len(self.parts):
            return given
        if len(given) == len(self.roles) and not isinstance(table, ArrayTable):
            beside = dict(zip(self.roles, given, strict=True))
            return [beside[name] for name in self.parts]
        raise DataError(f"{table.name} has {len(given)} columns, and the model reads {len(self.parts)}.")

    def ids(self, piece: Piece) -> dict[str, Array]:
        if piece.origin is None:
            return dict(piece.ids)
        block = piece.origin.block
        found = (
            block.table.find(name) for name, role in self.roles.items() if role in ("id", "group", "time")
        )
        return {name: exact(block.columns[name]) for name in found if name and block.table.named}

    def restore(self, piece: Piece) -> pd.DataFrame | Array:
        table = piece.origin and piece.origin.block.table
        if isinstance(table, ArrayTable) or (table is None and not self.stored.named):
            with contextlib.suppress(DataError):
                return self._as_array(piece)
        if isinstance(table, FrameTable) and piece.kept is None:
            return self._as_frame(piece, table)
        frame: pd.DataFrame = self._as_table(piece).to_pandas(integer_object_nulls=True)
        if isinstance(table, FrameTable):
            return _replaced(table, piece.origin.block.start, piece.origin.names, frame[piece.origin.names])
        return frame

    def _as_frame(self, piece: Piece, table: FrameTable) -> pd.DataFrame:
        """With its numbers in one step, as a wide row would spend its time on the columns' number."""
        encoding, origin = self.encoding, piece.origin
        numeric = np.delete(np.arange(len(self.columns)), encoding.categorical)
        parts = [pd.DataFrame(encoding.numbers(piece.rows)[numeric].T, copy=False)]
        for position in encoding.categorical:
            cells = _like(
                encoding.category(piece.rows, position), origin.block.columns[origin.names[position]]
            )
            parts.append(cells.to_pandas(integer_object_nulls=True))
        names = [origin.names[position] for position in (*numeric.tolist(), *encoding.categorical)]
        return _replaced(table, origin.block.start, names, *parts)

    def _as_array(self, piece: Piece) -> Array:
        """The model's columns alone, as an array has no room for the others."""
        try:
            values = np.column_stack([each.astype(float) for each in self.encoding.decode(piece.rows)])
        except ValueError:
            raise DataError("An array cannot hold this table's categories. Write a .csv file.") from None
        table = piece.origin and piece.origin.block.table
        if not isinstance(table, ArrayTable):
            return values.reshape(-1, *self.shape) if len(self.shape) > 1 else values
        if piece.kept is not None:
            given = table.samples[piece.origin.block.start :][: len(values)].reshape(values.shape)
            values = np.where(piece.kept[:, self.encoding.starts[:-1]], given, values)
        kind = np.float32 if table.samples.dtype == np.float32 else np.float64
        return values.reshape(-1, *table.samples.shape[1:]).astype(kind)

    def _as_table(self, piece: Piece) -> pa.Table:
        origin = piece.origin
        columns = (
            dict(origin.block.columns)
            if origin
            else {name: _id_cells(ids) for name, ids in piece.ids.items()}
        )
        decoded = self.encoding.decode(piece.rows)
        names = origin.names if origin else self.parts
        for name, values, feature in zip(names, decoded, self.encoding.starts, strict=False):
            cells = _like(values, columns[name] if origin else None)
            if piece.kept is not None:
                cells = _with_gaps_filled(columns[name], cells, piece.kept[:, feature], origin.decimal)
            columns[name] = cells
        return pa.table(
            {n: c for n, c in columns.items() if not (n.startswith(UNNAMED) and self.roles.get(n) == "empty")}
        )

    def write(self, pieces: Iterable[Piece], path: Path) -> None:
        if path.suffix.lower() in ARRAY_SUFFIXES:
            write_array(map(self._as_array, pieces), path)
            return
        rest = iter(pieces)
        first = next(rest)
        separator = first.origin and first.origin.block.table.separator
        dialect = (separator, first.origin.decimal) if separator in (",", ";", "\t", "|") else (",", ".")
        write_table(map(self._as_table, chain([first], rest)), path, *dialect)


def _like(values: Array, given: Cells | None) -> Cells:
    """Categories that came as numbers or booleans go back as such."""
    cells = pa.array(values, pa.string() if values.dtype == object else None, from_pandas=True)
    with contextlib.suppress(pa.ArrowException):
        return cells.cast(given.type) if is_text(cells) and given is not None else cells
    return cells


def _replaced(table: FrameTable, start: int, names: list[str], *parts: pd.DataFrame) -> pd.DataFrame:
    """The DataFrame's rows from `start`, with these columns taken from the `parts`, all in one step."""
    original, places = (
        table.frame.iloc[start : start + len(parts[0])],
        [table.positions[name] for name in names],
    )
    if len(kept := np.delete(np.arange(original.shape[1]), places)):
        parts += (original.iloc[:, kept].reset_index(drop=True),)
    joined = pd.concat(parts, axis=1, ignore_index=True).iloc[:, np.argsort(np.concatenate([places, kept]))]
    return joined.set_axis(original.index).set_axis(original.columns, axis=1)


def _with_gaps_filled(given: Cells, rebuilt: Cells, kept: Array, decimal: str) -> Cells:
    """The given cells, in their own type and spelling, with the rebuilt ones where they are missing."""
    if pa.types.is_floating(rebuilt.type) and is_text(given):
        rebuilt = pc.replace_substring(rebuilt.cast(pa.string()), ".", decimal)
    elif pa.types.is_floating(rebuilt.type) and not pa.types.is_floating(given.type):
        rebuilt = pc.round(rebuilt, getattr(given.type, "scale", 0))
    return pc.if_else(kept, given, rebuilt.cast(given.type, safe=False))


def _id_cells(ids: Array) -> Cells:
    cells = from_series(ids)
    return cells.cast(pa.string()) if pa.types.is_null(cells.type) else cells
