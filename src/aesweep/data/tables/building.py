"""Decoding a table into the cache, a block at a time: survey it, parse it, split it, then scale it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from aesweep.data.dataset import SPLITS, Array, Description, open_split, slices
from aesweep.data.splitting import TRAIN, anomalous, split_sizes
from aesweep.data.tables.cells import CellReader, Cells, is_numeric, order_of_dates
from aesweep.data.tables.columns import Column, Encoding, read_values
from aesweep.data.tables.layout import UNNAMED
from aesweep.data.tables.reading import ARRAY_LABEL, ArrayTable, Block, Table, open_table
from aesweep.data.tables.source import TableSource, listed
from aesweep.data.tables.survey import MOST_COUNTED, Profile, survey
from aesweep.errors import DataError

FORMAT = 1
MOST_CLASSES = 1000
MOST_FEATURES = 200_000


def build(source: TableSource, folder: Path) -> Description:
    files = {
        split: (open_table(path, source.header, source.sheet), CellReader(source.markers, source.mark))
        for split, path in source.paths().items()
    }
    main, main_reader = files[TRAIN]
    stated = _stated_roles(source, main)
    label, group, time = (
        next((n for n in stated if stated[n] == role), None) for role in ("label", "group", "time")
    )
    surveyed = [name for name in main.names if stated.get(name) not in ("ignored", "group", "time")]
    profiles = survey(files.values(), surveyed, {n for n in stated if stated[n] in ("category", "label")})
    roles = {name: stated.get(name) or profiles[name].role(main.named) for name in main.names}
    columns = [_unfitted(profiles[n], role) for n, role in roles.items() if role in ("number", "category")]
    if not columns:
        raise DataError(f"{main.name} has no column of numbers or categories. {_aside(roles)}")
    classes = _classes(profiles[label]) if label else ()

    scratch, beside = folder / "values", defaultdict(list)
    with scratch.open("wb") as file:
        for split, (table, reader) in files.items():
            names = [table.column(column.name, "The split files differ") for column in columns]
            labelled = table.find(label) if label and classes else None
            for block in table.blocks():
                read_values(block, columns, names, reader).tofile(file)
                beside["origins"].append(np.full(len(block), split, np.int8))
                beside["labels"].append(_labels(block, labelled, classes, reader))
                if key := group or time:
                    beside["keys"].append(split_keys(block, table.column(key, "data"), reader, bool(time)))
    origins = np.concatenate(beside["origins"])
    labels, classes, normal_note = source.relabel(np.concatenate(beside["labels"]), classes)
    splits = source.assign(
        origins,
        anomalous(labels, classes, source),
        groups=_group_numbers(beside["keys"]) if group else None,
        times=time_order(beside["keys"], time, source.time_format) if time else None,
    )
    values = np.memmap(scratch, np.float64, "r", shape=(len(origins), len(columns)))
    columns, renumbering = _fit(columns, values, splits == TRAIN, source.scale)
    _write(folder, Encoding(columns), values, renumbering, splits, labels if classes else None)
    del values
    scratch.unlink()

    features = tuple(feature for column in columns for feature in column.features)
    sentences = [_summary(main, roles, splits), _aside(roles), normal_note, _doubts(profiles, roles)]
    codec = {
        "format": FORMAT,
        "columns": [asdict(column) for column in columns],
        "roles": roles,
        "named": main.named,
        "missing": source.markers,
        "header": source.header,
        "dialect": [main.separator, main_reader.mark],
    }
    note = " ".join(filter(None, sentences))
    return Description(Path(main.name).name, "table", (len(features),), 1.0, classes, features, note, codec)


def _stated_roles(source: TableSource, table: Table) -> dict[str, str]:
    stated = {ARRAY_LABEL: "label"} if isinstance(table, ArrayTable) and table.labels is not None else {}
    keys = {"numeric": "number", "categorical": "category", "ignore": "ignored"}
    for key in (*keys, "label", "group", "time"):
        value, role = getattr(source, key), keys.get(key, key)
        for wanted in [] if value is None else listed(value):
            name = table.column(wanted, f"data.{key}")
            if stated.setdefault(name, role) != role:
                raise DataError(f"Column '{name}' cannot be both {stated[name]} and {role}.")
    return stated


def _unfitted(profile: Profile, role: str) -> Column:
    if role == "category" and len(profile.texts) > MOST_COUNTED:
        raise DataError(f"Column '{profile.name}' has over {MOST_COUNTED:,} values, too many for categories.")
    return Column(profile.name, categories=profile.categories() if role == "category" else None)


def _classes(profile: Profile) -> tuple[str, ...]:
    """A label that takes very many values is a quantity. It stays out of the inputs, and names no classes."""
    distinct, rows = len(profile.texts), profile.texts.total()
    return tuple(profile.categories()) if distinct <= min(MOST_CLASSES, max(20, rows / 2)) else ()


def _labels(block: Block, name: str | None, classes: Sequence[str], reader: CellReader) -> Array:
    if name is None:
        return np.full(len(block), -1, np.int16)
    numbers = Column(name, categories=classes).category_numbers(block.columns[name], reader)
    return np.asarray(np.nan_to_num(numbers, nan=-1), np.int16)


def split_keys(block: Block, name: str, reader: CellReader, temporal: bool) -> Cells:
    """The column that decides the split: times as numbers where they are such, anything else as text."""
    cells = block.columns[name]
    if temporal and (pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type)):
        cells = cells.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
    if temporal:
        block.learn_marks(reader, [name])
        values, wrong = reader.numbers(name, cells)
        if is_numeric(cells) or not len(wrong):
            cells = pa.array(values, from_pandas=True)
    if not temporal or not is_numeric(cells):
        texts, indices = reader.categories(cells)
        cells = pa.array(texts, pa.string()).take(indices)
    if cells.null_count:
        row = cells.is_null().index(True).as_py()
        raise block.fault(name, row, "and the split needs a value there. Fill it in, or delete the row.")
    return cells


def _group_numbers(keys: list[Cells]) -> Array:
    return np.asarray(pa.concat_arrays(keys).dictionary_encode().indices)


def time_order(keys: list[Cells], name: str, form: str | None) -> Array:
    """Numbers that sort as the times in `split_keys` do."""
    if all(map(is_numeric, keys)):
        return np.asarray(pa.concat_arrays(keys))
    return order_of_dates(pa.chunked_array([each.cast(pa.string()) for each in keys]), name, form)


def _fit(
    columns: list[Column], values: Array, train: Array, scale: str
) -> tuple[list[Column], dict[int, Array]]:
    """The columns as the training rows scale them, and new numbers for the categories in those rows."""
    blocks = slices(*values.shape)
    count, total, squares = np.zeros((3, len(columns)))
    low, high = np.full(len(columns), np.inf), np.full(len(columns), -np.inf)
    seen = {n: np.zeros(len(c.categories), bool) for n, c in enumerate(columns) if c.categories is not None}
    for rows in blocks:
        part = values[rows][train[rows]]
        known = ~np.isnan(part)
        count, total = count + known.sum(0), total + part.sum(0, where=known)
        low = np.fmin(low, np.fmin.reduce(part, initial=np.inf))
        high = np.fmax(high, np.fmax.reduce(part, initial=-np.inf))
        for position, found in seen.items():
            found[part[part[:, position] >= 0, position].astype(int)] = True
    mean = total / np.maximum(count, 1)
    for rows in blocks if scale == "standard" else ():
        squares += np.nansum(np.square(values[rows][train[rows]] - mean), 0)
    centres, scales = {
        "standard": (mean, np.sqrt(squares / np.maximum(count, 1))),
        "minmax": (np.where(count, low, 0), high - low),
        "none": (np.zeros_like(mean), np.ones_like(mean)),
    }[scale]
    scales = np.where((high > low) & (scales > 0), scales, 1.0)
    fitted, renumbering = [], {}
    for position, column in enumerate(columns):
        if column.categories is None:
            fitted.append(replace(column, centre=float(centres[position]), scale=float(scales[position])))
            continue
        kept = seen[position] if seen[position].any() else ~seen[position]
        if not len(kept):
            raise DataError(f"Column '{column.name}' is empty, so it has no categories.")
        fitted.append(
            replace(column, categories=[c for c, k in zip(column.categories, kept, strict=True) if k])
        )
        renumbering[position] = np.append(np.where(kept, kept.cumsum() - 1, -1), [np.nan, -1])
    return fitted, renumbering


def _write(
    folder: Path,
    encoding: Encoding,
    values: Array,
    renumbering: dict[int, Array],
    splits: Array,
    labels: Array | None,
) -> None:
    width = len(encoding.owners)
    if width > MOST_FEATURES:
        raise DataError(f"The table would have {width:,} features, and at most {MOST_FEATURES:,} are taken.")
    for split, name in enumerate(SPLITS):
        chosen, done = splits == split, 0
        stored = open_split(
            folder, name, (int(chosen.sum()), width), np.float32, None if labels is None else labels[chosen]
        )
        for rows in slices(len(values), width):
            part = np.asarray(values[rows][chosen[rows]])
            for position, numbers in renumbering.items():
                part[:, position] = numbers[np.nan_to_num(part[:, position], nan=-2).astype(int)]
            stored[done : done + len(part)] = encoding.encode(part)
            done += len(part)


def _some(names: Sequence[str], most: int = 12) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _summary(table: Table, roles: dict[str, str], splits: Array) -> str:
    numbers, categories = ([name for name in roles if roles[name] == role] for role in ("number", "category"))
    parts = [f"{len(numbers)} numeric column{'s' * (len(numbers) != 1)}"]
    parts += [f"{len(categories)} categorical ({_some(categories)})"] * bool(categories)
    remarks = [f"{table.titles} title row{'s' * (table.titles != 1)} skipped"] * bool(table.titles)
    remarks += ["no header"] * (not table.named and not isinstance(table, ArrayTable))
    return f"{len(splits):,} rows ({'; '.join([split_sizes(splits), *remarks])}): {' and '.join(parts)}."


def _aside(roles: dict[str, str]) -> str:
    aside = [
        f"{name} ({role})"
        for name, role in roles.items()
        if role not in ("number", "category") and not (role == "empty" and name.startswith(UNNAMED))
    ]
    return f"Set aside: {_some(aside, 30)}." if aside else ""


def _doubts(profiles: dict[str, Profile], roles: dict[str, str]) -> str:
    found = {profiles[name].suspected_marker() for name, role in roles.items() if role == "number"}
    markers = ",".join(f"{marker:g}" for marker in sorted(marker for marker in found if marker))
    return f"If {markers} stands for a missing value, add data.missing=[{markers}]." if markers else ""
