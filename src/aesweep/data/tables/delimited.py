"""Text tables. The standard library finds the separator, and Arrow parses the rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import Any

import chardet
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from aesweep.data.tables.cells import Cells, unguarded
from aesweep.data.tables.layout import TOP_ROWS, column_names, find_layout, has_content
from aesweep.data.tables.reading import Table
from aesweep.errors import DataError

SEPARATORS = ["\t", ";", "|", ","]
"""Of two that fit, the first is taken: commas also stand in numbers and in text."""
ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1250", "cp1251", "gb18030", "cp932", "cp949"),
]
"""What spreadsheets save. Among more, a lone degree sign would be taken for Thai."""
HEAD_BYTES = 1 << 22
BLOCK_BYTES = 1 << 23
_DETECTED_CHARACTERS = 20_000


class Delimited(Table):
    def __init__(self, path: Path, header: bool | None) -> None:
        self.name, self.path = str(path), path
        try:
            with pa.input_stream(path) as file:  # It unpacks .gz, .bz2 and .zst.
                head = file.read(HEAD_BYTES)
            if len(head) == HEAD_BYTES and b"\n" not in head and b"\r" not in head:
                raise _too_long(path)
            found = chardet.detect(head, max_bytes=HEAD_BYTES, include_encodings=ENCODINGS)["encoding"]
            if found is None:
                raise DataError(f"{path} is not a table. Use CSV, TSV, Parquet, XLSX, NPY or NPZ.")
            self.encoding = found.replace("ascii", "utf-8")  # Accents may begin further down.
            with self._text() as text:
                self.separator = _separator(list(islice(filter(str.strip, self._lines(text)), TOP_ROWS)))
            top = list(islice(self._records(), TOP_ROWS))
        except (OSError, UnicodeError, csv.Error) as error:
            raise DataError(f"Cannot read {path} as a table: {error}") from None
        if not top:
            raise DataError(f"{path} is empty.")
        layout = find_layout([row for _, row in top], header)
        self.titles, self.named, self.above = layout.titles, layout.header is not None, layout.rows_above
        self.skipped_lines = top[self.above - 1][0] if self.above else 0
        body = [row for _, row in top[self.above :] or top]
        self.width = Counter(map(len, body)).most_common(1)[0][0]
        self.names = column_names(
            layout.header and unguarded(pa.array(layout.header)).to_pylist(), self.width
        )
        if layout.header and (
            has_content(layout.header[self.width :])
            or any(has_content(r[len(layout.header) : self.width]) for r in body)
        ):
            raise DataError(
                f"{path}, line {self.skipped_lines}: the header has {len(layout.header)} names, but the rows "
                f"below it have {self.width} cells. Is a name missing, or a '{self.separator}' left unquoted?"
            )

    def _text(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(pa.input_stream(self.path), self.encoding, newline="")

    def _lines(self, text: io.TextIOWrapper) -> Iterator[str]:
        while line := text.readline(HEAD_BYTES):
            if len(line) == HEAD_BYTES:
                raise _too_long(self.path)
            yield line

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """The rows with content, each with its last line. Slow, so only for the top and for messages."""
        with self._text() as text:
            reader = csv.reader(
                map(self._plain, self._lines(text)), delimiter=self._delimiter, skipinitialspace=True
            )
            yield from ((reader.line_num, row) for row in reader if has_content(row))

    @property
    def _delimiter(self) -> str:
        return "\t" if self.separator in ("::", " ") else str(self.separator)

    def _plain(self, line: str) -> str:
        """The line with a separator of one character, the only kind that CSV parsers take."""
        if self.separator == " ":
            return "\t".join(line.split()) + "\n"
        return line.replace("::", "\t") if self.separator == "::" else line

    def where(self, row: int) -> str:
        try:
            return f"{self.name}, line {next(islice(self._records(), self.above + row, None))[0]}"
        except StopIteration, csv.Error:
            return super().where(row)

    def _chunks(self) -> Iterator[Sequence[Cells]]:
        done = 0
        for lines in self._whole_records():
            try:
                columns = self._parse(lines)
            except pa.ArrowInvalid:
                columns = self._parse_slowly(lines, done)
            blank = (pc.equal(pc.utf8_trim_whitespace(column), "").fill_null(True) for column in columns)
            if pc.any(first := next(blank)).as_py():
                kept = pc.invert(reduce(pc.and_, blank, first))
                columns = [column.filter(kept) for column in columns]
            done += len(columns[0])
            yield list(map(unguarded, columns)) if "'" in lines else columns

    def _whole_records(self) -> Iterator[str]:
        """The text below the header, in pieces that do not end inside a quoted cell."""
        with self._text() as text:
            for _ in range(self.skipped_lines):
                text.readline()
            while piece := text.read(BLOCK_BYTES) + next(self._lines(text), ""):
                if piece.count('"') % 2:
                    piece += _rest_of_quote(self._lines(text))
                yield (
                    piece
                    if self.separator == self._delimiter
                    else "".join(map(self._plain, piece.splitlines(True)))
                )

    def _parse(self, lines: str) -> list[Cells]:
        if re.search(f'{re.escape(self._delimiter)} +"' if '"' in lines else "^$", lines):
            raise pa.ArrowInvalid("Arrow takes a quote after a space for part of the cell.")
        if '"' in lines and lines.count('"') % 2:
            raise pa.ArrowInvalid("Arrow lets a quote that is never closed swallow the rows below it.")
        table = pyarrow.csv.read_csv(
            io.BytesIO(lines.encode()),
            pyarrow.csv.ReadOptions(column_names=self.names, block_size=BLOCK_BYTES // 2),
            pyarrow.csv.ParseOptions(delimiter=self._delimiter, newlines_in_values='"' in lines),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(self.names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        return list(table.columns)

    def _parse_slowly(self, lines: str, done: int) -> list[Cells]:
        """For what Arrow refuses: rows that are ragged only in their empty cells pass, others are named."""
        rows: list[list[Any]] = []
        reader = csv.reader(
            io.StringIO(lines, newline=""), delimiter=self._delimiter, skipinitialspace=True, strict=True
        )
        needed = max(
            (n + 1 for n, name in enumerate(self.names) if not name.startswith("Unnamed: ")), default=1
        )
        try:
            for row in filter(has_content, reader):
                if len(row) < needed or has_content(row[self.width :]):
                    raise DataError(
                        f"{self.where(done + len(rows))} has {len(row)} cell{'s' * (len(row) > 1)} where the "
                        f"other rows have {self.width}: {self._delimiter.join(row)[:80]!r}. "
                        "Mend it or delete it."
                    )
                rows.append(row + [""] * (self.width - len(row)))
        except csv.Error as error:
            raise DataError(
                f"{self.name}, data row {done + len(rows) + 1}: a quote is out of place ({error})."
            ) from None
        return [pa.array([row[n] or None for row in rows], pa.string()) for n in range(self.width)]


def _too_long(path: Path) -> DataError:
    return DataError(f"{path} has a line of over {HEAD_BYTES >> 20} MB. A table has one row on each line.")


def _rest_of_quote(text: Iterator[str]) -> str:
    """The lines up to the one that closes an open quote. A stray one, as in 5" disk, costs a few more."""
    lines = []
    for line in islice(text, 10_000):
        lines.append(line)
        if line.count('"') % 2:
            break
    return "".join(lines)


def _separator(lines: list[str]) -> str:
    """Judged from the last of the top lines, which are past any title."""
    while len(lines) > 2 and sum(map(len, lines)) > _DETECTED_CHARACTERS:
        lines = lines[1:]
    if lines and all(
        "::" in line and "," not in line.partition("::")[0] for line in lines[len(lines) // 2 :]
    ):
        return "::"
    sample = "".join(line.rstrip("\r\n") + "\n" for line in lines)
    present = [each for each in SEPARATORS if sum(each in line for line in lines) * 2 > len(lines)]
    if not present:
        spaced = lines and all(
            re.fullmatch(r"\s*[-+.\deE]+(\s+[-+.\deE]+)+\s*", line) for line in lines[1:] or lines
        )
        return " " if spaced else ","
    sniffer = csv.Sniffer()
    sniffer.preferred = present
    try:
        return sniffer.sniff(sample, "".join(present)).delimiter
    except csv.Error:  # Ragged rows, which are named when they are read.
        return present[0]
