"""What a table's training rows say of each column: its glitches, its scale, or its categories."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from aesweep.data.dataset import BLOCK_VALUES, Array, slices
from aesweep.data.glitches import are_few, sane_range
from aesweep.data.splitting import TRAIN
from aesweep.data.tables.columns import UNKNOWN, Column
from aesweep.errors import DataError

SAMPLED_ROWS = 2000
ONE_HOT_VALUES, ONE_HOT_LIMITS = 1 << 28, (100, 2000)
"""A column has a feature for as many categories as this many values allow. Rarer ones share one."""


def remove_glitches(
    columns: list[Column], values: Array, splits: Array, normal: Array
) -> list[tuple[int, int]]:
    """Make the absurd cells of `normal` rows missing. Returns each one's row and column."""
    train = np.flatnonzero(splits == TRAIN)
    sample = values[train[:: -(-len(train) // max(SAMPLED_ROWS, BLOCK_VALUES // len(columns)))]].T.copy()
    unbounded = -np.inf, np.inf
    low, high = np.array(
        [unbounded if c.categories else sane_range(v) for c, v in zip(columns, sample, strict=True)]
    ).T
    found = [
        np.argwhere(((values[rows] < low) | (values[rows] > high)) & normal[rows, None])
        + np.array([rows.start, 0])
        for rows in slices(*values.shape)
    ]
    rows, positions = np.concatenate(found).T
    _, which, counts = np.unique(3 * positions + splits[rows], return_inverse=True, return_counts=True)
    few = are_few(counts[which], np.bincount(splits[normal])[splits[rows]])
    values[rows[few], positions[few]] = np.nan
    return list(zip(rows[few].tolist(), positions[few].tolist(), strict=True))


def fit(
    columns: list[Column], values: Array, train: Array, scale: str, kept: set[int]
) -> tuple[list[Column], dict[int, Array]]:
    """The columns as the training rows scale them, and new numbers for the categories in those rows.

    Those whose positions are `kept` stay as they are.
    """

    def parts() -> Iterator[Array]:
        return (values[rows][train[rows]] for rows in slices(*values.shape))

    count, total, squares = np.zeros((3, len(columns)))
    low, high = np.full(len(columns), np.inf), np.full(len(columns), -np.inf)
    seen = {n: np.zeros(len(c.categories), int) for n, c in enumerate(columns) if c.categories is not None}
    for part in parts():
        known = ~np.isnan(part)
        count, total = count + known.sum(0), total + part.sum(0, where=known)
        low = np.fmin(low, np.fmin.reduce(part, initial=np.inf))
        high = np.fmax(high, np.fmax.reduce(part, initial=-np.inf))
        for position, counts in seen.items():
            counts += np.bincount(part[part[:, position] >= 0, position].astype(int), minlength=len(counts))
    mean = total / np.maximum(count, 1)
    for part in parts() if scale == "standard" else ():
        squares += np.nansum(np.square(part - mean), 0)
    centres, scales = {
        "standard": (mean, np.sqrt(squares / np.maximum(count, 1))),
        "minmax": (np.where(count, low, 0), high - low),
        "none": (np.zeros_like(mean), np.ones_like(mean)),
    }[scale]
    scales, most = np.where((high > low) & (scales > 0), scales, 1.0), ONE_HOT_VALUES // int(train.sum())
    fitted, renumbering = [], {}
    for n, column in enumerate(columns):
        if n in kept:
            pass
        elif n in seen:
            column, renumbering[n] = _with_categories(column, seen[n], int(np.clip(most, *ONE_HOT_LIMITS)))
        elif low[n] == high[n]:
            column = replace(column, centre=float(low[n]), constant=True)
        else:
            column = replace(column, centre=float(centres[n]), scale=float(scales[n]))
        fitted.append(column)
    return fitted, renumbering


def _with_categories(column: Column, counts: Array, most: int) -> tuple[Column, Array]:
    """The new numbers are indexed by the old ones, then by -2 for a gap and by `UNKNOWN`."""
    if not column.categories:
        raise DataError(f"Column '{column.name}' is empty, so it has no categories.")
    commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts) or len(counts)]
    own = (
        np.sort(commonest)
        if len(commonest) <= most
        else [*np.sort(commonest[: most - 1]), commonest[most - 1]]
    )
    numbers = np.append(np.full(len(counts), UNKNOWN), [np.nan, UNKNOWN])
    numbers[commonest], numbers[own] = len(own) - 1, range(len(own))
    categories, rare = ([column.categories[n] for n in each] for each in (own, commonest[most:]))
    return replace(column, categories=categories, rare=rare), numbers
