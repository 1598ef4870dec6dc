"""Predicting ratings and recommending items: the biases, plus the residual that the network gives."""

from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from aesweep.data.arrays import ARRAY_SUFFIXES, write_array
from aesweep.data.codec import Raw
from aesweep.data.dataset import Array, Arrays, slices
from aesweep.data.ratings.codec import SIDES, RatingsFormat
from aesweep.data.ratings.known import Known
from aesweep.data.ratings.reading import UNKNOWN, Ids, find_columns, open_ratings, role_of
from aesweep.data.tables.cells import Cells
from aesweep.data.tables.opening import open_table
from aesweep.data.tables.reading import Table
from aesweep.data.tables.writing import write_table
from aesweep.errors import ConfigError

RATING = "rating"
KEPT_VALUES = 1 << 26
"""Up to this many of the network's outputs are kept, so that later calls only look them up."""


class Recommender:
    """`reconstruct` maps residuals [N, F], zero where unknown, to the network's."""

    def __init__(self, stored: RatingsFormat, arrays: Arrays, reconstruct: Callable[[Array], Array]) -> None:
        self.stored, self.reconstruct = stored, reconstruct
        self.ids = {side: Ids(self.stored.ids[side]) for side in SIDES}
        self.known, seen = Known.of(arrays)
        self.seen_users, self.seen_items = self._swapped(*seen)
        self.calls = 0

    def _swapped(self, first: Array, second: Array) -> tuple[Array, Array]:
        """Users and items as rows and columns, or the reverse."""
        return (first, second) if self.stored.by == "user" else (second, first)

    def recommend(self, user: object, top: int = 10) -> pd.DataFrame:
        if top < 1:
            raise ConfigError(f"Ask for at least 1 item, not {top}.")
        number = self.ids["user"].find(pa.array([str(user)]))[0]
        items = np.setdiff1d(
            np.arange(len(self.ids["item"].numbers)), self.seen_items[self.seen_users == number]
        )
        predicted = self._unclipped(np.full(len(items), number), items)
        best = np.argsort(-predicted, kind="stable")[:top]
        names = [self.stored.ids["item"][item] for item in items[best]]
        table = pd.DataFrame({"item": pd.Series(names, dtype=str), RATING: self._clipped(predicted[best])})
        table.attrs["known_user"] = bool(number != UNKNOWN)
        return table

    def predict(self, raw: Raw, output: Path | None = None) -> Array | None:
        results = self._predictions(self._open(raw))
        if output is None:
            return np.concatenate([ratings for _, ratings in results])
        if output.suffix.lower() in ARRAY_SUFFIXES:
            write_array((ratings for _, ratings in results), output)
        else:
            write_table((pa.table(pairs | {RATING: ratings}) for pairs, ratings in results), output)
        return None

    def _open(self, raw: Raw) -> Table:
        if not isinstance(raw, str | Path | pd.DataFrame):  # Pairs, whose ids may be text.
            return open_table(pd.DataFrame(raw))
        sheet = self.stored.sheet
        table = open_ratings(raw, None, sheet, only_sheet_will_do=True)
        names = table.names[:2]
        if table.named and len(names) == 2 and not any(map(role_of, table.names)):
            # With text for ids, only knowing them tells a first pair from a header.
            pair = any(name in self.ids[side].numbers for side, name in zip(SIDES, names, strict=True))
            return open_table(raw, False, sheet, only_sheet_will_do=True) if pair else table
        return table

    def _predictions(self, table: Table) -> Iterator[tuple[dict[str, Cells], Array]]:
        alike = table.named == self.stored.named
        columns = find_columns(
            table, {s: table.find(self.stored.columns[s]) if alike else None for s in SIDES}
        )
        for block in table.blocks():
            users, items = (self.ids[side].find(block.columns[columns[side]]) for side in SIDES)
            pairs = {
                name if table.named and not name.isdigit() else side: block.columns[name]
                for side, name in columns.items()
            }
            yield pairs, self._clipped(self._unclipped(users, items))

    def _clipped(self, ratings: Array) -> Array:
        return np.asarray(ratings.clip(min(self.stored.range), max(self.stored.range)), np.float32)

    def _unclipped(self, users: Array, items: Array) -> Array:
        rows, columns = self._swapped(users, items)
        predicted = self.known.biases.predict(rows, columns)
        modelled = np.flatnonzero(self.known.modelled(rows, columns))
        predicted[modelled] += self._residuals(rows[modelled], self.known.features[columns[modelled]])
        return predicted

    def _residuals(self, rows: Array, features: Array) -> Array:
        inputs = self.known.inputs
        self.calls += 1
        if self.calls > 1 and len(inputs) * inputs.width <= KEPT_VALUES:
            return np.asarray(self._all_outputs[rows, features])
        order = np.argsort(rows)
        distinct, places = np.unique(rows[order], return_inverse=True)
        residuals = np.empty(len(rows), np.float32)
        for part in slices(len(distinct), inputs.width):
            own = slice(*np.searchsorted(places, [part.start, part.stop]))
            outputs = self.reconstruct(inputs.dense(distinct[part]))
            residuals[order[own]] = outputs[places[own] - part.start, features[order[own]]]
        return residuals

    @cached_property
    def _all_outputs(self) -> Array:
        inputs = self.known.inputs
        outputs = np.empty((len(inputs), inputs.width), np.float32)
        for part in slices(len(inputs), inputs.width):
            outputs[part] = self.reconstruct(inputs.dense(part))
        return outputs
