"""The search space: which keys vary, over what, and under which conditions."""

import contextlib
import itertools
import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from hydra.core.override_parser import types as hydra

from aesweep.errors import ConfigError, suggest

Point = dict[str, Any]
"""A value for each searched key that applies."""
MOST_POINTS, DIGITS = 100_000, 4
RATES = ("lr", "weight", "weight_decay")


@dataclass(frozen=True)
class Choice:
    values: tuple[Any, ...]
    ordered: bool = False
    """From `range`: evenly spaced numbers, which a sampler may interpolate between."""

    def samples(self) -> list[Any]:
        """Values that stand for all when the config is checked."""
        return [self.values[0], self.values[-1]] if self.ordered else list(self.values)

    def __contains__(self, value: object) -> bool:
        return value in self.values

    def __str__(self) -> str:
        return ",".join(json.dumps(value) for value in self.values)


@dataclass(frozen=True)
class Interval:
    low: float
    high: float
    log: bool
    whole: bool

    def samples(self) -> list[Any]:
        return [self.low, self.high, *([] if self.whole else [self.low + (self.high - self.low) / math.pi])]

    def __contains__(self, value: object) -> bool:
        return isinstance(value, int if self.whole else int | float) and self.low <= value <= self.high

    def __str__(self) -> str:
        text = (
            f"int(interval({self.low:.0f},{self.high:.0f}))"
            if self.whole
            else f"interval({self.low},{self.high})"
        )
        return f"tag(log,{text})" if self.log else text


Dimension = Choice | Interval


def dimension(key: str, override: hydra.Override) -> Dimension:
    """The dimension that one of Hydra's sweep expressions describes."""
    sweep = override.value()
    if isinstance(sweep, hydra.IntervalSweep):
        low, high = sweep.start, sweep.end
        assert low is not None and high is not None
        whole = isinstance(low, int) and isinstance(high, int)
        # A rate across two decades or more is only ever meant on a log scale.
        is_rate = (
            key.replace(".", "_").endswith(tuple(f"_{rate}" for rate in RATES)) and 0 < 100 * low <= high
        )
        log = "log" in sweep.tags or (is_rate and "linear" not in sweep.tags)
        if not low < high < math.inf or (log and low <= 0):
            raise ConfigError(f"{key}: an interval runs from low to high, and on a log scale starts above 0.")
        return Interval(low, high, log, whole)
    if isinstance(sweep, hydra.Glob):
        raise ConfigError(f"{key}: list the options in place of glob().")
    values = list(itertools.islice(override.sweep_iterator(plain), MOST_POINTS + 1))
    return choice(key, values, ordered=isinstance(sweep, hydra.RangeSweep) and not sweep.shuffle)


def choice(key: str, values: list[Any], ordered: bool = False) -> Choice:
    if not 0 < len(values) <= MOST_POINTS:
        raise ConfigError(f"{key} must have between 1 and {MOST_POINTS:,} values to choose from.")
    try:
        json.dumps(values)
    except TypeError as error:
        raise ConfigError(f"{key} takes numbers, text and lists of them: {error}.") from None
    return Choice(tuple({json.dumps(value): value for value in map(unquoted, values)}.values()), ordered)


def plain(value: object) -> Any:
    """A value without Hydra's wrapper around quoted strings, or NumPy's around numbers."""
    if isinstance(value, hydra.QuotedString):
        return value.text
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if hasattr(value, "tolist") or isinstance(value, Path):
        return str(value) if isinstance(value, Path) else value.tolist()
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def unquoted(value: object) -> Any:
    """A list of numbers in quotes, as Hydra's users write one among choices, is that list."""
    if isinstance(value, str) and re.fullmatch(r"\[[-+\d.eE, ]*]", value):
        with contextlib.suppress(ValueError):
            return json.loads(value)
    return value


@dataclass(frozen=True)
class Space:
    dimensions: Mapping[str, Dimension] = field(default_factory=dict)
    when: Mapping[str, Mapping[str, list[Any]]] = field(default_factory=dict)
    """A key is searched only where each key of its condition has one of the listed values."""

    @classmethod
    def of(cls, dimensions: Mapping[str, Dimension], when: Mapping[str, Mapping[str, object]]) -> Space:
        """Check the conditions, and order the keys so that each follows those it depends on."""
        listed = {
            key: {parent: values if isinstance(values, list) else [values] for parent, values in rule.items()}
            for key, rule in when.items()
        }
        for key, rule in listed.items():
            for parent, values in rule.items():
                searched = dimensions.get(parent)
                if not isinstance(searched, Choice):
                    choices = [name for name, each in dimensions.items() if isinstance(each, Choice)]
                    raise ConfigError(
                        f"sweep.when: '{parent}' is not a searched list. {suggest(parent, choices)}"
                    )
                if not any(value in searched for value in values):
                    raise ConfigError(
                        f"sweep.when: {parent} is never one of {values}, so {key} never applies."
                    )
        try:
            order = list(TopologicalSorter({key: listed.get(key, {}) for key in dimensions}).static_order())
        except CycleError as error:
            raise ConfigError(f"sweep.when is circular: {' -> '.join(error.args[1])}.") from None
        return cls({key: dimensions[key] for key in order}, listed)

    def applies(self, key: str, point: Point) -> bool:
        rule = self.when.get(key, {})
        return all(parent in point and point[parent] in values for parent, values in rule.items())

    def __contains__(self, point: Point) -> bool:
        wanted = {key for key in self.dimensions if self.applies(key, point)}
        return point.keys() == wanted and all(point[key] in self.dimensions[key] for key in point)

    def rounded(self, point: Point) -> Point:
        """Drawn numbers with no more digits than matter, so that they can be read and typed."""

        def short(value: Any, each: Dimension) -> Any:
            if not isinstance(each, Interval) or each.whole:
                return value
            digits = DIGITS + max(
                0, int(math.log10(max(abs(each.low), abs(each.high)) / (each.high - each.low)))
            )
            return min(max(float(f"{value:.{digits}g}"), each.low), each.high)

        return {key: short(value, self.dimensions[key]) for key, value in point.items()}

    @property
    def is_finite(self) -> bool:
        return all(isinstance(each, Choice) for each in self.dimensions.values())

    def grid(self) -> list[Point]:
        """Every point of a finite space, the last key varying fastest."""
        points: list[Point] = [{}]
        for key, each in self.dimensions.items():
            assert isinstance(each, Choice)
            extended = (
                point | extra
                for point in points
                for extra in ([{key: value} for value in each.values] if self.applies(key, point) else [{}])
            )
            points = list(itertools.islice(extended, MOST_POINTS + 1))
            if len(points) > MOST_POINTS:
                raise ConfigError(
                    f"The grid has over {MOST_POINTS:,} points. Set sweep.sampler=tpe to sample it."
                )
        return points

    def samples(self) -> Iterator[Point]:
        """Points that between them hold every listed value and the ends of every range."""
        yield self._around({})
        for key, each in self.dimensions.items():
            for value in each.samples()[1:] if key not in self.when else each.samples():
                yield self._around({key: value})

    def _around(self, fixed: Point) -> Point:
        for key in reversed(list(self.dimensions)):
            for parent, values in self.when.get(key, {}).items() if key in fixed else ():
                fixed.setdefault(parent, next(value for value in values if value in self.dimensions[parent]))
        point: Point = {}
        for key, each in self.dimensions.items():
            if self.applies(key, point):
                point[key] = fixed.get(key, each.samples()[0])
        return point
