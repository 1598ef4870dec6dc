"""A table's times as seconds, and the order and the gaps that they give its rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aesweep.data.dataset import Array
from aesweep.data.tables.cells import CellReader, Cells, date_readings, is_numeric, is_text
from aesweep.errors import DataError

HOUR, DAY = 3600, 86_400
TIME_NAME = re.compile(
    r"((date|unix|epoch|elapsed)[\W_]?)?(time|timestamp|date|ts|t|seconds)([\W_]+\w{1,7}\W?)?", re.I
)
_OFFSET = r"(:\d\d(\.\d+)?)\s*(Z|UTC|[+-]\d\d(:?\d\d)?)$"
_EPOCH_RANGE = (1e8, 1e10)
COUNT, SERIAL = "count", "serial"
"""The forms of times that are numbers. A spreadsheet's serial counts days, and is 25,569 in 1970."""
_SERIAL_RANGE, _SERIAL_EPOCH = (32_874, 54_789), 25_569


@dataclass(frozen=True)
class Times:
    seconds: Array
    clock: Array
    """As a wall clock showed them, which is what daily habits follow."""
    dated: bool
    form: str | None = None


def _seconds(dates: pd.Series) -> Array:
    return np.asarray((dates - pd.Timestamp(0, tz=dates.dt.tz)).dt.total_seconds(), float)


def _are_serials(numbers: Array) -> bool:
    """From 1990 to 2050, in whole seconds, and with more decimals than a count of seconds would have."""
    seconds, thousandths = (np.abs(each - each.round()).max() for each in (numbers * DAY, numbers * 1000))
    return bool(_SERIAL_RANGE[0] < numbers[0] < _SERIAL_RANGE[1] and seconds < 0.45 and thousandths > 0.01)


def read_times(columns: Sequence[Cells], name: str, form: str | None) -> Times:
    """From one column, or from a date's and a time of day's."""
    cells, counted, form = columns[0], form, None if form in (COUNT, SERIAL) else form
    if any(each.null_count for each in columns):
        row = max(pc.index(each.is_null(), True).as_py() for each in columns)
        raise DataError(f"Column '{name}' has no time in data row {row + 1}. Fill it in, or delete the row.")
    if len(columns) > 1:
        of_day = pc.replace_substring_regex(columns[1].cast(pa.string()), r"^(\d+)\.(\d\d)\.", r"\1:\2:")
        cells = pc.binary_join_element_wise(cells.cast(pa.string()), of_day, " ")
    elif pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        dates = pd.to_datetime(cells.to_pandas())
        absolute = dates.dt.tz_convert("UTC") if dates.dt.tz else dates
        return Times(_seconds(absolute), _seconds(dates.dt.tz_localize(None)), True)
    elif is_numeric(cells) or (
        is_text(cells) and not form and not len(CellReader().numbers(name, cells[:1])[1])
    ):
        (reader := CellReader()).learn({name: cells}, ".")
        numbers = reader.numbers(name, cells)[0]
        if np.isnan(numbers).any():
            raise DataError(f"Column '{name}' has no time in data row {np.isnan(numbers).argmax() + 1}.")
        if counted == SERIAL or (counted != COUNT and _are_serials(numbers)):
            seconds = ((numbers - _SERIAL_EPOCH) * DAY).round()
            return Times(seconds, seconds, True, SERIAL)
        unit = next(
            (u for u in (1, 1e3, 1e6, 1e9) if _EPOCH_RANGE[0] < numbers[0] / u < _EPOCH_RANGE[1]), None
        )
        return Times(numbers / (unit or 1), numbers / (unit or 1), unit is not None, COUNT)
    texts = pc.utf8_trim_whitespace(cells.cast(pa.string()))
    # Of day first and month first, the true reading has rows that lie close together.
    form, dates = min(date_readings(texts, name, form).items(), key=lambda pair: pair[1].diff().abs().sum())
    if form == "ISO8601" and re.search(_OFFSET, texts[0].as_py()):
        local = date_readings(pc.replace_substring_regex(texts, _OFFSET, r"\1"), name, form)[form]
        return Times(_seconds(dates), _seconds(local), True, form)
    return Times(_seconds(dates), _seconds(dates), True, form)


def turns_back(before: Array, after: Array, gap: float) -> Array:
    """Whether a clock without a zone was set back an hour between these times, as happens in an autumn
    night."""
    step = after + HOUR - before
    return np.asarray((step > 0) & (step <= gap) & (after < before) & (after % DAY < 4 * HOUR))


def in_order(seconds: Array, gap: float) -> tuple[Array, Array, int]:
    """One series's rows by time, their times with any change of the clock undone, and how many there were."""
    changes = turns_back(seconds[:-1], seconds[1:], gap)
    mended = seconds + HOUR * np.concatenate([[0], changes.cumsum()])
    if (np.diff(mended) >= 0).all():
        return np.arange(len(seconds)), mended, int(changes.sum())
    order = np.argsort(seconds, kind="stable")
    return order, seconds[order], 0
