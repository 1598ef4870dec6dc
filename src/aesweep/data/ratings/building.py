"""Decoding ratings into the cache."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from aesweep.data.dataset import SPLITS, Array, Description, write_arrays
from aesweep.data.glitches import are_few, sane_range
from aesweep.data.ratings.codec import RatingsFormat
from aesweep.data.ratings.known import Biases, Known, Ratings
from aesweep.data.ratings.reading import UNKNOWN, Ids, find_columns, open_ratings
from aesweep.data.ratings.source import RatingsSource
from aesweep.data.splitting import LEFT_OUT, TEST, TRAIN, some, split_sizes
from aesweep.data.tables.building import split_keys, time_order
from aesweep.data.tables.cells import CellReader
from aesweep.data.tables.columns import Column, read_values
from aesweep.errors import DataError


@dataclass(frozen=True)
class Read:
    ratings: Ratings
    origins: Array
    times: Array | None
    ids: dict[str, Ids]
    columns: dict[str, str]
    named: bool
    remarks: list[str]


def build(source: RatingsSource, folder: Path) -> Description:
    read = _read(source)
    ratings, (row_side, column_side) = read.ratings, _sides(source)
    shape = len(read.ids[row_side].numbers), len(read.ids[column_side].numbers)
    splits = source.assign(read.origins, times=read.times)
    least, most = sane_range(ratings.values[splits == TRAIN])
    absurd = (ratings.values < least) | (ratings.values > most)
    absurd &= are_few(np.bincount(splits, absurd), np.bincount(splits))[splits]
    splits[absurd] = LEFT_OUT
    counts = np.bincount(ratings.columns[splits == TRAIN], minlength=shape[1] + 1)
    kept = counts >= np.clip(np.sort(counts[counts > 0])[-10:][0], 1, source.min_ratings)
    features = np.where(kept, kept.cumsum() - 1, UNKNOWN)

    def known(chosen: Array) -> Known:
        return Known(ratings[chosen], Biases.fit(ratings[chosen], shape), features)

    training = known(splits == TRAIN)
    for split, before in enumerate((training, training, known((splits != TEST) & ~absurd))):
        write_ratings(folder, split, ratings[splits == split], before)
    # In use, a model draws on every rating that it was given, save those of a file meant for testing it.
    held_back = (read.origins == TEST) | absurd
    low, high = float(ratings.values[~held_back].min()), float(ratings.values[~held_back].max())
    ids = {side: list(own.numbers) for side, own in read.ids.items()}
    codec = asdict(RatingsFormat(source.by, read.columns, read.named, [low, high], ids, source.sheet))
    write_arrays(folder, (whole := known(~held_back)).arrays(ratings[held_back]))
    if source.all_rows:
        write_ratings(folder, TRAIN, whole.ratings, whole)
    columns = ", ".join(f"{role} from '{name}'" for role, name in read.columns.items())
    users, items = (len(read.ids[side].numbers) for side in ("user", "item"))
    rare = int((~kept[:-1]).sum())
    note = [
        f"{len(splits):,} ratings from {low:g} to {high:g} ({split_sizes(splits)}) by "
        f"{users:,} users of {items:,} items: {columns}.",
        *read.remarks,
        *["The held-out ratings train too, so scores on them flatter the model."] * source.all_rows,
        *[f"Glitches left out: {some([f'{v:g}' for v in ratings.values[absurd]])}."] * bool(absurd.any()),
        *[f"{rare:,} {column_side}s have too few ratings for more than a bias."] * bool(rare),
    ]
    return Description(
        Path(str(source.path)).name, "ratings", (int(kept.sum()),), note=" ".join(note), codec=codec
    )


def _sides(source: RatingsSource) -> tuple[str, str]:
    return ("item", "user") if source.by == "item" else ("user", "item")


def _read(source: RatingsSource) -> Read:
    ids, parts = {"user": Ids(), "item": Ids()}, defaultdict(list)
    layouts = []
    for split, path in source.paths().items():
        table = open_ratings(path, source.header, source.sheet)
        reader = CellReader(source.markers, source.mark)
        columns = find_columns(table, {"user": source.user, "item": source.item, "rating": source.rating})
        layouts.append((columns, table.named))
        for block in table.blocks():
            for side, own in ids.items():
                parts[side].append(numbers := own.add(block.columns[columns[side]]))
                if (numbers == UNKNOWN).any():
                    raise block.fault(
                        columns[side], int(numbers.argmin()), f"and every rating needs its {side}."
                    )
            parts["values"].append(read_values(block, [Column("rating")], [columns["rating"]], reader)[:, 0])
            parts["origins"].append(np.full(len(block), split, np.int8))
            if source.time is not None:
                parts["times"].append(split_keys(block, table.column(source.time, "data.time"), reader, True))
    times = None if source.time is None else time_order(parts["times"], str(source.time), source.time_format)
    rows, columns_, values, origins = (
        np.concatenate(parts[key]) for key in (*_sides(source), "values", "origins")
    )
    rated = np.flatnonzero(~np.isnan(values))
    _check_values(values[rated], source, layouts[0][0]["rating"])
    newest_first = (rated if times is None else rated[np.lexsort((times[rated], origins[rated]))])[::-1]
    pairs = rows[newest_first].astype(np.int64) << 31 | columns_[newest_first]
    # A test file replaces no rating that trains.
    pairs = 2 * pairs + (origins[newest_first] == TEST)
    kept = np.sort(newest_first[np.unique(pairs, return_index=True)[1]])
    remarks = [
        f"{count:,} {what}."
        for count, what in (
            (len(values) - len(rated), "rows without a rating were skipped"),
            (len(rated) - len(kept), "ratings were replaced by a later one of the same pair"),
        )
        if count
    ]
    ratings = Ratings(rows, columns_, values)[kept]
    return Read(ratings, origins[kept], None if times is None else times[kept], ids, *layouts[0], remarks)


def _check_values(values: Array, source: RatingsSource, column: str) -> None:
    levels = np.unique(values)
    if len(levels) < 2:
        raise DataError(
            f"Column '{column}' of {source.path} has at most one value, so there is no rating to predict. "
            "If the ratings are in another column, name it with data.rating=NAME."
        )
    if source.rating is None and levels[0] > 1e8:
        raise DataError(
            f"Column '{column}' of {source.path} holds values such as {levels[0]:.0f}, which look like times "
            "and not ratings. Name the ratings' column with data.rating=NAME; unnamed columns count from 0."
        )


def write_ratings(folder: Path, split: int, own: Ratings, before: Known) -> None:
    """A split's ratings as the targets of what is known before it."""
    name, modelled = SPLITS[split], before.modelled(own.rows, own.columns)
    rows, counts = np.unique(own.rows[modelled], return_counts=True)
    if split == TRAIN and counts.max(initial=0) > 1:  # A lone rating could only be copied.
        rows = rows[counts > 1]
    if not len(rows):
        raise DataError(
            f"The ratings are too sparse: the {name} split shares no user and item with training."
        )
    before.as_rows(own[modelled], rows).save(folder / f"{name}_targets")
    before.as_rows(before.ratings, rows).save(folder / f"{name}_inputs")
    left = before.biases.residuals(own[~modelled])
    np.save(folder / f"{name}_unmodelled.npy", np.array([left @ left, len(left)]))
