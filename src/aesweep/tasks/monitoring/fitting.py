"""Fitting a monitor's spreads and threshold to the history, and checking them on the rows that follow."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from aesweep.data.dataset import Array, Arrays, Dataset
from aesweep.data.series.recording import runs
from aesweep.data.splitting import TEST, TRAIN, VAL
from aesweep.jobs import Heartbeat
from aesweep.tasks.anomalies.threshold import bound
from aesweep.tasks.monitoring.measures import judged, rolling_z_scores
from aesweep.tasks.monitoring.monitor import SPANS, Monitor
from aesweep.tasks.monitoring.timeline import timeline
from aesweep.tasks.trained import Trained

RATE = 0.001
SPANS_NEEDED = 25
"""A span is watched if the history holds it this many times."""
SINGLE_ROW = 0.3
"""The weight of a row by itself, whose tails are the longest, beside that of an average."""
SURE_ROWS = 500
"""In a history no longer than this, a signal's weight is divided by its number of rows that count as one."""
LEARNT = 0.6
"""There, the residuals lose this share of their weight, as the network knows its rows by heart."""
DOUBT = 6.5
"""The threshold is raised by this over the root of the number of independent scores."""
FINEST = 0.1
"""The least spread of a residual, in its sensor's own."""


@dataclass(frozen=True)
class Rows:
    """Every row that a sweep was given, in order."""

    values: Array
    clock: Array
    starts: Array
    splits: Array
    labels: Array
    series: Array

    @classmethod
    def of(cls, folder: Path) -> Rows:
        return cls(
            **{name: np.load(folder / f"whole_{name}.npy", mmap_mode="r") for name in cls.__annotations__}
        )

    @property
    def history(self) -> Array:
        return np.asarray((self.splits == TRAIN) | (self.splits == VAL))

    def normal_runs(self) -> Iterator[slice]:
        history = self.history
        return (
            rows for rows in runs(self.starts | np.diff(history, prepend=history[0])) if history[rows.start]
        )


def independent_rows(scores: Array) -> float:
    """How many independent scores these are worth, by the autocorrelation of their ranks up to its first
    zero."""
    ranks = scores.argsort().argsort() - (len(scores) - 1) / 2
    correlations = np.fft.irfft(np.abs(np.fft.rfft(ranks, 2 * len(ranks))) ** 2)[: len(ranks)] / max(
        ranks @ ranks, 1
    )
    return float(
        len(scores) / max(1, 2 * correlations[: np.append(correlations <= 0, True).argmax()].sum() - 1)
    )


def threshold_for(scores: Array, rate: float) -> Arrays:
    """Neighbouring scores are alike, so the tail is judged from as many as are independent, with a margin."""
    scores = scores[~np.isnan(scores)].astype(float)
    count = independent_rows(scores)
    spaced = np.quantile(scores, np.linspace(0, 1, max(2, round(count))))
    value = (bound(spaced, rate) or 1.0) * (1 + DOUBT / count**0.5)
    return {"threshold": np.array([value]), "rate": np.array([rate]), "independent": np.array([count])}


def _weights(monitor: Monitor, rows: Rows, heartbeat: Heartbeat) -> Arrays:
    """`centres` [2, sensors], and `weights` [2, spans, sensors] for the squared sums."""
    history, shape = int(rows.history.sum()), (2, len(SPANS), rows.values.shape[1])
    moments = np.zeros((2, 3, *shape))  # Training and validation; the count, the sum and the sum of squares.
    for run in rows.normal_runs():
        done = run.start
        for lead, *block in monitor.blocks(rows.values[run], rows.clock[run]):
            heartbeat()
            signals = monitor.signals(*block)[0]
            place = np.arange(done, done := done + signals.shape[2] - lead)
            for span, sums in enumerate(monitor.sums(signals)):
                for split in (TRAIN, VAL):
                    own = sums[:, 0, lead:][
                        :, (rows.splits[place] == split) & (place - run.start >= SPANS[span] - 1)
                    ]
                    moments[split, 0, :, span] += own.shape[1]
                    moments[split, 1:, :, span] += torch.stack([own.sum(1), own.square().sum(1)]).numpy()
    spans, (counts, totals, squares) = np.array(SPANS)[:, None], moments.swapaxes(0, 1)
    centres = totals.sum(0)[:, 0] / counts.sum(0)[:, 0]
    expected = centres[:, None] * spans
    deviations = (squares - 2 * expected * totals + counts * expected**2).clip(0)
    variances = deviations.sum(0) / counts.sum(0).clip(1)
    unseen = deviations[VAL, 1] / counts[VAL, 1].clip(1)
    variances[1] = np.maximum(variances[1], unseen)
    single = np.maximum(variances[:, :1], np.array([1, FINEST**2])[:, None, None])
    variances = np.maximum(variances, single * spans)
    alike = variances / (single * spans)
    alike[:, 0] = alike[:, 1]
    shortness = min(1, SURE_ROWS / history)
    weights = np.where(spans == 1, SINGLE_ROW, 1) / variances / (1 + (alike - 1) * shortness)
    weights[1] *= 1 - LEARNT * shortness
    watched = max(
        2, sum(history >= SPANS_NEEDED * span and counts[:, 0, n].any() for n, span in enumerate(SPANS))
    )
    return {"centres": centres.astype(np.float32), "weights": weights[:, :watched].astype(np.float32)}


def _scores(monitor: Monitor, rows: Rows, spans: list[slice], heartbeat: Heartbeat) -> Array:
    pieces = []
    for run in spans:
        for lead, *block in monitor.blocks(rows.values[run], rows.clock[run]):
            heartbeat()
            pieces.append(monitor(*block)[0, lead:].sum(1).numpy())
    return np.concatenate(pieces)


def fit(trained: Trained, dataset: Dataset, heartbeat: Heartbeat) -> Arrays:
    """The median row of the history scores 1."""
    rows = Rows.of(dataset.folder)
    fitted = _weights(Monitor(trained, {}), rows, heartbeat)
    scores = _scores(Monitor(trained, fitted), rows, list(rows.normal_runs()), heartbeat)
    usual = float(np.nanmedian(scores)) or 1.0
    fitted["weights"] /= usual
    return checked(trained, fitted | threshold_for(scores / usual, RATE), rows, heartbeat)


def recalibrated(trained: Trained, rows: Rows, rate: float) -> Arrays:
    unflagged = {name: trained.extra("monitor")[name] for name in ("centres", "weights")}
    scores = _scores(Monitor(trained, unflagged), rows, list(rows.normal_runs()), lambda: None)
    return unflagged | threshold_for(scores, rate)


def checked(trained: Trained, fitted: Arrays, rows: Rows, heartbeat: Heartbeat) -> Arrays:
    """With what it does on the later rows, and the report's timeline."""
    monitor, later = Monitor(trained, fitted), np.asarray(rows.splits == TEST)
    scores = _scores(monitor, rows, runs(rows.starts), heartbeat)
    flags, labels = scores > monitor.threshold, np.asarray(rows.labels)
    normal = later & (labels != 1) & ~np.isnan(scores)
    found = (
        fitted | {"later": np.array([flags[normal].sum(), normal.sum()])} | timeline(monitor, rows, scores)
    )
    if (labels[later] == 1).any():
        theirs = rolling_z_scores(rows.values, rows.starts)
        limit = threshold_for(theirs[rows.history], fitted["rate"].item())["threshold"]
        known = later & (labels >= 0)
        starts = np.diff(np.flatnonzero(known), prepend=-2) > 1
        each = [
            judged(alarms[known], labels[known] == 1, starts | rows.starts[known])
            for alarms in (flags, theirs > limit, known)
        ]
        found |= {
            "judged": np.array([list(own.values()) for own in each]),
            "test/f1": np.array([each[0]["f1"]]),
        }
    return found
