"""Reading a column's cells as numbers, categories or times."""

import re
import unicodedata
import warnings
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from aesweep.data.dataset import Array
from aesweep.errors import DataError

type Cells = pa.Array
"""A `pyarrow.Array`."""

MISSING = frozenset({"", "na", "n/a", "nan", "null", "#n/a", "<na>", "\\n", "?"})
NO_NUMBER = MISSING | {"none", "-", "--", "\u2013", "\u2014", "."}
"""Among numbers these are missing too. Among words they may be a category."""
LARGEST = 1e150
"""Beyond this a variance overflows."""
_CURRENCY = r"^([+-]?)[$€£¥] ?| ?[$€£¥%]$"
_NUMBER = {
    mark: rf"^[+-]?((\d+|[1-9]\d{{0,2}}([{group} '\x{{2019}}]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)"
    r"([eE][+-]?\d+)?$"
    for mark, group in (".,", ",.")
}
_SAMPLE = 2000
FORMULA = r"[=+\-@\t\r]"
"""How text begins that a spreadsheet may run."""


def is_text(cells: Cells) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def is_numeric(cells: Cells) -> bool:
    kind = cells.type
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def as_numpy(cells: Cells) -> Array:
    array: Array = cells.to_numpy(zero_copy_only=False)
    return array


def tidy(text: str) -> str:
    """Text without the differences that a reader cannot see."""
    return " ".join(unicodedata.normalize("NFKC", text).replace("\0", "").split())


def fold(text: str) -> str:
    """What spellings of one category share. Codes of a letter or two keep their case."""
    text = text.rstrip(". ") or text
    return text.casefold() if len(text) > 2 else text


def unguarded(cells: Cells) -> Cells:
    """Text without the apostrophe that keeps a spreadsheet from running it."""
    return pc.replace_substring_regex(cells, rf"^'('*{FORMULA})", r"\1")


def exact(cells: Cells) -> Array:
    """As NumPy's, without turning large whole numbers into floats to make room for a gap."""
    lossy = pa.types.is_integer(cells.type) and cells.null_count
    return np.array(cells.to_pylist(), object) if lossy else as_numpy(cells)


def _bare(cells: Cells) -> Cells:
    cells = pc.replace_substring(pc.utf8_trim_whitespace(pc.utf8_normalize(cells, "NFKC")), "\u2212", "-")
    return pc.replace_substring_regex(
        pc.replace_substring_regex(cells, r"^\((.*)\)$|^(.*\d)-$", r"-\1\2"), _CURRENCY, r"\1"
    )


def _matches(cells: Cells, pattern: str) -> Array:
    return as_numpy(pc.match_substring_regex(cells, pattern).fill_null(False))


def look_numeric(texts: Sequence[str]) -> Array:
    """Which texts are a number with either decimal mark."""
    return _matches(_bare(pa.array(texts, pa.string())), "|".join(_NUMBER.values()))


class CellReader:
    """Reads the cells of one file, and remembers which decimal mark each column has shown."""

    def __init__(self, missing: Iterable[str | float] = (), decimal: str | None = None) -> None:
        markers = [str(marker).strip() for marker in missing]
        self.words = MISSING | {marker.lower() for marker in markers}
        self.markers = pa.array(sorted(NO_NUMBER | self.words))
        number = re.compile(r"[-+]?((\d+[.,]?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?)", re.IGNORECASE)
        self.values = [float(marker.replace(",", ".")) for marker in markers if number.fullmatch(marker)]
        self.decimal = decimal
        self.marks: dict[str, str] = {}

    @property
    def mark(self) -> str | None:
        """The file's decimal mark, if its columns agree on one."""
        marks = {self.decimal} if self.decimal else set(self.marks.values())
        return marks.pop() if len(marks) == 1 else None

    def learn(self, columns: dict[str, Cells], usual: str | None) -> tuple[str, int] | None:
        """Find the marks that these cells show. Returns the column and row of a number left ambiguous.

        A column such as `1,234` that both marks fit follows the other columns, or else `usual`.
        """
        doubtful = {}
        for name, cells in columns.items():
            if self.decimal or name in self.marks or not is_text(cells):
                continue
            rows = np.flatnonzero(_matches(cells, r"\d[.,]|[.,]\d"))[:_SAMPLE]
            sample = _bare(cells.take(rows))
            point, comma = (_matches(sample, _NUMBER[mark]) for mark in ".,")
            if (point | comma).sum() * 2 <= len(rows):
                continue
            if point.sum() != comma.sum():
                self.marks[name] = "." if point.sum() > comma.sum() else ","
            else:
                doubtful[name] = int(rows[(point | comma).argmax()])
        for name, row in doubtful.items():
            mark, cells = self.mark or usual, columns[name]
            decimals = mark is not None and mark in cells[row].as_py()
            # Beside 992, a value such as 1,360 is a thousand and more, whatever the other columns do.
            hundreds = _matches(cells, r"^\s*\d{3}\s*$").any() and not _matches(cells, r"\d{3}[.,]").any()
            if (
                mark is None
                or (not decimals and self.mark is None)
                or (decimals and hundreds and usual != mark)
            ):
                return name, row
            self.marks[name] = mark
        return None

    def numbers(self, name: str, cells: Cells) -> tuple[Array, Array]:
        """float64 values with NaN for missing, and the rows that hold something else than a number."""
        if is_numeric(cells) or pa.types.is_boolean(cells.type):
            values, wrong = as_numpy(cells.cast(pa.float64(), safe=False)), np.zeros(len(cells), bool)
        else:
            values, wrong = self._parse(cells.cast(pa.string()), self.decimal or self.marks.get(name, "."))
        return self.usable(values, wrong)

    def usable(self, values: Array, wrong: Array | bool = False) -> tuple[Array, Array]:
        """The values with NaN for those that mean missing, and the flat places of the `wrong` or infinite."""
        if self.values:
            with np.errstate(over="ignore"):  # A float32 file holds the marker rounded.
                values = np.where(np.isin(values, [*self.values, *np.float32(self.values)]), np.nan, values)
        wrong = wrong | (np.abs(values) > LARGEST)
        if wrong.any():
            values = np.where(wrong, np.nan, values)
        return values, np.flatnonzero(wrong)

    def _parse(self, cells: Cells, mark: str) -> tuple[Array, Array]:
        """Each attempt costs several times the one before it, and most columns need only the first."""
        if (plain := _plain(cells, mark)) is None:
            cells = pc.utf8_trim_whitespace(cells)
            cells = pc.if_else(pc.is_in(pc.utf8_lower(cells), self.markers), None, cells)
            plain = _plain(cells, mark)
        if plain is not None:
            return plain, np.zeros(len(cells), bool)
        bare = _bare(cells)
        valid = _matches(bare, _NUMBER[mark])
        digits = pc.replace_substring_regex(pc.if_else(valid, bare, None), rf"^\+|[^\deE+{mark}-]", "")
        values = as_numpy(pc.replace_substring(digits, ",", ".").cast(pa.float64()))
        return np.where(_matches(cells, "%$"), values / 100, values), ~valid & as_numpy(cells.is_valid())

    def categories(self, cells: Cells) -> tuple[list[str | None], Array]:
        """The distinct texts, None where they mean missing, and each cell's index among them."""
        encoded = cells.cast(pa.string()).fill_null("").dictionary_encode()
        texts = [re.sub(r"^(-?\d+)[.,]0+$", r"\1", tidy(text)) for text in encoded.dictionary.to_pylist()]
        return [None if text.lower() in self.words else text for text in texts], as_numpy(encoded.indices)


def _plain(cells: Cells, mark: str) -> Array | None:
    """The numbers, if every cell is empty or spelt as a program would."""
    if mark == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
    try:
        cells[:64].cast(pa.float64())  # A failing cast still visits every cell, slowly.
        return as_numpy(cells.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None


_FORMAT_HINT = "Give the format, as in \"data.time_format='%d/%m/%Y'\"."


def date_readings(texts: Cells, name: str, form: str | None) -> dict[str, pd.Series]:
    """By each format that fits them all: one, or day first and month first."""
    dates = pc.utf8_trim_whitespace(texts).to_pandas()
    forms = [form] if form else ["ISO8601"]
    if not form and not re.match(r"\d{4}-", dates[0]):
        with warnings.catch_warnings(action="ignore"):  # It warns of the very doubt that is settled below.
            orders = (False,) if re.match(r"\d{4}", dates[0]) else (True, False)
            forms = [guess_datetime_format(dates[0], dayfirst=first) or "ISO8601" for first in orders]
    try:
        readings = [pd.to_datetime(dates, format=each, errors="coerce", utc=True) for each in forms]
    except ValueError as error:
        raise DataError(f"data.time_format={form} is not a format of dates: {error}.") from None
    fitting = {each: reading for each, reading in zip(forms, readings, strict=True) if reading.notna().all()}
    if not fitting:
        unread = dates[min(readings, key=lambda reading: reading.isna().sum()).isna()].iloc[0]
        raise DataError(
            f"Column '{name}' has '{unread}', which is not a date like the others. {_FORMAT_HINT}"
        )
    return fitting


def order_of_dates(texts: Cells, name: str, form: str | None) -> Array:
    """Numbers that sort as the dates do. Days and months are told apart by the dates themselves."""
    ranks = [reading.rank().to_numpy() for reading in date_readings(texts, name, form).values()]
    if not np.array_equal(ranks[0], ranks[-1]):
        first = texts[0].as_py().strip()
        raise DataError(
            f"Dates like '{first}' in column '{name}' may start with the day or the month. {_FORMAT_HINT}"
        )
    return np.asarray(ranks[0])
