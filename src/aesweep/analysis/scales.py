"""Placing searched values and metrics on axes."""

import math
import textwrap
from dataclasses import dataclass
from typing import Any

from aesweep.charts import Spec, axis, is_wide, names
from aesweep.config.space import Dimension, Interval
from aesweep.spec import is_number
from aesweep.store.records import short

MOST_TICKS = 8


def clipped(text: str, letters: int) -> str:
    """On one line, with an ellipsis for the middle of a text that is too long."""
    text = " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
    half = letters // 2
    return text if len(text) <= letters else f"{text[:half]}…{text[len(text) - letters + half + 1 :]}"


def wrapped(text: str, letters: int, lines: int) -> str:
    return textwrap.fill(text, letters, max_lines=lines, placeholder=" …")


@dataclass(frozen=True)
class Scale:
    """A range, or a long list of numbers, lies on a number line. Other choices take one step each."""

    low: float
    high: float
    log: bool = False
    whole: bool = False
    names: tuple[str, ...] = ()
    values: tuple[Any, ...] = ()

    @classmethod
    def of(cls, dimension: Dimension) -> Scale:
        if isinstance(dimension, Interval):
            return cls(dimension.low, dimension.high, dimension.log, dimension.whole)
        values = dimension.values
        if all(map(is_number, values)):
            values = tuple(sorted(values))
            if len(values) > MOST_TICKS:
                log = not dimension.ordered and is_wide(values)
                return cls(values[0], values[-1], log, all(isinstance(value, int) for value in values))
        return cls(0, len(values) - 1, names=tuple(map(short, values)), values=values)

    def position(self, value: Any) -> float | str:
        """On its axis."""
        return self.names[self.values.index(value)] if self.values else float(value)

    def share(self, value: Any) -> float:
        """From 0 at the low end to 1 at the high end."""
        warp = math.log if self.log else float
        low, high = warp(self.low), warp(self.high)
        return (
            (warp(self.values.index(value) if self.values else value) - low) / (high - low)
            if high > low
            else 0.5
        )

    def marks(self) -> dict[float, str]:
        """A few labels, by share."""
        if self.values:
            step = math.ceil(len(self.values) / 12)
            named = list(zip(self.values, self.names, strict=True))[::step]
            return {self.share(value): clipped(name, 18) for value, name in named}
        middle = math.sqrt(self.low * self.high) if self.log else (self.low + self.high) / 2
        values = [self.low, round(middle) if self.whole else float(f"{middle:.3g}"), self.high]
        return {self.share(value): short(value) for value in values}

    def axis(self, title: str) -> Spec:
        if self.values:
            return names(title, self.names, labelAngle=0 if sum(map(len, self.names)) < 30 else -35)
        return axis(title, [1] * self.whole, self.log)
