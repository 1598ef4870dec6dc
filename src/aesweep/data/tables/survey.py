"""Deciding from a whole table which columns are numbers, which categories, and which to set aside."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aesweep.data.tables.cells import NO_NUMBER, CellReader, fold, is_text
from aesweep.data.tables.reading import Block, Table
from aesweep.errors import DataError

Role = Literal["number", "category", "code", "id", "date", "text", "likely label", "empty"]
FEW_CATEGORIES, FEW_CLASSES = 100, 20
MOST_COUNTED = 100_000
"""Distinct texts counted in one column, which is also the most that a label or a category may have."""
_SAMPLED = 40_000
_SENTINELS = (-200, -99, -999, -9999, -99999, 999, 9999, 99999)
_DATE = re.compile(
    r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}([T ,].*)?|\d{4}-\d\d|\d{1,2}:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?"
    r"|(\w{3,9},? )?(\d{1,2}[-. ]+[a-z]{3,9}|[a-z]{3,9}\.? \d{1,2})[-., ]+\d{2,4}\b.*",
    re.IGNORECASE,
)
_MEASURE = re.compile(r"[-+<>~]?(\d[\d.,]*[.,]\d+ ?|\d+ )[^\d ]{1,6}|[A-Z]{3} -?\d[\d.,]*")
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid)|^id[\W_].*|^unnamed: 0|^index)$|[a-z](Id|ID)$")
_SERIAL_NAME = re.compile(r"(^|[\W_])(number|no|nr)\.?$", re.IGNORECASE)
_DATE_NAME = re.compile(r"(^|[\W_])(date|datetime|timestamp)($|[\W_])", re.IGNORECASE)
_CODE_NAME = re.compile(r"(^|[\W_])(zip|(zip|post|postal)[\W_]?code)$", re.IGNORECASE)
_LABEL_NAME = re.compile(
    r"(true[\W_]?)?(class|label|target|outcome|(is[\W_]?)?(anomaly|outlier)|ground[\W_]?truth)s?"
    r"([\W_]?(label|name|class))?",
    re.IGNORECASE,
)


@dataclass
class Profile:
    """What one column holds, gathered block by block in bounded memory."""

    name: str
    temporal: bool = False
    numbers: int = 0
    others: int = 0
    whole: bool = True
    padded: bool = False
    """Whether a cell has digits only, after a leading zero."""
    counting: int = 0
    """Numbers that exceed the one above them by 1."""
    low: float = np.inf
    high: float = -np.inf
    sentinels: Counter[float] = field(default_factory=Counter)
    texts: Counter[str] = field(default_factory=Counter)
    """The cells that are not numbers or, if the user calls the column categorical, all of them."""
    first_other: Callable[[], DataError] | None = None
    """Made only if it is raised, since finding a row's line means reading the file up to it."""

    def add(self, block: Block, name: str, reader: CellReader, categorical: bool) -> None:
        cells = block.columns[name]
        self.temporal |= pa.types.is_temporal(cells.type)
        if self.temporal and not categorical:
            return
        if not categorical and not pa.types.is_boolean(cells.type):
            values, wrong = reader.numbers(name, cells)
            self._add_numbers(values[~np.isnan(values)])
            if self.whole and is_text(cells) and not self.padded:
                zeros = cells.filter(pc.starts_with(cells, "0")).unique()
                self.padded = bool(pc.any(pc.match_substring_regex(zeros, r"^0\d+\s*$")).as_py())
            if len(wrong) and self.first_other is None:
                one = Block(block.table, block.start + wrong[0], {name: cells.take(wrong[:1])})
                self.first_other = partial(one.fault, name, 0, _remedy(name))
            self.others += len(wrong)
            if len(wrong) * 2 < len(cells):
                cells = cells.take(wrong)
        if len(self.texts) <= MOST_COUNTED:
            texts, indices = reader.categories(cells[:_SAMPLED] if _all_distinct(cells) else cells)
            for text, count in zip(texts, np.bincount(indices).tolist(), strict=True):
                if text is not None:
                    self.texts[text] += count

    def _add_numbers(self, values: np.ndarray) -> None:
        if not len(values):
            return
        self.numbers += len(values)
        self.whole = self.whole and bool((values == values.round()).all())
        self.counting += int((np.diff(values) == 1).sum()) if self.whole else 0
        low, high = float(values.min()), float(values.max())
        self.low, self.high = min(self.low, low), max(self.high, high)
        self.sentinels.update({end: int((values == end).sum()) for end in (low, high) if end in _SENTINELS})

    def categories(self) -> list[str]:
        """In order, numbers by their value, and each in its commonest spelling."""
        spellings = {fold(text): text for text, _ in reversed(self.texts.most_common())}
        number = re.compile(r"-?\d+(\.\d+)?")
        return sorted(
            spellings.values(), key=lambda t: (float(t) if number.fullmatch(t) else np.inf, fold(t))
        )

    def suspected_marker(self) -> float | None:
        """A conventional code for a missing value, if the column's range often ends at one."""
        ends = (self.low, self.high)
        return next((end for end in ends if self.sentinels[end] > max(2, self.numbers / 200)), None)

    def role(self, named: bool) -> Role:
        if self.temporal:
            return "date"
        if self.numbers and not self.others:
            return self._numeric_role(named)
        words = Counter({text: n for text, n in self.texts.items() if text.lower() not in NO_NUMBER})
        if not words:
            return "empty"
        if named and _ID_NAME.search(self.name):
            return "id"
        cells = words.total()
        if sum(n for text, n in words.items() if _DATE.fullmatch(text)) * 2 > cells + self.numbers:
            return "date"
        if self.padded and self.whole:
            return "code"
        if self.first_other and self._mostly_numbers(words):
            raise self.first_other()
        distinct = len({fold(text) for text in self.texts})
        if sum(n for text, n in words.items() if _is_prose(text)) * 2 > cells:
            return "text"
        if named and (_LABEL_NAME.fullmatch(self.name) or self.name == "y"):
            return "likely label"
        measures = sum(n for text, n in words.items() if _MEASURE.fullmatch(text)) * 2 > cells
        if self.recurs and (distinct <= FEW_CATEGORIES or not measures):
            return "category"
        if self.first_other and measures:
            raise self.first_other()
        return "id" if distinct > 0.9 * cells or not any(" " in text for text in words) else "text"

    @property
    def recurs(self) -> bool:
        distinct, cells = len({fold(text) for text in self.texts}), self.texts.total()
        if distinct <= FEW_CATEGORIES:
            return distinct <= max(1, cells / 2, min(cells - 1, 5))
        return distinct <= MOST_COUNTED and distinct < cells / 2

    def _numeric_role(self, named: bool) -> Role:
        if not named:
            return "code" if self.whole and self.padded else "number"
        if _DATE_NAME.search(self.name) and self.low > 20_000:  # A spreadsheet's days, or seconds since 1970.
            return "date"
        # Hours and months count up too, but start over, which only a name such as Sample No excuses.
        once = self.high - self.low >= 0.9 * (self.numbers - 1) or _SERIAL_NAME.search(self.name)
        counts = self.numbers >= 20 and self.counting >= 0.9 * (self.numbers - 1) and once
        if not self.whole:
            return "number"
        if counts or _ID_NAME.search(self.name) or (self.low > 2**53 and self.high < 2**64):
            return "id"
        if _LABEL_NAME.fullmatch(self.name) and self.high - self.low <= FEW_CLASSES:
            return "likely label"
        return "code" if self.padded or _CODE_NAME.search(self.name) else "number"

    def _mostly_numbers(self, words: Counter[str]) -> bool:
        """Numbers with some words among them, or a few words that recur among many different numbers."""
        if self.numbers >= self.others:
            return True
        spelt = sum(bool(re.fullmatch(r"[-+\d.,eE]+", text)) for text in words)
        return bool(self.numbers) and spelt > 10 and len(words) - spelt <= 3


def _all_distinct(cells: pa.Array) -> bool:
    """Nearly, as ids and free text are, of which a sample says enough."""
    return len(cells) > _SAMPLED and len(cells[:_SAMPLED].unique()) > 0.95 * _SAMPLED


def _is_prose(text: str) -> bool:
    words = text.count(" ") + 1
    return words > 7 or (words > 2 and text.endswith((".", "!", "?")))


def _remedy(name: str) -> str:
    return (
        "which is not a plain, finite number. Mend it; or, if it stands for a missing value, add it to "
        f"data.missing=[...]; or add '{name}' to data.categorical=[...] or data.ignore=[...]."
    )


def survey(
    table: Table, reader: CellReader, names: Collection[str], categorical: Collection[str]
) -> dict[str, Profile]:
    """The profile of each named column."""
    profiles = {name: Profile(name) for name in names}
    for block in table.blocks():
        block.learn_marks(reader, [name for name in names if name not in categorical])
        for name in names:
            profiles[name].add(block, name, reader, name in categorical)
    return profiles
