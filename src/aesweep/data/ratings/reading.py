"""Finding the user, item and rating columns of a table, and numbering the ids in them."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from aesweep.data.dataset import Array
from aesweep.data.tables.cells import CellReader, Cells, look_numeric
from aesweep.data.tables.layout import UNNAMED
from aesweep.data.tables.opening import open_table
from aesweep.data.tables.reading import Table
from aesweep.errors import DataError

_NAMES = {
    "user": r"(user|customer|member|reviewer|rater|u)(id|no|name)?",
    "item": r"(item|movie|film|product|book|song|track|anime|business|i)(id|no)?|isbn|asin",
    "rating": r"(book|movie|user|item)?(rating|score|stars)s?|overall",
}
UNKNOWN = -1
MOST_COLUMNS, LEAST_IDS, MOST_LEVELS = 5, 10, 21


def open_ratings(
    raw: object, header: bool | None, sheet: str | int | None, only_sheet_will_do: bool = False
) -> Table:
    """As `open_table`, but a first row such as 0,1,2 is a rating and not the columns' positions."""
    table = open_table(raw, header, sheet, only_sheet_will_do)
    numbered = header is None and table.named and look_numeric(table.names).all()
    return open_table(raw, False, sheet, only_sheet_will_do) if numbered else table


def role_of(name: str) -> str | None:
    letters = re.sub(r"[\W_]", "", name.lower())
    return next((role for role, pattern in _NAMES.items() if re.fullmatch(pattern, letters)), None)


def holds_ratings(path: str) -> bool:
    """Whether the file's few columns are named as ratings' are or, if unnamed, look like them."""
    table = open_ratings(path, None, None)
    if not 3 <= len(table.names) <= MOST_COLUMNS:
        return False
    if table.named:
        return set(_NAMES) <= set(map(role_of, table.names))
    columns = next(iter(table.blocks())).columns
    (users, first), (items, second), (levels, _) = (_texts(columns[name]) for name in table.names[:3])
    pairs = len(np.unique(first.astype(np.int64) * len(items) + second))
    recur = all(
        LEAST_IDS <= len(ids) <= len(first) / 2 and not any("." in (i or "") for i in ids)
        for ids in (users, items)
    )
    return recur and len(levels) <= MOST_LEVELS and pairs > 0.95 * len(first)


def find_columns(table: Table, stated: Mapping[str, str | int | None]) -> dict[str, str]:
    """The column for each role in `stated`: the one given, else by its name, else the next one unused."""
    found = {role: table.column(name, f"data.{role}") for role, name in stated.items() if name is not None}
    for name in table.names:
        if (role := role_of(name)) in stated and name not in found.values():
            found.setdefault(str(role), name)
    unused = (
        n for n in table.names if n not in found.values() and not role_of(n) and not n.startswith(UNNAMED)
    )
    for role in stated:
        if role not in found:
            if (name := next(unused, "")) == "":
                raise DataError(
                    f"{table.name} has no column for the {role}. It needs {', '.join(stated)}, and has: "
                    f"{', '.join(table.names[:20])}."
                )
            found[role] = name
    return {role: found[role] for role in stated}


class Ids:
    """Ids are text, so that 0104257 keeps its zero. They are numbered in the order they first appear."""

    def __init__(self, names: Sequence[str] = ()) -> None:
        self.numbers = {name: number for number, name in enumerate(names)}

    def add(self, cells: Cells) -> Array:
        """Each cell's number, UNKNOWN where it is empty."""
        texts, indices = _texts(cells)
        numbers = [self.numbers.setdefault(text, len(self.numbers)) if text else UNKNOWN for text in texts]
        return np.array(numbers, np.int32)[indices]

    def find(self, cells: Cells) -> Array:
        """Each cell's number, or UNKNOWN. An id that a spreadsheet stripped of its zeros is still found."""
        texts, indices = _texts(cells)
        numbers = [self.numbers[text] if text in self.numbers else self._by_value(text) for text in texts]
        return np.array(numbers, np.int32)[indices]

    def _by_value(self, text: str | None) -> int:
        return self._values.get(text.lstrip("0"), UNKNOWN) if text and text.isdigit() else UNKNOWN

    @cached_property
    def _values(self) -> dict[str, int]:
        values: dict[str, int] = {}
        for name, number in self.numbers.items():
            if name.isdigit():
                values[name.lstrip("0")] = UNKNOWN if name.lstrip("0") in values else number
        return values


def _texts(cells: Cells) -> tuple[list[str | None], Array]:
    reader = CellReader()
    reader.words = frozenset({"", "nan"})  # NA and null are somebody's name.
    return reader.categories(cells)
