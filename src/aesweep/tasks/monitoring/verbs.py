"""What a model of series does."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch

from aesweep.data.codec import Raw
from aesweep.errors import AesweepError, ConfigError, DataError
from aesweep.tasks.anomalies.threshold import LEAST_ROWS, check_rate
from aesweep.tasks.monitoring.fitting import Rows, checked, recalibrated, threshold_for
from aesweep.tasks.monitoring.monitor import Monitor
from aesweep.tasks.monitoring.section import promise
from aesweep.tasks.monitoring.stream import Stream
from aesweep.tasks.outputs import Target, write_rows
from aesweep.tasks.trained import Trained


def threshold(trained: Trained) -> float:
    return trained.shared(Monitor.of).threshold


def memory(trained: Trained) -> int:
    """How many rows, its own included, a row's score depends on."""
    return trained.shared(Monitor.of).memory


def stream(trained: Trained) -> Stream:
    """A scorer of its own for one source of rows, which it takes to follow each other even without times."""
    return Stream(trained.shared(Monitor.of), certain=True)


def _latest(trained: Trained) -> Stream:
    return Stream(trained.shared(Monitor.of), certain=False)


def score(
    trained: Trained,
    raw: Raw,
    output: Target | None = None,
    *,
    parts: bool = False,
    events: Target = "",
    history: Raw = "",
) -> pd.DataFrame | None:
    """Each row's time, `score` and `flag`, and the three sensors most to blame.

    Rows that go on from those of the last call, or of `history`, are scored in the light of those.
    """
    scorer = trained.shared(_latest)
    if not isinstance(history, str) or history:
        (scorer := stream(trained)).score(history)
    if events and output and Path(events).resolve() == Path(output).resolve():
        raise ConfigError("The scores and the events need a file each.")
    scored = scorer.scored(raw, parts, with_events=bool(events))
    if events:
        write_rows(raw, events, [scored.events["peak"].to_numpy()], [scored.events])
    if output is None:
        return scored.rows
    write_rows(raw, output, [scored.rows["score"].to_numpy()], [scored.rows])
    return None


def score_window(trained: Trained, raw: Raw) -> pd.DataFrame:
    """With nothing remembered. After `memory` rows the scores are those of the whole series."""
    return stream(trained).score(raw)


def events(trained: Trained, raw: Raw) -> pd.DataFrame:
    """The incidents, each with its start, end, peak and sensors."""
    return stream(trained).scored(raw, with_events=True).events


def remark(trained: Trained, result: None) -> None:
    print(promise(trained.extra("monitor")))


@torch.no_grad()
def calibrate(trained: Trained, raw: Raw | None = None, *, rate: float) -> float:
    """Set the share of normal rows that may be flagged, on these or else on the history."""
    check_rate(rate)
    home = trained.bundle.dataset
    rows = Rows.of(home) if home and home.exists() else None
    if raw is not None:
        fitted = {name: trained.extra("monitor")[name] for name in ("centres", "weights")}
        scores = Stream(Monitor(trained, fitted), certain=True).score(raw)["score"].to_numpy()
        if np.isfinite(scores).sum() < LEAST_ROWS:
            raise DataError(f"A threshold needs at least {LEAST_ROWS} rows with values.")
        fitted |= threshold_for(scores, rate)
    elif rows:
        fitted = recalibrated(trained, rows, rate)
    else:
        raise AesweepError(f"{trained.bundle.label} no longer has its history. Give it some normal rows.")
    trained.replace_extra("monitor", checked(trained, fitted, rows, lambda: None) if rows else fitted)
    return threshold(trained)
