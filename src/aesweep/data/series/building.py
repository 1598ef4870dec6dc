"""Decoding series into the cache: read them, split them by time, and prepare them."""

import re
from collections import Counter
from dataclasses import asdict
from pathlib import Path

import numpy as np

from aesweep.data import gaps
from aesweep.data.dataset import SPLITS, Array, Description, open_split, slices, write_arrays
from aesweep.data.glitches import are_few, sane_range
from aesweep.data.series.preparation import Preparation
from aesweep.data.series.recording import Layout, read, runs
from aesweep.data.series.source import SeriesSource
from aesweep.data.series.times import TIME_NAME
from aesweep.data.splitting import LEFT_OUT, TEST, TRAIN, VAL, some, split_sizes
from aesweep.data.tables.cells import CellReader
from aesweep.data.tables.opening import open_table
from aesweep.data.tables.reading import ARRAY_LABEL, ArrayTable, Table
from aesweep.data.tables.source import listed
from aesweep.data.tables.survey import survey
from aesweep.errors import DataError

LEAST_ROWS, CLEAN_START, MOST_SENSORS = 50, 200, 5000
WHOLE = ("values", "clock", "starts", "splits", "labels", "series")
"""The arrays of every row in order, which the cache keeps for the threshold and the timeline."""
_ANOMALY = re.compile(r"(is[\W_]?)?(anomaly|incident|outlier)", re.IGNORECASE)
_MARKER = re.compile(r"change[\W_]?point", re.IGNORECASE)


def _layout(source: SeriesSource, table: Table) -> tuple[Layout, str | None, dict[str, str]]:
    """Also the label's column, and every column's role."""
    stated = {ARRAY_LABEL: "label"} if isinstance(table, ArrayTable) and table.labels is not None else {}
    for key, role in {
        "numeric": "number",
        "ignore": "ignored",
        "label": "label",
        "group": "group",
        "time": "time",
    }.items():
        wanted = getattr(source, key)
        stated |= {
            table.column(name, f"data.{key}"): role for name in ([] if wanted is None else listed(wanted))
        }
    others = [name for name in table.names if name not in stated]
    profiles = survey(table, CellReader(source.markers, source.mark), others, ())
    roles = {name: stated.get(name) or profiles[name].role(table.named) for name in table.names}
    roles |= {name: "marker" for name in others if _MARKER.fullmatch(name)}
    if "label" not in roles.values():
        roles |= {
            name: "label"
            for name in others[::-1]
            if roles[name] == "likely label" and _ANOMALY.fullmatch(name)
        }
    if "time" not in roles.values():
        dates = [name for name in others if roles[name] == "date"]
        counted = [
            name
            for name in others
            if roles[name] in ("number", "id") and TIME_NAME.fullmatch(name) and name != "T"
        ]
        is_pair = (
            len(dates) > 1 and dates[0].lower() in ("date", "day") and dates[1].lower() in ("time", "hour")
        )
        roles |= dict.fromkeys(dates[: 1 + is_pair] or counted[:1], "time")
    time, sensors, group, label = (
        [name for name in roles if roles[name] == role] for role in ("time", "number", "group", "label")
    )
    if not 0 < len(sensors) <= MOST_SENSORS:
        raise DataError(
            f"{table.name} has {len(sensors):,} columns of numbers, and from 1 to {MOST_SENSORS:,} are taken."
        )
    how = source.markers, source.header, source.sheet, source.mark, source.time_format
    return Layout(sensors, time, next(iter(group), None), table.named, *how), next(iter(label), None), roles


def _splits(source: SeriesSource, labels: Array) -> Array:
    """Of one series. Known incidents never train: the history ends at the first, if it can spare the rest."""
    count, incidents = len(labels), np.flatnonzero(labels == 1)
    history = count if source.test_path else count - max(1, round(source.test_fraction * count))
    if source.train_rows:
        history = min(count, round(source.train_rows * (count if source.train_rows < 1 else 1)))
    elif len(incidents) and incidents[0] >= CLEAN_START and not source.test_path:
        history = min(history, int(incidents[0]))
    splits = np.full(count, TEST, np.int8)
    splits[:history], splits[: history - round(source.val_fraction * history)] = VAL, TRAIN
    return np.where((labels == 1) & (splits != TEST), LEFT_OUT, splits).astype(np.int8)


def _joined(source: SeriesSource, layout: Layout, label: str | None) -> tuple[dict[str, Array], Counter[str]]:
    parts: dict[str, list[Array]] = {name: [] for name in WHOLE}
    findings = Counter[str]()
    training = source.files()
    for number, path in enumerate([*training, *source.test_files()]):
        recording = read(open_table(path, source.header, source.sheet), layout, label)
        if layout.time and np.isnan(recording.seconds[0]):
            raise DataError(f"{path} has no column '{layout.time[0]}', which holds the first file's times.")
        findings += recording.findings
        for rows in recording.series.values():
            labels = recording.labels[rows]
            is_test = number >= len(training)
            parts["splits"].append(
                np.full(len(labels), TEST, np.int8) if is_test else _splits(source, labels)
            )
            parts["series"].append(np.full(len(labels), len(parts["series"]), np.int32))
        for name in ("values", "clock", "starts", "labels"):
            parts[name].append(getattr(recording, name))
    return {name: np.concatenate(own) if len(own) > 1 else own[0] for name, own in parts.items()}, findings


def _remove_glitches(values: Array, splits: Array) -> int:
    history, train = np.flatnonzero((splits == TRAIN) | (splits == VAL)), np.flatnonzero(splits == TRAIN)
    sample = values[train[:: -(-len(train) // 20_000)]]
    low, high = np.array([sane_range(column) for column in sample.T]).T
    cells = np.concatenate(
        [
            np.argwhere((values[history[b]] < low) | (values[history[b]] > high)) + np.array([b.start, 0])
            for b in slices(len(history), values.shape[1])
        ]
    )
    few = cells[are_few(np.bincount(cells[:, 1], minlength=values.shape[1])[cells[:, 1]], len(history))]
    values[history[few[:, 0]], few[:, 1]] = np.nan
    return len(few)


def build(source: SeriesSource, folder: Path) -> Description:
    layout, label, roles = _layout(source, open_table(source.files()[0], source.header, source.sheet))
    whole, findings = _joined(source, layout, label)
    values, clock, splits = whole["values"], whole["clock"], whole["splits"]
    if findings["repeated times, kept in their order"] > len(values) / 3 and (
        kinds := [n for n in roles if roles[n] in ("category", "id", "code")]
    ):
        raise DataError(
            f"Most times in {source.name} repeat. If '{kinds[0]}' tells machines apart, add "
            f"data.group={kinds[0]}. If not, add it to data.ignore."
        )
    if (splits == TRAIN).sum() < LEAST_ROWS or not (splits == VAL).any() or not (splits == TEST).any():
        raise DataError(
            f"{source.name} is too short ({split_sizes(splits)}): {LEAST_ROWS} rows must train, "
            "and some follow."
        )
    findings["glitches, read as missing"] = _remove_glitches(values, splits)
    apart = runs(whole["starts"] | (np.diff(splits, prepend=splits[0]) != 0))
    training = [rows for rows in apart if splits[rows.start] == TRAIN]
    preparation = Preparation.fit(
        [values[rows] for rows in training], [clock[rows] for rows in training], layout.dated
    )
    prepared = np.lib.format.open_memmap(folder / "prepared", "w+", np.float32, values.shape)
    for rows in runs(whole["starts"]):
        for block in slices(rows.stop - rows.start, values.shape[1]):
            own = slice(rows.start + block.start, min(rows.stop, rows.start + block.stop))
            led = slice(max(rows.start, own.start - preparation.memory), own.stop)
            prepared[own] = preparation.apply(values[led], clock[led])[own.start - led.start :]
    train = np.flatnonzero(splits == TRAIN)
    imputer = gaps.Imputer.fit(prepared[train[:: -(-len(train) // gaps.MOST_ROWS)]], values.shape[1])
    _write(folder, prepared, imputer, splits, apart)
    del prepared
    (folder / "prepared").unlink()
    for name, array in whole.items():
        np.save(folder / f"whole_{name}.npy", array)
    kept = {f"preparation/{k}": np.atleast_1d(v) for k, v in vars(preparation).items()}
    write_arrays(folder, kept | {f"imputer/{key}": array for key, array in vars(imputer).items()})
    note = _note(layout, roles, preparation, whole, +findings)
    return Description(
        source.name,
        "series",
        (1, len(layout.sensors)),
        columns=tuple(layout.sensors),
        note=note,
        codec=asdict(layout),
    )


def _write(folder: Path, prepared: Array, imputer: gaps.Imputer, splits: Array, apart: list[slice]) -> None:
    for split, name in enumerate(SPLITS):
        rows, lengths = (
            np.flatnonzero(splits == split),
            [run.stop - run.start for run in apart if splits[run.start] == split],
        )
        stored = open_split(folder, name, (len(rows), prepared.shape[1]), np.float32, None)
        for block in slices(len(rows), prepared.shape[1]):
            stored[block] = imputer.fill(np.asarray(prepared[rows[block]]))
        np.save(folder / f"{name}_firsts.npy", np.repeat(np.cumsum([0, *lengths[:-1]]), lengths))


def _note(
    layout: Layout,
    roles: dict[str, str],
    preparation: Preparation,
    whole: dict[str, Array],
    findings: Counter[str],
) -> str:
    def those(chosen: Array) -> str:
        return some([name for name, holds in zip(layout.sensors, chosen, strict=True) if holds])

    count, sensors = int(whole["series"][-1]) + 1, len(layout.sensors)
    order = f"timed by {' and '.join(layout.time)}" if layout.time else "taken in order, with no time column"
    aside = [
        f"{name} ({role})" for name, role in roles.items() if role not in ("number", "time", "group", "empty")
    ]
    cyclic = preparation.cycle.any(0)
    sentences = [
        f"{len(whole['splits']):,} rows of {sensors} "
        f"sensor{'s' * (sensors != 1)}{f' in {count} series' * (count > 1)}, {order} "
        f"({split_sizes(whole['splits'])}).",
        f"Set aside: {some(aside)}." * bool(aside),
        f"Found: {'; '.join(f'{number:,} {what}' for what, number in findings.items())}." * bool(findings),
        f"A daily or weekly cycle is taken out of {those(cyclic)}." * bool(cyclic.any()),
        f"Drifting, and so judged against their last {preparation.level_rows} rows: "
        f"{those(preparation.drifts)}." * bool(preparation.drifts.any()),
    ]
    return " ".join(filter(None, sentences))
