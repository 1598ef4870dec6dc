"""A space as the unit cube, and its points as numbers that a regression can read."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from aesweep.config.space import Choice, Dimension, Interval, Point, Space
from aesweep.data.dataset import Array
from aesweep.spec import is_number

APART = 0.5
"""The value of a choice's indicator. Two choices then lie about as far apart as a range's ends."""


def _is_ranked(dimension: Dimension) -> bool:
    return isinstance(dimension, Interval) or all(map(is_number, dimension.values))


def _options(choice: Choice) -> list[Any]:
    return sorted(choice.values) if _is_ranked(choice) else list(choice.values)


def _ends(interval: Interval) -> Array:
    """Whole numbers get half a step more at each end, so that all are as likely."""
    ends = np.array([interval.low, interval.high]) + np.array([-0.499, 0.499]) * interval.whole
    return np.log(ends) if interval.log else ends


def _values(dimension: Dimension, places: Array) -> list[Any]:
    if isinstance(dimension, Choice):
        options = _options(dimension)
        return [options[n] for n in (places * len(options)).astype(int).clip(0, len(options) - 1)]
    values = np.interp(places, [0, 1], _ends(dimension))
    values = (np.exp(values) if dimension.log else values).clip(dimension.low, dimension.high)
    return list((values.round().astype(int) if dimension.whole else values).tolist())


def _places(dimension: Dimension, values: Sequence[Any]) -> Array:
    if isinstance(dimension, Interval):
        return np.asarray(np.interp(np.log(values) if dimension.log else values, _ends(dimension), [0, 1]))
    options = _options(dimension)
    numbers = np.searchsorted(options, values) if _is_ranked(dimension) else list(map(options.index, values))
    return np.asarray((np.array(numbers) + 0.5) / len(options))


class Cube:
    def __init__(self, space: Space) -> None:
        self.space, self.dimensions = space, space.dimensions

    def points(self, places: Array) -> list[Point]:
        """places [N, keys]. One outside the cube is the nearest within it."""
        columns = [_values(*pair) for pair in zip(self.dimensions.values(), places.T, strict=True)]
        points: list[Point] = [{} for _ in places]
        for key, column in zip(self.dimensions, columns, strict=True):
            for point, value in zip(points, column, strict=True):
                if key not in self.space.when or self.space.applies(key, point):
                    point[key] = value
        return points

    def places(self, points: Sequence[Point]) -> Array:
        """[N, keys], with the middle for a key that does not apply."""
        places = np.full((len(points), len(self.dimensions)), 0.5)
        for column, (key, dimension) in enumerate(self.dimensions.items()):
            rows = [n for n, point in enumerate(points) if key in point]
            places[rows, column] = _places(dimension, [points[n][key] for n in rows])
        return places

    def features(self, points: Sequence[Point]) -> Array:
        """The places, with an indicator for each choice where choices have no order."""
        columns = [np.empty((len(points), 0))]
        for dimension, places in zip(self.dimensions.values(), self.places(points).T, strict=True):
            count = 0 if _is_ranked(dimension) or isinstance(dimension, Interval) else len(dimension.values)
            columns.append(APART * np.eye(count)[(places * count).astype(int)] if count else places[:, None])
        return np.hstack(columns)
