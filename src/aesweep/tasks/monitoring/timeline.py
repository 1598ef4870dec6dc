"""The few rows from which the report draws a whole recording."""

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import torch

from aesweep.data.dataset import Array, Arrays
from aesweep.data.splitting import TEST
from aesweep.tasks.monitoring.measures import incidents
from aesweep.tasks.monitoring.monitor import Monitor

if TYPE_CHECKING:
    from aesweep.tasks.monitoring.fitting import Rows

POINTS, SENSORS, MOST_INCIDENTS = 1500, 3, 500


def timeline(monitor: Monitor, rows: Rows, scores: Array) -> Arrays:
    """Each stretch is shown by its highest-scoring row. One series with dates is placed by time, others by
    row."""
    edges, known = np.unique(np.linspace(0, len(scores), POINTS + 1).astype(int)), np.nan_to_num(scores)
    shown = np.array([start + known[start:stop].argmax() for start, stop in pairwise(edges)])
    firsts = np.flatnonzero(rows.starts)
    residuals, shares = np.zeros((2, len(shown), rows.values.shape[1]), np.float32)
    for run, first in enumerate(firsts):
        stop, done = firsts[run + 1] if run + 1 < len(firsts) else len(scores), first
        for lead, *block in monitor.blocks(rows.values[first:stop], rows.clock[first:stop]):
            start, done = done, done + block[0].shape[1] - lead
            if len(own := np.flatnonzero((shown >= start) & (shown < done))):
                signals = monitor.signals(*block)
                places = torch.tensor(shown[own] - start + lead)
                residuals[own], shares[own] = (
                    signals[0][1, 0, places],
                    monitor.shares_of(block[0], *signals)[0, places],
                )
    flagged = known[shown] > monitor.threshold
    blamed = np.argsort(
        -np.nansum(
            (shares / np.maximum(known[shown], 1e-9)[:, None])[flagged if flagged.any() else slice(None)], 0
        )
    )[:SENSORS]
    dated = monitor.codec.layout.dated and rows.series[-1] == 0
    place = np.asarray(rows.clock) if dated else np.arange(len(scores), dtype=float)
    values = rows.values[shown][:, blamed] + np.array(monitor.codec.layout.origins)[blamed]
    found = {
        "dated": np.array([dated]),
        "at": place[shown],
        "scores": scores[shown],
        "sensors": blamed,
        "values": values,
        "rebuilt": values - (residuals * monitor.codec.preparation.scale)[:, blamed],
        "flagged": place[incidents(scores > monitor.threshold, rows.starts)[:MOST_INCIDENTS]],
        "labelled": place[incidents(np.asarray(rows.labels == 1), rows.starts, quiet=0)[:MOST_INCIDENTS]],
        "later": place[
            incidents(np.asarray(rows.splits == TEST), np.zeros(len(scores)), quiet=0)[:MOST_INCIDENTS]
        ],
    }
    return {f"timeline/{name}": array for name, array in found.items()}
