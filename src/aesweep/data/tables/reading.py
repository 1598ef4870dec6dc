"""Any table as blocks of Arrow columns, which know where in the user's file each row lies."""

import re
import zipfile
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from aesweep.data.arrays import checked
from aesweep.data.dataset import BLOCK_VALUES, Array, slices
from aesweep.data.tables.cells import CellReader, Cells, is_text, tidy
from aesweep.data.tables.layout import TOP_ROWS, column_names, find_layout, has_content
from aesweep.errors import DataError, suggest

ARRAY_LABEL = "y"
PARQUET_SUFFIXES = (".parquet", ".pq")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_TOTAL = re.compile(r"\s*((grand |sub)?totals?|sum|summe|gesamt):?\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Matrix(Mapping[str, Cells]):
    """Columns that are one array of numbers already, which is many times faster to read whole."""

    values_by_row: Array
    positions: dict[str, int]
    names: Sequence[str]
    others: Mapping[str, Cells] = field(default_factory=dict)
    """Those of the `names` that are not in the array."""

    def __getitem__(self, name: str) -> Cells:
        if name in self.others:
            return self.others[name]
        return pa.array(self.values_by_row[:, self.positions[name]], from_pandas=True)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)


@dataclass(frozen=True)
class Block:
    table: Table
    start: int
    """The number of data rows before this block."""
    columns: Mapping[str, Cells]

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def fault(self, name: str, row: int, problem: str) -> DataError:
        value = self.columns[name][int(row)].as_py()
        shown = "nothing" if value is None else repr(str(value)[:60])
        return DataError(f"{self.table.where(self.start + row)}: column '{name}' has {shown}, {problem}")

    def learn_marks(self, reader: CellReader, names: Sequence[str], usual: str | None = None) -> None:
        usual = usual or (None if self.table.separator == ";" else ".")
        if doubt := reader.learn({name: self.columns[name] for name in names}, usual):
            raise self.fault(
                *doubt,
                "whose mark may stand for decimals or for thousands. Save the file without marks for "
                "thousands and with other than three decimals, or train with data.decimal=point or comma.",
            )


class Table(ABC):
    name: str
    names: list[str]
    named = True
    """Whether the names are the user's, and not the columns' positions."""
    titles = 0
    separator: str | None = None

    @abstractmethod
    def _chunks(self) -> Iterator[Sequence[Cells] | Matrix]:
        """Consecutive rows."""

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    def where(self, row: int) -> str:
        """The place of a data row, counted from 0, as the user would look for it."""
        return f"{self.name}, row {row + 1}"

    def blocks(self, categories: Collection[str] = ()) -> Iterator[Block]:
        """Every row, in at least one block. A row of totals is refused, unless `categories` has its word."""
        start, block = 0, None
        try:
            for chunk in self._chunks():
                if isinstance(chunk, Matrix):
                    yield (block := Block(self, start, chunk))
                    start += len(chunk.values_by_row)
                elif len(chunk) and len(chunk[0]):
                    yield (
                        block := Block(self, start, dict(zip(self.names, map(_simple, chunk), strict=True)))
                    )
                    start += len(chunk[0])
        except (OSError, EOFError, UnicodeError, pa.ArrowException) as error:
            raise DataError(f"Cannot read {self.name}: {error}") from None
        if not start:
            raise DataError(f"{self.name} has no rows of data.")
        last = block.columns if block and start > 1 else {}
        for name, cells in (last.others if isinstance(last, Matrix) else last).items():
            word = cells[-1].as_py() if is_text(cells) else None
            if word and _TOTAL.fullmatch(word) and word not in (*categories, *cells[:-1].to_pylist()):
                assert block
                raise block.fault(
                    name, len(block) - 1, "so this row sums the others and is no sample. Delete it."
                )

    def find(self, wanted: str | int) -> str | None:
        """The column of this name, in whichever letter case."""
        wanted = tidy(str(wanted))
        if wanted in self.positions:
            return wanted
        alike = [name for name in self.names if name.casefold() == wanted.casefold()]
        return alike[0] if len(alike) == 1 else None

    def column(self, wanted: str | int, key: str) -> str:
        if (name := self.find(wanted)) is None:
            raise DataError(
                f"{key}: {self.name} has no column '{wanted}'. {suggest(str(wanted), self.names[:50])}"
            )
        return name


def _simple(cells: Cells) -> Cells:
    """One array of numbers, booleans, times or text."""
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    cells = cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells
    kind = cells.type
    if pa.types.is_null(kind) or pa.types.is_string_view(kind) or pa.types.is_large_string(kind):
        return cells.cast(pa.string())
    if pa.types.is_primitive(kind) or pa.types.is_string(kind) or pa.types.is_decimal(kind):
        return cells
    return pa.array([None if value is None else str(value) for value in cells.to_pylist()], pa.string())


class ArrayTable(Table):
    named = False

    def __init__(self, samples: Array, labels: Array | None = None, name: str = "The array") -> None:
        self.name, self.samples, self.labels = name, checked(samples, name), labels
        self.width = self.samples[0].size
        self.names = column_names(None, self.width) + [ARRAY_LABEL] * (labels is not None)

    def _chunks(self) -> Iterator[Sequence[Cells] | Matrix]:
        kind = np.uint8 if self.samples.dtype == bool else self.samples.dtype.newbyteorder("=")
        for rows in slices(len(self.samples), self.width):
            values = np.asarray(self.samples[rows].reshape(-1, self.width), kind)
            labels = {} if self.labels is None else {ARRAY_LABEL: _simple(pa.array(self.labels[rows]))}
            yield Matrix(
                values, {name: self.positions[name] for name in self.names[: self.width]}, self.names, labels
            )


class FrameTable(Table):
    def __init__(self, frame: pd.DataFrame) -> None:
        self.name, self.frame = "The DataFrame", frame
        self.names = column_names(frame.columns.tolist(), frame.shape[1])

    def _chunks(self) -> Iterator[Sequence[Cells] | Matrix]:
        """The columns of the commonest type of number stay one array."""
        kinds = self.frame.dtypes.tolist()
        numbers = (kind for kind, _ in Counter(kinds).most_common() if isinstance(kind, np.dtype))
        usual = next((kind for kind in numbers if kind.kind in "iuf"), None)
        inside = np.array([kind is usual for kind in kinds], bool)
        positions = {name: position for position, name in enumerate(compress(self.names, inside))}
        for rows in slices(len(self.frame), max(1, len(self.names))):
            part = self.frame.iloc[rows]
            if not positions:
                yield [from_series(series) for _, series in part.items()]
                continue
            others = {
                self.names[n]: _simple(from_series(part.iloc[:, int(n)])) for n in np.flatnonzero(~inside)
            }
            yield Matrix((part.iloc[:, inside] if others else part).to_numpy(), positions, self.names, others)


def from_series(series: object) -> Cells:
    try:
        return pa.array(series, from_pandas=True)
    except pa.ArrowException, TypeError, OverflowError:  # Numbers and words mixed, as they are in a file.
        return pa.array(pd.Series(series).astype("string"), from_pandas=True)


class ParquetTable(Table):
    def __init__(self, path: Path) -> None:
        self.name = str(path)
        try:
            self.file = pq.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False)
        except (OSError, pa.ArrowException) as error:
            raise DataError(f"Cannot read {path} as Parquet: {error}") from None
        self.stored = [name for name in self.file.schema_arrow.names if not name.startswith("__index_level_")]
        self.names = column_names(self.stored, len(self.stored))

    def _chunks(self) -> Iterator[Sequence[Cells]]:
        for batch in self.file.iter_batches(
            max(1, BLOCK_VALUES // max(1, len(self.names))), columns=self.stored
        ):
            yield batch.columns


class Sheet(Table):
    """One sheet of a workbook, held as text so that it is read by the same rules as a CSV file."""

    def __init__(self, path: Path, header: bool | None, sheet: str | int | None, only_will_do: bool) -> None:
        self.name = str(path)
        self.lines, rows = _sheet_rows(path, sheet, only_will_do)
        layout = find_layout(rows[:TOP_ROWS], header)
        self.titles, self.named, self.above = layout.titles, layout.header is not None, layout.rows_above
        width = max(map(len, rows))
        self.names = column_names(layout.header, width)
        self.columns = [
            pa.array([row[n] or None if n < len(row) else None for row in rows[self.above :]], pa.string())
            for n in range(width)
        ]

    def _chunks(self) -> Iterator[Sequence[Cells]]:
        for rows in slices(len(self.columns[0]), len(self.columns)):
            yield [column[rows] for column in self.columns]

    def where(self, row: int) -> str:
        return f"{self.name}, row {self.lines[self.above + row]}"


def _sheet_rows(
    path: Path, wanted: str | int | None, only_will_do: bool
) -> tuple[list[int], list[list[str]]]:
    """The numbers and cells of the rows with content, in the named sheet or else the largest visible one."""
    try:
        with CalamineWorkbook.from_path(path) as book:
            if only_will_do and len(book.sheet_names) == 1:
                wanted = None
            if wanted is not None and str(wanted) not in book.sheet_names:
                raise DataError(f"{path} has no sheet '{wanted}'. {suggest(str(wanted), book.sheet_names)}")
            shown = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
            sheets = [
                book.get_sheet_by_name(name, load_merged_cells=False)
                for name in (shown if wanted is None else [str(wanted)])
            ]
    except (CalamineError, OSError, zipfile.BadZipFile) as error:
        raise DataError(f"Cannot read {path} as a workbook: {error}") from None
    sheet = max(sheets, key=lambda each: each.height * each.width)
    texts = ([_cell_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False))
    rows = {number: row for number, row in enumerate(texts, 1) if has_content(row)}
    if not rows:
        raise DataError(f"{path} is empty.")
    return list(rows), list(rows.values())


def _cell_text(cell: object) -> str:
    if isinstance(cell, float):  # Three decimals could pass for thousands.
        text = repr(cell).removesuffix(".0")
        return f"{text}0" if text[-4:-3] == "." and "e" not in text else text
    return str(cell)
