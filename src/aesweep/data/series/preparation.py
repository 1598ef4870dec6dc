"""What is taken out of each sensor before a model sees it: its cycle, its drift and its scale.

It looks only at the past. Arrays are [..., time, sensors], NumPy's or PyTorch's, and hold one run.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d

from aesweep.data.dataset import Array
from aesweep.data.series.times import DAY

WEEK = 7 * DAY
MOST_BINS, GAIN = 96, 0.8
"""A day's bins. A cycle is kept if it leaves at most this share of the variance of periods that it has not
seen."""
DRIFTING, PARTS = 0.4, 5
"""A sensor drifts if this share of its variance lies between the means of so many parts of the history."""
LEVEL_ROWS = (16, 512)
STUCK_ROWS, STUCK_MARGIN = (16, 512), 4
FARTHEST = 1e6


def trailing_sum(values: Any, rows: int, library: ModuleType, done: int = 1) -> Any:
    """Of each row and those before it, `rows` being a power of two; `values` may be such sums of `done` rows.

    By doubling, so that rounding is the same wherever a piece begins.
    """
    while done < rows:
        values = library.concatenate(
            [values[..., :done, :], values[..., done:, :] + values[..., :-done, :]], -2
        )
        done *= 2
    return values


@dataclass(frozen=True)
class Preparation:
    cycle: Any
    """[bins of a week, sensors], with no bins if no sensor has a cycle."""
    drifts: Any
    """[sensors], 1 where the mean of the last `level_rows` is taken out."""
    centre: Any
    scale: Any
    stuck_rows: Any
    """[sensors], after how many equal values a sensor is stuck. 0 for one that often rests."""
    level_rows: int

    @property
    def memory(self) -> int:
        return max(self.level_rows, int(self.stuck_rows.max()) + 1)

    def apply(self, values: Any, clock: Any, library: ModuleType = np) -> Any:
        """NaN stays where a value is missing."""
        if bins := len(self.cycle):
            place = clock % WEEK * (bins / WEEK) + (bins - 0.5)
            below = library.floor(place)
            share, below = (
                library.asarray((place - below)[..., None], dtype=values.dtype),
                library.asarray(below, dtype=library.int64),
            )
            values = values - (
                self.cycle[below % bins] * (1 - share) + self.cycle[(below + 1) % bins] * share
            )
        if self.level_rows > 1:
            seen = values == values
            known = library.where(seen, values, 0)
            total, count = (
                trailing_sum(each, self.level_rows, library)
                for each in (known, library.ones_like(known) * seen)
            )
            values = values - self.drifts * total / count.clip(1)
        return ((values - self.centre) / self.scale).clip(-FARTHEST, FARTHEST)

    def stuck(self, values: Any, lengths: Sequence[int], library: ModuleType) -> Any:
        """1 where a sensor has not moved for its `stuck_rows`, of which `lengths` are the distinct ones."""
        still = library.ones_like(values[..., 1:, :]) * (values[..., 1:, :] == values[..., :-1, :])
        sums, found, done = library.concatenate([library.zeros_like(values[..., :1, :]), still], -2), 0, 1
        for length in sorted(lengths):
            sums, done = trailing_sum(sums, length, library, done), length
            found = found + (sums == length) * (self.stuck_rows == length)
        return found

    @classmethod
    def fit(cls, pieces: Sequence[Array], clocks: Sequence[Array], dated: bool) -> Preparation:
        """To the training runs, each [rows, sensors] with its clock."""
        sensors, rows = pieces[0].shape[1], sum(map(len, pieces))
        zeros, ones = np.zeros(sensors, np.float32), np.ones(sensors, np.float32)
        cycle = _cycle(pieces, clocks) if dated else np.zeros((0, sensors), np.float32)

        def sample(drifts: Array, level_rows: int) -> Array:
            so_far, step = (
                cls(cycle, drifts, zeros, ones * FARTHEST**2, zeros, level_rows),
                -(-rows * sensors // (1 << 23)),
            )
            return (
                np.concatenate(
                    [so_far.apply(*pair)[::step] for pair in zip(pieces, clocks, strict=True)], dtype=float
                )
                * FARTHEST**2
            )

        plain = np.ma.masked_invalid(sample(zeros, 1))
        between = np.ma.stack([part.mean(0) for part in np.array_split(plain, PARTS)]).var(0)
        drifts = (between > DRIFTING * plain.var(0)).filled(False).astype(np.float32)
        level_rows = _power_of_two(np.clip(max(map(len, pieces)) // 4, *LEVEL_ROWS)) if drifts.any() else 1
        left = np.ma.masked_invalid(sample(drifts, level_rows)) if drifts.any() else plain
        spread = left.std(0).filled(0)
        scale = np.where(spread > 0, spread, 1e-6).astype(np.float32)
        return cls(
            cycle, drifts, left.mean(0).filled(0).astype(np.float32), scale, _stuck_rows(pieces), level_rows
        )


def _power_of_two(number: float) -> int:
    return 1 << (int(number).bit_length() - 1)


def _stuck_rows(pieces: Sequence[Array]) -> Array:
    """Several times each sensor's longest rest."""

    def longest(values: Array) -> int:
        return int(np.diff(np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1], [True]]))).max())

    rests = [
        max(longest(piece[:, sensor].copy()) for piece in pieces) for sensor in range(pieces[0].shape[1])
    ]
    limits = [max(STUCK_ROWS[0], 2 * _power_of_two(STUCK_MARGIN * (rest - 1) or 1)) for rest in rests]
    return np.array([limit * (limit <= min(STUCK_ROWS[1], max(map(len, pieces)))) for limit in limits])


def _cycle(pieces: Sequence[Array], clocks: Sequence[Array]) -> Array:
    """The daily profile and on top of it the weekly, for each sensor that two periods or more show to have
    one."""
    sensors, steps = pieces[0].shape[1], np.abs(np.concatenate([np.diff(clock) for clock in clocks]))
    usual = float(np.median(steps[steps > 0])) if (steps > 0).any() else np.inf
    daily = int(np.clip(round(DAY / usual), 1, MOST_BINS))
    slots = np.concatenate([clock // (DAY / daily) for clock in clocks]).astype(np.int64)
    first = slots.min() // (7 * daily) * 7 * daily
    if usual > 1.5 * DAY or np.ptp(slots) < 1.9 * daily or np.ptp(slots) > 100 * len(slots):
        return np.zeros((0, sensors), np.float32)
    means = np.full((-(-(slots.max() - first + 1) // (7 * daily)) * 7 * daily, sensors), np.nan)
    for sensor in range(sensors):
        values = np.concatenate([piece[:, sensor] for piece in pieces])
        where, known = slots[seen := ~np.isnan(values)] - first, values[seen]
        counts = np.bincount(where, minlength=len(means))
        np.divide(np.bincount(where, known, len(means)), counts, out=means[:, sensor], where=counts > 0)
    week = np.zeros((7 * daily, sensors))
    for bins in (daily, 7 * daily):
        if bins > 1 and np.ptp(slots) >= 1.9 * bins:
            profile = np.tile(
                _profile(means - np.tile(week, (len(means) // len(week), 1)), bins), (len(week) // bins, 1)
            )
            week += profile
    # A bin's mean stands for the middle of its rows, which is its own middle only if it has many.
    shift = 0.5 - float(np.mean(np.concatenate(clocks) / (DAY / daily) % 1))
    week = (
        week + abs(shift) * (np.roll(week, -1 if shift > 0 else 1, 0) - week)
        if abs(shift) < 0.45
        else _halved(week)
    )
    return (week if week.any() else week[:0]).astype(np.float32)


def _halved(week: Array) -> Array:
    """For rows at the starts of their bins: twice the bins, whose neighbours' mean is the row's own value."""
    return np.roll(week.repeat(2, 0), -1, 0)


def _profile(means: Array, bins: int) -> Array:
    """[bins, sensors], about the trend. Each period is held out in turn."""
    seen = ~np.isnan(means)
    total, count = (
        uniform_filter1d(each, bins, axis=0, mode="constant") for each in (np.nan_to_num(means), seen * 1.0)
    )
    whole = count >= 0.95 * count.max(0)  # The mean of part of a period would hold some of the cycle.
    trend = np.column_stack(
        [
            np.interp(range(len(own)), np.flatnonzero(own), (t / c.clip(1e-9))[own])
            for own, t, c in zip(whole.T, total.T, count.T, strict=True)
        ]
    )
    periods = np.ma.masked_invalid(means - trend).reshape(-1, bins, means.shape[1])
    counts = periods.count(0)
    others = np.ma.masked_where(
        np.broadcast_to(counts < 2, periods.shape), (periods.sum(0) - periods) / np.maximum(counts - 1, 1)
    )
    left = np.square(periods - others).mean((0, 1)) / np.square(periods).mean((0, 1))
    return np.asarray(np.ma.median(periods, 0).filled(0) * (left < GAIN).filled(False))
