"""Decoding a table into the cache, a block at a time: survey it, parse it, split it, then scale it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from aesweep.data.dataset import SPLITS, Array, Description, open_split, row_hashes, slices
from aesweep.data.splitting import LEFT_OUT, TEST, TRAIN, some, split_sizes
from aesweep.data.tables.cells import CellReader, Cells, fold, is_numeric, order_of_dates
from aesweep.data.tables.codec import TableFormat
from aesweep.data.tables.columns import Column, Encoding, read_values
from aesweep.data.tables.fitting import fit, remove_glitches
from aesweep.data.tables.layout import UNNAMED
from aesweep.data.tables.opening import open_table
from aesweep.data.tables.reading import ARRAY_LABEL, ArrayTable, Block, Table
from aesweep.data.tables.source import TableSource, listed
from aesweep.data.tables.survey import MOST_COUNTED, Profile, survey
from aesweep.errors import DataError

MOST_CLASSES = 1000
MOST_FEATURES = 200_000
NAMED_GLITCHES = 6
type Files = Mapping[int, tuple[Table, CellReader]]


def build(source: TableSource, folder: Path) -> Description:
    files = {
        split: (open_table(path, source.header, source.sheet), CellReader(source.markers, source.mark))
        for split, path in source.paths().items()
    }
    main, main_reader = files[TRAIN]
    roles, profiles = _roles(source, main, main_reader)
    label, group, time = (
        next((n for n in roles if roles[n] == role), None) for role in ("label", "group", "time")
    )
    columns = [_unfitted(profiles[n], role) for n, role in roles.items() if role in ("number", "category")]
    if not columns:
        raise DataError(f"{main.name} has no column of numbers or categories. {_aside(roles)}")
    columns, kept = _as_earlier(columns, _earlier(source, main))
    classes, respelt = _classes(profiles[label], files) if label else ((), "")

    scratch, beside = folder / "values", defaultdict[object, list[Any]](list)
    with scratch.open("wb") as file:
        for split, (table, reader) in files.items():
            names = [table.column(column.name, "The split files differ") for column in columns]
            labelled = table.find(label) if label and classes else None
            for block in table.blocks():
                (part := np.ascontiguousarray(read_values(block, columns, names, reader))).tofile(file)
                beside["hashes"].append(row_hashes(part))
                beside["origins"].append(np.full(len(block), split, np.int8))
                beside["labels"].append(_labels(block, labelled, classes, reader))
                for key in filter(None, (group, time)):
                    beside["key", key].append(
                        split_keys(block, table.column(key, "data"), reader, key == time)
                    )
    origins, hashes = np.concatenate(beside["origins"]), np.concatenate(beside["hashes"])
    labels = source.relabel(np.concatenate(beside["labels"]), classes, origins)
    splits = source.assign(
        origins,
        labels.anomalous,
        groups=_group_numbers(beside["key", group]) if group else None,
        times=time_order(beside["key", time], time, source.time_format) if time else None,
        hashes=hashes,
    )
    values = np.memmap(scratch, np.float64, "r+", shape=(len(origins), len(columns)))
    # Where the test split has anomalies, they and the rows beside them are tested as they are.
    normal = (splits != LEFT_OUT) & ((splits != TEST) | (labels.anomalous is None))
    glitches = _glitches(remove_glitches(columns, values, splits, normal), columns, origins, files)
    columns, renumbering = fit(columns, values, splits == TRAIN, source.scale, kept)
    _write(folder, encoding := Encoding(columns), values, renumbering, splits, labels.numbers)
    del values
    scratch.unlink()

    features = tuple(feature for column in columns for feature in column.features)
    copied = np.isin(hashes[origins == TEST], hashes[splits == TRAIN]).sum()
    sentences = [_summary(main, roles, splits), _aside(roles), *labels.notes, respelt, glitches]
    sentences += [f"{copied:,} rows of the test file are copies of training rows." * bool(copied)]
    stored, dialect = [asdict(column) for column in columns], [main.separator, main_reader.mark]
    codec = vars(
        TableFormat(
            stored, roles, main.named, source.markers, source.header, source.sheet, source.mark, dialect
        )
    )
    note, name = " ".join(filter(None, [*sentences, _doubts(profiles, roles)])), Path(main.name).name
    shape = (len(features),)
    return Description(name, "table", shape, 1.0, labels.classes, features, note, codec, encoding.fixed_sums)


def _roles(
    source: TableSource, table: Table, reader: CellReader
) -> tuple[dict[str, str], dict[str, Profile]]:
    """From the training file alone. Codes look like numbers, so their texts take a second reading."""
    stated = _stated_roles(source, table)
    if earlier := _earlier(source, table):
        inputs = {name: "category" if column.categories else "number" for name, column in earlier.items()}
        stated = dict.fromkeys(table.names, "ignored") | inputs | stated
    surveyed = [name for name in table.names if stated.get(name) not in ("ignored", "group", "time")]
    profiles = survey(table, reader, surveyed, {n for n in stated if stated[n] in ("category", "label")})
    roles = {name: stated.get(name) or profiles[name].role(table.named) for name in table.names}
    if codes := [name for name in roles if roles[name] == "code"]:
        profiles |= survey(table, reader, codes, codes)
        roles |= {name: "category" if profiles[name].recurs else "id" for name in codes}
    return roles, profiles


def _earlier(source: TableSource, table: Table) -> dict[str, Column]:
    """By the table's own names."""
    named = ((table.column(each["name"], "The model reads a column"), each) for each in source.earlier)
    return {name: replace(Column(**each), name=name) for name, each in named}


def _as_earlier(columns: list[Column], earlier: dict[str, Column]) -> tuple[list[Column], set[int]]:
    """In the earlier order, and which of them keep the earlier scale or categories, since those still do."""

    def serves(old: Column, new: Column) -> bool:
        if old.categories is None or new.categories is None:
            return old.categories == new.categories and not old.constant
        return {*map(fold, new.categories)} <= {*map(fold, (*old.categories, *old.rare))}

    order = {name: n for n, name in enumerate(earlier)}
    columns = sorted(columns, key=lambda column: order.get(column.name, len(order)))
    kept = {n for n, c in enumerate(columns) if c.name in earlier and serves(earlier[c.name], c)}
    return [earlier[c.name] if n in kept else c for n, c in enumerate(columns)], kept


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


def _classes(profile: Profile, files: Files) -> tuple[tuple[str, ...], str]:
    """The training file's, then any more in the others; and a sentence on those that they spell otherwise.

    A label that takes very many values is a quantity. It stays out of the inputs, and names no classes.
    """
    if len(profile.texts) > min(MOST_CLASSES, max(20, profile.texts.total() / 2)):
        return (), ""
    classes, respelt = {fold(name): name for name in profile.categories()}, []
    for split, (table, reader) in files.items():
        if split != TRAIN and (name := table.find(profile.name)):
            for text in survey(table, reader, [name], [name])[name].categories()[:MOST_CLASSES]:
                if text not in profile.texts and (own := classes.setdefault(fold(text), text)) != text:
                    respelt.append(f"'{text}' as '{own}'")
    note = f"Labels that do not match training's spelling are read: {some(respelt)}." if respelt else ""
    return tuple(classes.values()), note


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


def _glitches(cells: list[tuple[int, int]], columns: list[Column], origins: Array, files: Files) -> str:
    """Finding a row's line reads the file up to it, so only a few are named."""
    named = []
    for row, n in cells[:NAMED_GLITCHES]:
        table, first = files[origins[row]][0], int((origins == origins[row]).argmax())
        named.append(f"{columns[n].name} ({Path(table.where(row - first)).name})")
    others = [columns[n].name for n in dict.fromkeys(n for _, n in cells[NAMED_GLITCHES:])]
    more = f", and {len(cells) - len(named):,} more in {some(others)}" if others else ""
    return f"Glitches, far beyond all other values, are read as missing: {', '.join(named)}{more}." * bool(
        cells
    )


def _summary(table: Table, roles: dict[str, str], splits: Array) -> str:
    numbers, categories = ([name for name in roles if roles[name] == role] for role in ("number", "category"))
    parts = [f"{len(numbers)} numeric column{'s' * (len(numbers) != 1)}"]
    parts += [f"{len(categories)} categorical ({some(categories)})"] * bool(categories)
    remarks = [f"{table.titles} title row{'s' * (table.titles != 1)} skipped"] * bool(table.titles)
    remarks += ["no header"] * (not table.named and not isinstance(table, ArrayTable))
    return f"{len(splits):,} rows ({'; '.join([split_sizes(splits), *remarks])}): {' and '.join(parts)}."


def _aside(roles: dict[str, str]) -> str:
    aside = [
        f"{name} ({role})"
        for name, role in roles.items()
        if role not in ("number", "category") and not (role == "empty" and name.startswith(UNNAMED))
    ]
    label = next((name for name, role in roles.items() if role == "likely label"), None)
    hint = f" Use data.label={label} if it is one, or data.categorical=[{label}] if it is an input."
    return f"Set aside: {some(aside, 30)}.{hint * bool(label)}" if aside else ""


def _doubts(profiles: dict[str, Profile], roles: dict[str, str]) -> str:
    found = {profiles[name].suspected_marker() for name, role in roles.items() if role == "number"}
    markers = ",".join(f"{marker:g}" for marker in sorted(marker for marker in found if marker))
    return f"If {markers} stands for a missing value, add data.missing=[{markers}]." if markers else ""
