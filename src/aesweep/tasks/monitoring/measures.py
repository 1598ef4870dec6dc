"""Incidents, and judging alarms row by row. A row counts only if it is itself flagged: no point
adjustment."""

import numpy as np
import pandas as pd

from aesweep.data.dataset import Array
from aesweep.data.series.recording import runs

QUIET_ROWS = 16
"""Flags with no more rows than this between them are one incident."""
Z_ROWS = 100


def incidents(flags: Array, starts: Array, quiet: int = QUIET_ROWS) -> Array:
    """[incidents, 2], the first and last row of each. None goes on past a row that `starts` a run."""
    rows, run = np.flatnonzero(flags), np.cumsum(starts)
    apart = np.flatnonzero((np.diff(rows) > quiet + 1) | (np.diff(run[rows]) > 0))
    return (
        np.column_stack([rows[np.append(0, apart + 1)], rows[np.append(apart, -1)]])
        if len(rows)
        else np.empty((0, 2), int)
    )


def judged(flags: Array, labels: Array, starts: Array) -> dict[str, float]:
    """The delay is the median number of rows from a caught incident's start to its first flag."""
    hits, false, missed = (int(each.sum()) for each in (flags & labels, flags & ~labels, ~flags & labels))
    known = [flags[first : last + 1] for first, last in incidents(labels, starts, quiet=0)]
    delays = [int(own.argmax()) for own in known if own.any()]
    return {
        "f1": 2 * hits / max(1, 2 * hits + false + missed),
        "false_alarms": false / max(1, (~labels).sum()),
        "missed_alarms": missed / max(1, labels.sum()),
        "caught": len(delays),
        "incidents": len(known),
        "false_incidents": sum(
            not labels[first : last + 1].any() for first, last in incidents(flags, starts)
        ),
        "delay": float(np.median(delays)) if delays else np.nan,
    }


def rolling_z_scores(values: Array, starts: Array, rows: int = Z_ROWS) -> Array:
    """The simple alternative: each row's largest squared z-score against the `rows` before it."""
    scores = np.zeros(len(values))
    for run in runs(starts):
        for sensor in range(values.shape[1]):
            own = pd.Series(values[run, sensor], dtype=float)
            past = own.shift().rolling(rows, min_periods=rows // 4)
            scores[run] = np.fmax(
                scores[run], ((own - past.mean()) ** 2 / past.var().where(past.var() > 0)).to_numpy()
            )
    return scores
