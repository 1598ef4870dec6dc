"""How a table's columns become features: the one encoding that training and inference share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aesweep.data.dataset import Array
from aesweep.data.tables.cells import CellReader, Cells, fold
from aesweep.data.tables.reading import Block, Matrix

UNKNOWN = -1
"""A category that training did not see. It sets none of the column's features."""
FARTHEST = 1e12
"""Scaled values are held within this, so that their squares stay finite in float32."""


@dataclass(frozen=True)
class Column:
    """A number, as one feature (value - centre) / scale; or a category, as one feature for each.

    A `constant` number's feature is 0 at its centre and 1 at any other value, whatever its unit.
    """

    name: str
    centre: float = 0.0
    scale: float = 1.0
    categories: Sequence[str] | None = None
    rare: Sequence[str] = ()
    """Further categories, which share the last one's feature."""
    constant: bool = False

    @property
    def features(self) -> list[str]:
        return [self.name] if self.categories is None else [f"{self.name}={each}" for each in self.categories]

    @cached_property
    def _numbers(self) -> dict[str, int]:
        """By each category's own text, by its folded text, and by its digits without leading zeros."""
        named = {category: number for number, category in enumerate(self.categories or ())}
        named |= dict.fromkeys(self.rare, len(named) - 1)
        stripped = {text.lstrip("0") or "0": number for text, number in named.items() if text.isdigit()}
        return stripped | {fold(text): number for text, number in named.items()} | named

    def category_numbers(self, cells: Cells, reader: CellReader) -> Array:
        (texts, indices), known = reader.categories(cells), self._numbers
        numbers = [
            np.nan if text is None else known.get(text, known.get(fold(text), UNKNOWN)) for text in texts
        ]
        return np.array(numbers)[indices]


def read_values(
    block: Block,
    columns: Sequence[Column],
    names: Sequence[str],
    reader: CellReader,
    usual: str | None = None,
) -> Array:
    """float64 [N, columns] from the block's columns `names`: numbers, categories' numbers, NaN if missing."""
    values, pairs = np.empty((len(columns), len(block))), dict(enumerate(zip(columns, names, strict=True)))
    if isinstance(matrix := block.columns, Matrix):
        at = matrix.positions
        inside = {
            n: at[name] for n, (column, name) in pairs.items() if column.categories is None and name in at
        }
        chosen = matrix.values_by_row.take(np.fromiter(inside.values(), int), axis=1)
        numbers, wrong = reader.usable(chosen.astype(float, copy=False))
        if not len(wrong):
            if len(inside) == len(columns):
                return numbers
            values[list(inside)], pairs = (
                numbers.T,
                {n: pairs[n] for n in sorted(pairs.keys() - inside.keys())},
            )
    block.learn_marks(reader, [name for column, name in pairs.values() if column.categories is None], usual)
    for position, (column, name) in pairs.items():
        if column.categories is not None:
            values[position] = column.category_numbers(block.columns[name], reader)
            continue
        values[position], wrong = reader.numbers(name, block.columns[name])
        if len(wrong):
            raise block.fault(
                name, wrong[0], "which is not a finite number. Mend it, or leave the cell empty."
            )
    return values.T


class Encoding:
    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = columns
        widths = [len(column.features) for column in columns]
        self.starts = np.cumsum([0, *widths])
        self.owners = np.repeat(np.arange(len(columns)), widths)
        self.centres = np.array([column.centre for column in columns])
        self.scales = np.array([column.scale for column in columns])
        self.constant = np.array([column.constant for column in columns])
        self.categorical = [n for n, column in enumerate(columns) if column.categories is not None]
        # Further digits would show float32's rounding and nothing else.
        self.rounding = 10 ** (7 - np.floor(np.log10(self.scales)))
        # A fraction that was once stored as float32 is still the same constant.
        self.slack = np.where(self.centres % 1, np.abs(self.centres) * np.finfo(np.float32).eps, 0)

    @property
    def fixed_sums(self) -> tuple[tuple[int, int, int], ...]:
        spans = zip(self.columns, self.starts.tolist(), self.starts[1:].tolist(), strict=False)
        return tuple((start, stop, 1 - c.constant) for c, start, stop in spans if c.constant or c.categories)

    def features_of(self, position: int) -> slice:
        return slice(self.starts[position], self.starts[position + 1])

    def encode(self, values: Array) -> Array:
        """[N, columns] as `read_values` gives them -> float32 [N, F]."""
        scaled = (values - self.centres) / self.scales
        if self.constant.any():
            moved = np.abs(scaled[:, self.constant])
            scaled[:, self.constant] = np.where(np.isnan(moved), np.nan, moved > self.slack[self.constant])
        rows: Array = scaled.clip(-FARTHEST, FARTHEST, out=scaled).astype(np.float32, order="C")
        if not self.categorical:
            return rows
        rows = np.take(rows, self.owners, axis=1)
        for position in self.categorical:
            numbers, features = values[:, position, None], self.features_of(position)
            chosen = numbers == np.arange(features.stop - features.start)
            rows[:, features] = np.where(np.isnan(numbers), np.nan, chosen)
        return rows

    def numbers(self, rows: Array) -> Array:
        """[N, F] -> [columns, N] in their own units. Those of categories mean nothing."""
        values = (
            rows.T[self.starts[:-1]] * np.where(self.constant, 0, self.scales)[:, None]
            + self.centres[:, None]
        )
        exact, steps = self.constant | (self.scales == 1), self.rounding[:, None]
        return np.asarray(np.where(exact[:, None], values, np.rint(values * steps) / steps))

    def category(self, rows: Array, position: int) -> Array:
        """The one with the highest output."""
        own = rows[:, self.features_of(position)]
        chosen = np.where(np.isnan(own[:, 0]), own.shape[1], own.argmax(1))
        found: Array = np.array([*(self.columns[position].categories or ()), None], object)[chosen]
        return found

    def decode(self, rows: Array) -> list[Array]:
        """[N, F] -> each column in its own units."""
        decoded = list(self.numbers(rows))
        for position in self.categorical:
            decoded[position] = self.category(rows, position)
        return decoded
