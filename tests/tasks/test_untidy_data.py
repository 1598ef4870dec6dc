"""Gaps, glitches, constants and copies, through a real detector."""

import contextlib
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sensors import sensors, with_gaps
from sklearn.linear_model import LinearRegression

import aesweep
from aesweep.data.gaps import Imputer
from aesweep.data.glitches import sane_range

BRIEF = {"trainer": {"max_epochs": 3}, "quiet": True}
FRESH = sensors(600, 7)


def plant(table):
    """With a clock that float32 cannot tell apart, two constants and a category."""
    clock = 1.7e9 + np.random.default_rng(len(table)).normal(size=len(table))
    return table.assign(clock=clock, mode="auto", offset=1e-3, gear=np.where(table.s0 > 30, "high", "low"))


@pytest.fixture(scope="module")
def detector(template, tmp_path_factory):
    table = plant(sensors(1500))
    table.loc[[5, 700, 1400], "s1"], table.loc[9, "s4"], table.loc[::20, "s2"] = 1e12, 3000, np.nan
    shutil.copytree(template, folder := tmp_path_factory.mktemp("untidy") / "work")
    with contextlib.chdir(folder):
        table.to_csv("plant.csv", index=False)
        done = aesweep.sweep("anomaly", "data.path=plant.csv", **BRIEF)
        return done.model, done.report.read_text()


def test_glitches_are_named_and_blind_nothing(detector):
    model, report = detector
    assert all(
        f"s{column} (plant.csv, line {line})" in report for column, line in ((1, 7), (4, 11), (1, 1402))
    )
    assert model.score(plant(FRESH)).flag.mean() < 0.03
    for column in ("s1", "s4"):
        assert model.score(plant(FRESH.assign(**{column: FRESH[column] + 4}))).flag.mean() > 0.95


def test_a_gap_is_no_anomaly_and_a_row_of_gaps_has_no_score(detector):
    table = with_gaps(plant(FRESH))
    table.loc[0] = None
    scored = detector[0].score(table)
    assert scored.flag.mean() < 0.03
    assert scored.loc[0, ["score", "cause_1"]].isna().all() and not scored.flag[0]


def test_gaps_are_filled_as_well_as_by_regression(detector):
    known, filled = sensors(1500), detector[0].reconstruct(plant(FRESH).assign(s3=np.nan)).s3
    guessed = LinearRegression().fit(known.drop(columns="s3"), known.s3).predict(FRESH.drop(columns="s3"))
    assert (filled - FRESH.s3).std() < 1.2 * (guessed - FRESH.s3).std()


def test_filling_changes_only_the_gaps(detector, tmp_path):
    whole = plant(FRESH[:50]).assign(serial_id=2**63 + np.arange(50, dtype=np.uint64))
    table = with_gaps(whole)
    table.loc[3, "gear"] = None
    table.to_csv(tmp_path / "in.csv", index=False, sep=";", decimal=",", float_format="%.4f")
    detector[0].reconstruct(tmp_path / "in.csv", tmp_path / "out.csv", fill=True)
    before, after = (pd.read_csv(tmp_path / name, sep=";", dtype=str) for name in ("in.csv", "out.csv"))
    pd.testing.assert_frame_equal(after.mask(before.isna()), before)
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "out.csv", sep=";", decimal=",").iloc[:, :8], FRESH[:50], atol=1
    )
    filled = detector[0].reconstruct(table, fill=True)
    assert filled.notna().all(axis=None) and filled.mask(table.isna()).equals(table)


@pytest.mark.parametrize(("column", "value"), [("offset", 1.001e-3), ("mode", "manual"), ("gear", "reverse")])
def test_a_changed_constant_or_a_new_category_is_flagged_and_blamed(detector, column, value):
    scored = detector[0].score(plant(FRESH).assign(**{column: value}))
    assert scored.flag.all() and (scored.cause_1 == column).mean() > 0.95


def test_a_constant_is_the_same_after_float32(detector):
    table = plant(FRESH).astype({"offset": np.float32})
    assert detector[0].score(table).flag.mean() < 0.03
    assert set(detector[0].reconstruct(table).offset) == {1e-3}


@pytest.mark.slow
def test_onnx_agrees_on_untidy_rows(detector, tmp_path):
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    model, table = detector[0], with_gaps(plant(FRESH[:30]))
    table.loc[1, "offset"], table.loc[2, "gear"], table.loc[3], table.loc[4, "s0":"s3"] = (
        2e-3,
        "new",
        None,
        None,
    )
    model.export(tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    categories = json.loads(session.get_modelmeta().custom_metadata_map["categories"])

    def numbered(raw):
        positions = {
            name: raw[name].map({c: n for n, c in enumerate(own)} | {"new": -1})
            for name, own in categories.items()
        }
        return raw.assign(**positions).to_numpy(float)

    rebuilt, scores, _ = session.run(None, {"input": numbered(table)})
    np.testing.assert_allclose(scores, model.score(table).score, rtol=1e-2)
    np.testing.assert_allclose(rebuilt, numbered(model.reconstruct(table)), rtol=0, atol=1e-2)


def test_copies_of_few_rows_give_few_false_alarms(workdir):
    model = aesweep.sweep("anomaly", data=pd.concat([sensors(40)] * 30), **BRIEF).model
    assert model.score(FRESH).flag.mean() < 0.1 and model.score(FRESH.assign(s1=60)).flag.all()


def test_a_single_column_gives_a_usable_detector(workdir):
    done = aesweep.sweep("anomaly", data=sensors(1200)[["s0"]], **BRIEF)
    assert done.trials["val/separation"].min() > 0.7
    assert done.model.score(FRESH).flag.mean() < 0.03 and done.model.score(FRESH + 15).flag.all()


def test_a_gap_on_a_curve_is_no_anomaly(workdir):
    def curve(rows):
        angle = np.random.default_rng(rows).uniform(-3, 3, (rows, 1))
        return np.sin(angle * np.arange(1, 9) / 2 + np.arange(8)) + np.random.default_rng(0).normal(
            0, 0.02, (rows, 8)
        )

    model = aesweep.sweep("anomaly", data=curve(2000), quiet=True).model
    assert model.score(with_gaps(pd.DataFrame(curve(600))).to_numpy()).flag.mean() < 0.03


def test_a_wide_input_is_filled_from_its_leading_axes():
    random = np.random.default_rng(0)
    rows = random.normal(size=(400, 5)) @ random.normal(size=(5, 3000)) + 0.1 * random.normal(
        size=(400, 3000)
    )
    lost = random.random((100, 3000)) < 0.3
    imputer = Imputer.fit(rows[:300], rows.shape[1])
    assert imputer.loadings.size <= 1 << 17
    assert (imputer.fill(np.where(lost, np.nan, rows[300:])) - rows[300:])[lost].std() < 0.12


@pytest.mark.parametrize("seed", range(5))
def test_a_long_tail_or_a_rare_state_is_no_glitch(seed):
    random = np.random.default_rng(seed)
    for values in (
        random.lognormal(0, 1.5, 5000),
        np.r_[random.normal(0, 0.01, 970), [500] * 30],
        np.r_[[0] * 998, 1, 1.0],
    ):
        low, high = sane_range(values)
        assert low <= values.min() and values.max() <= high
