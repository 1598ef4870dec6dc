"""Scoring rows as they come, with the latest of each series remembered."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aesweep.data.codec import Raw
from aesweep.data.dataset import Array
from aesweep.data.series.recording import Recording, runs
from aesweep.data.series.times import turns_back
from aesweep.tasks.anomalies.verbs import score_table
from aesweep.tasks.monitoring.measures import incidents
from aesweep.tasks.monitoring.monitor import Monitor
from aesweep.tasks.outputs import with_ids

BLAMED, LEAST_SHARE = 3, 0.1


@dataclass(frozen=True)
class _Tail:
    values: Array
    clock: Array
    seconds: float


@dataclass(frozen=True)
class Scored:
    rows: pd.DataFrame
    events: pd.DataFrame


class Stream:
    """New rows go on from those before them if their times do, without a gap.

    Without times they do if a DataFrame's index counts on, or, for a stream that is `certain`, always.
    """

    def __init__(self, monitor: Monitor, certain: bool) -> None:
        self.monitor, self.certain, self._tails = monitor, certain, dict[str, _Tail]()
        self._last_index: object = None

    def score(self, raw: Raw, *, parts: bool = False) -> pd.DataFrame:
        """A row for each of the input's, in its order."""
        return self.scored(raw, parts).rows

    def scored(self, raw: Raw, parts: bool = False, with_events: bool = False) -> Scored:
        rows, events, monitor = [], [], self.monitor
        index = raw.index if isinstance(raw, pd.DataFrame) else None
        counts_on = (
            index is not None
            and len(index) > 0
            and index.dtype.kind in "iu"
            and index[0] - 1 == self._last_index
        )
        for file, recording in monitor.codec.recordings(raw):
            if file:
                self._tails.clear()
            shares = np.empty_like(recording.values)
            for run, own in self._shares(recording, counts_on):
                shares[run] = own
            ids = {"file": np.full(len(shares), file.as_posix(), object)} if file else {}
            ids |= {name: cells.to_pandas().array for name, cells in recording.ids.items()}
            in_order = (
                shares if (np.diff(recording.order) == 1).all() else shares[np.argsort(recording.order)]
            )
            rows.append(with_ids(score_table(in_order, monitor.codec.parts, monitor.threshold, parts), ids))
            events += [self._events(recording, shares, ids)] if with_events else []
        self._last_index = None if index is None else index[-1]
        table = pd.concat(rows, ignore_index=True) if len(rows) > 1 else rows[0]
        return Scored(
            table if index is None else table.set_axis(index),
            pd.concat(events, ignore_index=True) if events else table[:0],
        )

    def _goes_on(self, tail: _Tail, recording: Recording, row: int, counts_on: bool) -> bool:
        gap, step = self.monitor.codec.layout.gap or 0, recording.seconds[row] - tail.seconds
        if np.isnan(step):
            return self.certain or counts_on
        changed = (
            turns_back(tail.clock[-1], recording.clock[row], gap)
            and recording.seconds[row] == recording.clock[row]
        )
        return bool(0 < step <= gap or (step == 0 and (self.certain or counts_on)) or changed)

    def _shares(self, recording: Recording, counts_on: bool) -> Iterator[tuple[slice, Array]]:
        for name, rows in recording.series.items():
            tail = self._tails.get(name)
            for own in runs(recording.starts[rows]):
                run = slice(rows.start + own.start, rows.start + own.stop)
                values, clock = recording.values[run], recording.clock[run]
                if tail and not own.start and self._goes_on(tail, recording, run.start, counts_on):
                    values, clock = np.concatenate([tail.values, values]), np.concatenate([tail.clock, clock])
                yield run, self.monitor.shares(values, clock)[run.start - run.stop :]
            kept, undone = (
                slice(-self.monitor.memory, None),
                recording.seconds[rows][0] == recording.clock[rows][0],
            )
            last = (recording.clock if undone else recording.seconds)[rows.stop - 1]
            self._tails[name] = _Tail(values[kept].copy(), clock[kept].copy(), float(last))

    def _events(self, recording: Recording, shares: Array, ids: dict[str, Array]) -> pd.DataFrame:
        scores, layout = shares.sum(1), self.monitor.codec.layout
        spans, names = incidents(scores > self.monitor.threshold, recording.starts), self.monitor.codec.parts
        peaks = np.array([first + np.nanargmax(scores[first : last + 1]) for first, last in spans], int)
        timed = [
            name for name in ids if name != "file" and name.casefold() != (layout.group or "").casefold()
        ]

        def when(rows: Array) -> object:
            cells = [pd.Series(ids[name][recording.order[rows]]) for name in timed]
            return (
                cells[0].astype(str) + " " + cells[1].astype(str)
                if len(cells) > 1
                else cells[0]
                if cells
                else recording.order[rows] + 1
            )

        def blamed(first: int, last: int) -> str:
            totals = np.nansum(shares[first : last + 1], 0, dtype=float)
            return ", ".join(
                names[n]
                for rank, n in enumerate(np.argsort(-totals)[:BLAMED])
                if not rank or totals[n] >= LEAST_SHARE * totals.sum()
            )

        columns = {name: own[recording.order[peaks]] for name, own in ids.items() if name not in timed}
        columns |= {
            "start": when(spans[:, 0]),
            "end": when(spans[:, 1]),
            "rows": spans[:, 1] - spans[:, 0] + 1,
        }
        return pd.DataFrame(
            columns
            | {
                "peak": scores[peaks],
                "peak_at": when(peaks),
                "sensors": pd.Series([blamed(*span) for span in spans], dtype=str),
            }
        )
