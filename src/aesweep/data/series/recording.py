"""Reading tables as series: their rows in the order of time, cut into runs without a gap."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import pyarrow as pa

from aesweep.data.dataset import Array
from aesweep.data.series.times import in_order, read_times
from aesweep.data.tables.cells import CellReader, Cells
from aesweep.data.tables.columns import Column, read_values
from aesweep.data.tables.reading import Table
from aesweep.errors import DataError

GAP_STEPS, RARE_STEP = 5, 0.99
"""A gap is this many usual steps without a row. Where steps vary, it is also twice a rarely long one."""
NORMAL_WORDS = ("0", "false", "no", "normal", "ok", "good")


@dataclass
class Layout:
    """Which columns are what. Training fills in the rest, and a model keeps it."""

    sensors: list[str]
    time: list[str]
    group: str | None
    named: bool
    missing: Sequence[str] = ()
    header: bool | None = None
    sheet: str | int | None = None
    decimal: str | None = None
    form: str | None = None
    dated: bool = False
    gap: float | None = None
    origins: list[float] = field(default_factory=list)
    """Taken from each sensor's values, so that float32 keeps their differences."""


@dataclass
class Recording:
    """One table. Arrays are by series, then by time; `ids` are in the table's own order."""

    values: Array
    seconds: Array
    clock: Array
    labels: Array
    order: Array
    """Each row's place in the table."""
    series: dict[str, slice]
    """By the group's name."""
    starts: Array
    """Whether a run begins at each row."""
    ids: dict[str, Cells]
    findings: Counter[str]


def runs(starts: Array) -> list[slice]:
    return [slice(*pair) for pair in pairwise([*np.flatnonzero(starts).tolist(), len(starts)])]


def _sensors(table: Table, layout: Layout) -> list[str]:
    if table.named and layout.named:
        return [table.column(name, "The model reads a sensor") for name in layout.sensors]
    if layout.named and len(table.names) == len(layout.sensors):
        return table.names
    if not layout.named and all(map(table.find, layout.sensors)):
        return layout.sensors
    if len(table.names) == len(layout.sensors):
        return table.names
    raise DataError(
        f"{table.name} has {len(table.names)} columns, and the model reads {len(layout.sensors)}."
    )


def _labels(cells: Cells, reader: CellReader) -> Array:
    texts, indices = reader.categories(cells)
    return np.array([-1 if text is None else text.lower() not in NORMAL_WORDS for text in texts], np.int8)[
        indices
    ]


def read(table: Table, layout: Layout, label: str | None = None) -> Recording:
    """Without its time column, a table's rows are taken in order."""
    reader, names = CellReader(layout.missing, layout.decimal), _sensors(table, layout)
    columns, group = (
        [Column(name) for name in names],
        layout.group and table.column(layout.group, "data.group"),
    )
    timed = [name for name in map(table.find, layout.time) if name and name not in names]
    labelled = table.find(label) if label else None
    kept: dict[str, list[Cells]] = {name: [] for name in filter(None, (*timed, group, labelled))}
    pieces = []
    for block in table.blocks():
        part = read_values(block, columns, names, reader)
        if not layout.origins:
            layout.origins = np.ma.median(np.ma.masked_invalid(part[:1000]), 0).filled(0).tolist()
        pieces.append(
            np.subtract(part, layout.origins, out=part)
            .clip(-1e30, 1e30, out=part)
            .astype(np.float32, order="C")
        )
        for name, cells in kept.items():
            cells.append(block.columns[name])
    values, whole = np.concatenate(pieces), {name: pa.concat_arrays(cells) for name, cells in kept.items()}
    del pieces
    labels = _labels(whole.pop(labelled), reader) if labelled else np.full(len(values), -1, np.int8)
    seconds = clock = np.full(len(values), np.nan)
    if timed and len(timed) == len(layout.time):
        times = read_times([whole[name] for name in timed], timed[0], layout.form)
        seconds, clock, layout.form, layout.dated = (
            times.seconds,
            times.clock,
            times.form or layout.form,
            times.dated,
        )
    texts, numbers = reader.categories(whole[group]) if group else ([""], np.zeros(len(values), int))
    names_of, numbers = (found := np.unique(np.array(texts, str), return_inverse=True))[0], found[1][numbers]
    order, series, starts, seconds, findings = _arranged(seconds, numbers, names_of.tolist(), layout)
    if (np.diff(order) != 1).any():
        values, clock, labels = values[order], clock[order], labels[order]
    return Recording(values, seconds, clock, labels, order, series, starts, whole, findings)


def _arranged(
    seconds: Array, numbers: Array, names: list[str], layout: Layout
) -> tuple[Array, dict[str, slice], Array, Array, Counter[str]]:
    order, findings = np.argsort(numbers, kind="stable"), Counter[str]()
    starts = np.diff(numbers[order], prepend=-1) != 0
    series, seconds = dict(zip(names, runs(starts), strict=True)), seconds[order]
    if np.isnan(seconds[0]):
        return order, series, starts, seconds, findings
    if layout.gap is None:
        steps = np.concatenate([np.diff(np.unique(seconds[rows])) for rows in series.values()])
        layout.gap = (
            float(max(GAP_STEPS * np.median(steps), 2 * np.quantile(steps, RARE_STEP))) if len(steps) else 0.0
        )
    for rows in series.values():
        own, seconds[rows], changes = in_order(seconds[rows], layout.gap)
        order[rows], steps = order[rows][own], np.diff(seconds[rows])
        starts[rows][1:] = gaps = steps > layout.gap
        uneven = np.abs(steps - np.median(steps) if len(steps) else 0) > 0.5 * (
            np.median(steps) if len(steps) else 0
        )
        findings["rows out of order, and sorted"] += int((np.diff(own) < 0).sum())
        findings["repeated times, kept in their order"] += int((steps == 0).sum())
        findings["clock changes, undone"] += changes
        findings["gaps, which no window crosses"] += int(gaps.sum())
        findings["uneven steps, taken as even"] += int((uneven & ~gaps & (steps > 0)).sum())
    return order, series, starts, seconds, +findings
