import contextlib
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_sweeps import Page

import aesweep
from aesweep.data.dataset import Dataset
from aesweep.data.series.source import SeriesSource
from aesweep.data.source import prepare
from aesweep.errors import DataError
from aesweep.tasks.monitoring.measures import judged

BRIEF = "data.window=8", "model.noise_factor=0.5", "trainer.max_epochs=2", "sweep.confirm_seeds=0"
FAULTS = {"pressure": 3300, "flow": 3500, "valve": 3700}


def plant():
    """Every ten minutes: a daily cycle, a drift and two related sensors; then three faults."""
    draw, step = np.random.default_rng(0), np.arange(4000)
    noise, shared = draw.normal(size=(5, 4000)), draw.normal(size=4000)
    frame = pd.DataFrame(
        {
            "time": pd.date_range("2026-05-04", periods=4000, freq="10min").astype(str),
            "pressure": 5 * np.sin(step * 2 * np.pi / 144) + 0.3 * noise[0],
            "wear": 1e6 + step / 100 + 0.3 * noise[1],
            "flow": shared + 0.05 * noise[2],
            "speed": shared + 0.05 * noise[3],
            "valve": noise[4],
            "anomaly": 0,
        }
    )
    frame.loc[3300:3359, "pressure"] += 2
    frame.loc[3500:3559, "flow"] *= -1
    frame.loc[3700:3759, "valve"] = 0.1
    for start in FAULTS.values():
        frame.loc[start : start + 59, "anomaly"] = 1
    return frame


ROWS = plant()


@pytest.fixture(scope="module")
def swept(template, tmp_path_factory):
    with contextlib.chdir(shutil.copytree(template, tmp_path_factory.mktemp("monitor") / "work")):
        return aesweep.sweep("monitor", BRIEF, "data.train_rows=2500", data=ROWS, quiet=True)


def test_faults_are_caught_and_blamed_while_cycle_and_drift_are_not(swept):
    scores, events = swept.model.score(ROWS), swept.model.events(ROWS)
    assert scores.time.tolist() == ROWS.time.tolist() and scores.flag[:3300].mean() < 0.005
    for sensor, start in FAULTS.items():
        (blamed,) = events.sensors[events.start.between(ROWS.time[start], ROWS.time[start + 30])]
        assert sensor in blamed
    section = Page(swept.report).texts["task"]
    assert "3 of 3" in section and "Rolling z-score" in section and "Always on" in section


@given(st.lists(st.integers(1, 799), min_size=1, max_size=4, unique=True))
def test_pieces_score_as_the_whole_does(swept, cuts):
    rows, stream = ROWS[3000:3800], swept.model.stream()
    pieces = [rows[a:b] for a, b in zip([0, *sorted(cuts)], [*sorted(cuts), None], strict=True)]
    found = pd.concat(map(stream.score, pieces))
    np.testing.assert_allclose(found.score, swept.model.score_window(rows).score, rtol=1e-3)


def test_row_by_row_and_with_a_history_file(swept, tmp_path):
    whole, model = swept.model.score_window(ROWS).score, swept.model
    model.score(ROWS[:3290])
    np.testing.assert_allclose(
        [model.score(ROWS[n : n + 1]).score[n] for n in range(3290, 3320)], whole[3290:3320], rtol=1e-3
    )
    ROWS[:3310].to_csv(tmp_path / "before.csv", index=False)
    np.testing.assert_allclose(
        model.score(ROWS[3310:], history=tmp_path / "before.csv").score, whole[3310:], rtol=1e-3
    )


def test_rows_out_of_order_keep_their_scores(swept):
    shuffled = swept.model.score_window(ROWS.sample(frac=1, random_state=0)).sort_index()
    np.testing.assert_allclose(shuffled.score, swept.model.score_window(ROWS).score, rtol=1e-3)


@pytest.mark.parametrize("trial", [0, 1])
def test_onnx_scores_a_window(swept, tmp_path, trial):
    runtime, model = (
        pytest.importorskip("onnxruntime"),
        aesweep.Workspace(swept.report.parents[2]).load(f"monitor/{trial}"),
    )
    model.export(tmp_path / "it.onnx")
    rows, session = ROWS[3320 - model.memory : 3320], runtime.InferenceSession(tmp_path / "it.onnx")
    seconds = (pd.to_datetime(rows.time) - pd.Timestamp(0)).dt.total_seconds().to_numpy()
    (score,) = session.run(["score"], {"input": rows.iloc[:, 1:6].to_numpy()[None], "time": seconds[None]})
    assert score[0] == pytest.approx(model.score_window(ROWS).score[3319], rel=1e-3)


def test_no_window_crosses_a_group_a_gap_or_a_split(tmp_path):
    count = np.arange(300)
    times = pd.Timestamp("2026-01-05") + pd.to_timedelta(count + 1000 * (count >= 100), "s")
    noise = np.random.default_rng(0).normal(size=(2, 300))
    frames = [
        pd.DataFrame({"time": times, "pump": name, "x": own}) for name, own in zip("ab", noise, strict=True)
    ]
    pd.concat(frames).sort_values("time").to_csv(path := tmp_path / "rows.csv", index=False)
    with pytest.raises(DataError, match=r"data\.group=pump"):
        prepare(SeriesSource(path=str(path)), tmp_path / "cache")
    dataset = Dataset(prepare(SeriesSource(path=str(path), group="pump"), tmp_path / "cache").folder, 4)
    for name, runs in (("train", 4), ("val", 2), ("test", 2)):
        windows = dataset.split(name).take(slice(None))
        assert (np.ptp(windows, axis=1) == 0).sum() == runs  # A run's first row is padded with itself.


def test_a_spreadsheets_serial_numbers_are_dates(tmp_path):
    serials = (pd.to_datetime(ROWS.time) - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)
    found = set()
    for name, times in (("text.csv", ROWS.time), ("serial.csv", serials.round(8))):
        ROWS.assign(time=times).to_csv(tmp_path / name, index=False)
        found.add(prepare(SeriesSource(path=str(tmp_path / name)), tmp_path / "cache").fingerprint)
    assert len(found) == 1


def test_an_incident_counts_only_in_the_rows_that_are_flagged():
    labels, flags = np.arange(100) // 10 == 5, np.isin(np.arange(100), [0, 53])
    found = judged(flags, labels, np.arange(100) == 0)
    assert (found["f1"], found["caught"], found["false_incidents"], found["delay"]) == (2 / 12, 1, 1, 3)
