"""Where a table starts in a text file or a sheet, and what its columns are called."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from aesweep.data.tables.cells import NO_NUMBER, look_numeric, tidy

TOP_ROWS = 40
"""How many rows with content are looked at."""
UNNAMED = "Unnamed: "


@dataclass(frozen=True)
class Layout:
    titles: int
    """Rows with content above the table."""
    header: list[str] | None

    @property
    def rows_above(self) -> int:
        return self.titles + (self.header is not None)


def has_content(row: Iterable[str]) -> bool:
    return any(cell.strip() for cell in row)


def find_layout(rows: Sequence[Sequence[str]], header: bool | None) -> Layout:
    """`rows` are the first with content. Titles are the leading ones that fill clearly fewer cells."""
    width = max(map(len, rows))
    cells = np.array([[cell.strip()[:100] for cell in row] + [""] * (width - len(row)) for row in rows])
    filled, numeric = cells != "", look_numeric(cells.ravel().tolist()).reshape(cells.shape)
    counts = filled.sum(1)
    # The index that pandas writes has no name, and a row of data may be mostly empty.
    unnamed_first = ~filled[:, 0] & filled[:, 0].any()
    fits = (counts + unnamed_first >= 0.8 * counts.max()) | (numeric.sum(1) * 2 > counts)
    # A comment is a header only right above numbers, where NumPy writes one.
    remarks = np.char.startswith(cells[:, 0], "# ") & ~np.append(numeric[1:].any(1), False)
    top = int((fits & ~remarks).argmax())
    if header is None:
        words = filled & ~numeric & ~np.isin(np.char.lower(cells), list(NO_NUMBER))
        header = _is_header(cells[top:], numeric[top:], words[top:])
        above = top - 1
        if not header and top and not numeric[above].any() and not cells[above, 0].startswith("#"):
            top, header = above, True  # One with too few names, which must not pass for a title.
    return Layout(top, list(rows[top]) if header else None)


def _is_header(cells: np.ndarray, numeric: np.ndarray, words: np.ndarray) -> bool:
    if not numeric[0].any() or (words[0] & (numeric[1:].sum(0) > words[1:].sum(0))).any():
        return True
    # Numbers that name columns are positions, years or wavelengths: they rise, and the data below does not.
    first, *below = (_steps(row[numeric[0]]) for row in cells[:4])
    start = cells[0, numeric[0]][0]
    counted = len(first) >= (2 if start == "0" or len(start) == 4 else 4) and (first == 1).all()
    positions = cells[0, numeric[0]].tolist() == ["0", "1"] and not np.isin(cells[1:4], ["0", "1"]).any()
    rising = len(first) >= 7 and (first > 0).all() and not any((steps > 0).all() for steps in below)
    return bool(positions or rising or (counted and not any((steps == 1).all() for steps in below)))


def _steps(texts: np.ndarray) -> np.ndarray:
    try:
        return np.diff(np.char.replace(texts, ",", ".").astype(float))
    except ValueError:
        return np.zeros(1)


def column_names(header: Sequence[object] | None, width: int) -> list[str]:
    """Distinct names, made up as pandas does where there are none."""
    if header is None:
        return list(map(str, range(width)))
    names: list[str] = []
    seen: Counter[str] = Counter()
    for position in range(width):
        name = stem = (
            tidy(str(header[position])) if position < len(header) else ""
        ) or f"{UNNAMED}{position}"
        while seen[name]:
            name = f"{stem}.{seen[stem]}"
            seen[stem] += 1
        seen[name] += 1
        names.append(name)
    return names
