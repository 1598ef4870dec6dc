"""The default sampler and the forecast, on functions whose best points are known."""

import math
import statistics

import moocore
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planning import plan

from aesweep.analysis.cube import Cube
from aesweep.analysis.forecast import Forecast
from aesweep.search.proposer import Proposer
from aesweep.search.pruners import make_pruner
from aesweep.store.records import Replicate, Trial

FIVE = (
    "model.noise_factor=interval(0,1)",
    "model.l1_weight=interval(0,1)",
    "optimizer.lr=interval(1e-4,1)",
    "model.code_size=int(interval(1,40))",
    "model.activation=relu,silu,tanh",
    "sweep.objectives=val/mse",
)


def bowl(point):
    gaps = [point["model.noise_factor"] - 0.2, point["model.l1_weight"] - 0.7]
    gaps += [math.log10(point["optimizer.lr"] / 0.01) / 4, (point["model.code_size"] - 30) / 40]
    error = 0.01 + sum(gap**2 for gap in gaps) + 0.1 * (point["model.activation"] != "silu")
    return {"val/mse": error, "val/active_units": point["model.l1_weight"], "model.code_size": 1}


def search(count, *overrides, scores=bowl):
    """In cohorts of four. `scores` gives None for a point that fails."""
    proposer, trials = Proposer(plan(*FIVE, *overrides), []), []
    while len(trials) < count:
        for _, point in zip(range(4), proposer.points(trials), strict=False):
            trials.append(Trial(len(trials), point, "", [Replicate(0)], 0.0))
        for trial in trials[-4:]:
            found = scores(trial.point)
            trial.state, trial.replicates[0].scores = ("COMPLETE", found) if found else ("FAIL", {})
    return trials


def test_it_beats_random_points_given_five_times_as_many():
    def best(count, *overrides):
        runs = (search(count, f"seed={seed}", *overrides) for seed in range(3))
        return statistics.median(min(trial.scores["val/mse"] for trial in run) for run in runs)

    assert best(32) < best(160, "sweep.sampler=random")


def test_it_covers_a_front():
    def volume(*overrides):
        trials = search(40, "sweep.objectives=[val/mse,val/active_units]", *overrides)
        return moocore.hypervolume(
            [[t.scores["val/mse"], t.scores["val/active_units"]] for t in trials], ref=1
        )

    assert volume() > volume("sweep.sampler=random") + 0.05


def test_it_keeps_to_a_constraint():
    late = search(40, 'sweep.constraints="val/active_units<=0.3"')[20:]
    assert 0.15 < statistics.median(trial.scores["val/active_units"] for trial in late) <= 0.31


def test_it_leaves_a_region_that_fails():
    late = search(48, scores=lambda point: point["model.l1_weight"] < 0.4 and bowl(point))[24:]
    assert sum(trial.state == "FAIL" for trial in late) < 0.4 * len(late)


def test_equal_scores_and_a_space_that_runs_out():
    made = plan("model.code_size=int(interval(1,12))")
    proposer, trials = Proposer(made, []), []
    for point in proposer.points(trials):
        scores = {"val/mse": 1.0, "model.code_size": 1}
        trials.append(Trial(len(trials), point, "", [Replicate(0, scores=scores)], 0.0, "COMPLETE"))
    assert sorted(trial.point["model.code_size"] for trial in trials) == list(range(1, 13))


SPACE = plan(*FIVE, "sweep.when={model.l1_weight:{model.activation:relu}}").space


@given(st.lists(st.floats(-0.5, 1.5), min_size=5, max_size=5))
def test_any_place_is_a_point_of_the_space_and_comes_back(place):
    cube = Cube(SPACE)
    (point,) = cube.points(np.array([place]))
    assert all(value in SPACE.dimensions[key] for key, value in point.items())
    assert ("model.l1_weight" in point) == (point["model.activation"] == "relu")
    assert cube.points(cube.places([point])) == [pytest.approx(point)]


def at_rungs(number, noise, errors, ended=None):
    rungs = {epoch: {"val/mse": error, "model.code_size": 1} for epoch, error in errors.items()}
    last = {"val/mse": ended, "model.code_size": 1} if ended else rungs[max(rungs)]
    state = "COMPLETE" if ended else "RUNNING"
    return Trial(
        number, {"model.noise_factor": noise}, "", [Replicate(0, scores=last)], 0.0, state, rungs=rungs
    )


ONE = ("model.noise_factor=interval(0,1)", "sweep.objectives=val/mse")


def test_a_trial_that_is_behind_but_falling_fast_goes_on():
    curves = [{1: 1.0, 3: 0.99}, {1: 2.0, 3: 1.1}, {1: 1.2, 3: 1.2}]
    trials = [at_rungs(n, 0.5, errors) for n, errors in enumerate(curves)]
    assert [trial.number for trial in make_pruner(plan(*ONE), trials).losers(3, trials)] == [0, 2]


def test_the_forecast_learns_which_settings_start_slowly():
    noises = np.linspace(0, 1, 20)
    trials = [at_rungs(n, noise, {1: 1 + noise}, ended=1 - noise / 2) for n, noise in enumerate(noises)]
    trials += [at_rungs(20, 0.1, {1: 1.1}), at_rungs(21, 0.9, {1: 1.9})]
    made = plan(*ONE)
    expected = Forecast(Cube(made.space), made.goal)(trials)
    assert [expected[n]["val/mse"] for n in (20, 21)] == pytest.approx([0.95, 0.55], abs=0.08)
    assert expected[19]["val/mse"] == pytest.approx(0.5)
