"""Writing a table in pieces, whole or not at all, so that no text in it can run as a formula."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from aesweep.data.arrays import ARRAY_SUFFIXES, write_array
from aesweep.data.tables.cells import FORMULA, Cells, as_numpy, is_numeric, is_text
from aesweep.data.tables.reading import PARQUET_SUFFIXES, from_series
from aesweep.errors import DataError
from aesweep.files import atomic

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".data")
SUFFIXES = (*TEXT_SUFFIXES, *PARQUET_SUFFIXES, ".xlsx", *ARRAY_SUFFIXES)
SHEET_ROWS = 1_048_576
_HARMLESS = r"^[+-]+([\pL\pN .,_%]*|[\d.,]*[eE][+-]\d+)$"
"""A signed number or word. With no bracket, operator or reference to another file, it can do nothing."""
SHEET_DIGITS = 15


def write_table(
    pieces: Iterable[pd.DataFrame | pa.Table], path: Path, separator: str = ",", decimal: str = "."
) -> None:
    """`pieces` are Arrow tables or DataFrames with the same columns. The suffix names the kind of file."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise DataError(f"Cannot tell what to write from the name {path}. End it in {', '.join(SUFFIXES)}.")
    tables = map(_arrow, pieces)
    if suffix in ARRAY_SUFFIXES:
        write_array((_numbers(table, path) for table in tables), path)
        return
    with atomic(path) as partial:
        if suffix in PARQUET_SUFFIXES:
            _parquet(tables, partial)
        elif suffix == ".xlsx":
            _workbook(tables, partial)
        else:
            with partial.open("wb") as file:
                write_text(tables, file, "\t" if suffix == ".tsv" else separator, decimal)


def _arrow(table: pd.DataFrame | pa.Table) -> pa.Table:
    if isinstance(table, pa.Table):
        return table
    return pa.table([from_series(column) for _, column in table.items()], list(table.columns))


def _numbers(table: pa.Table, path: Path) -> np.ndarray:
    for name, column in zip(table.column_names, table.columns, strict=True):
        if not is_numeric(column) and not pa.types.is_boolean(column.type):
            raise DataError(f"{path} can hold only numbers, and column '{name}' has text. Write a .csv file.")
    return np.column_stack([as_numpy(column) for column in table.columns])


def _parquet(tables: Iterator[pa.Table], path: Path) -> None:
    first = next(tables)
    with pq.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table.cast(first.schema))


def _inert(cells: Cells) -> Cells:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    marked = pc.replace_substring_regex(cells, rf"^('*{FORMULA})", r"'\1")
    return pc.if_else(pc.match_substring_regex(cells, _HARMLESS), cells, marked)


def write_text(
    pieces: Iterable[pd.DataFrame | pa.Table], file: BinaryIO, separator: str = ",", decimal: str = "."
) -> None:
    def spelt(cells: Cells) -> Cells:
        if pa.types.is_dictionary(cells.type):
            return spelt(cells.dictionary).take(cells.indices)
        if pa.types.is_floating(cells.type):
            cells = pc.if_else(pc.is_nan(cells), None, cells)
            return cells if decimal == "." else pc.replace_substring(cells.cast(pa.string()), ".", decimal)
        return _inert(cells) if is_text(cells) else cells

    def needs_quotes(cells: Cells) -> bool:
        return is_text(cells) and bool(pc.any(pc.match_substring_regex(cells, f'["\r\n{separator}]')).as_py())

    for number, table in enumerate(map(_arrow, pieces)):
        names = _inert(pa.array(table.column_names, pa.string()))
        columns = [spelt(column.combine_chunks()) for column in table.columns]
        options = pyarrow.csv.WriteOptions(
            include_header=number == 0,
            delimiter=separator,
            quoting_style="needed" if any(map(needs_quotes, columns)) else "none",
            quoting_header="needed" if needs_quotes(names) else "none",
        )
        pyarrow.csv.write_csv(pa.table(columns, names.to_pylist()), file, options)


def _sheet_cells(column: Cells) -> list[Any]:
    """A sheet's numbers have 15 digits, so longer whole ones go as text."""
    cells: list[Any] = column.to_pylist()
    whole = pa.types.is_integer(column.type) or pa.types.is_decimal(column.type)
    return [str(cell) if whole and cell and abs(cell) >= 10**SHEET_DIGITS else cell for cell in cells]


def _workbook(tables: Iterator[pa.Table], path: Path) -> None:
    from xlsxwriter import Workbook

    options = {
        "constant_memory": True,
        "strings_to_formulas": False,
        "strings_to_urls": False,
        "remove_timezone": True,
        "nan_inf_to_errors": True,
        "default_date_format": "yyyy-mm-dd hh:mm:ss",
    }
    with Workbook(path, options) as book:
        sheet, done = book.add_worksheet(), 1
        # Whatever the options say, `write` takes text in braces for an array formula.
        sheet.add_write_handler(str, lambda own, *cell: own.write_string(*cell))
        for table in tables:
            if done == 1:
                sheet.write_row(0, 0, table.column_names)
            if done + len(table) > SHEET_ROWS or table.num_columns > sheet.xls_colmax:
                raise DataError("The table is too large for a sheet. Write a .csv or .parquet file.")
            for row in zip(*map(_sheet_cells, table.columns), strict=True):
                sheet.write_row(done, 0, row)
                done += 1
