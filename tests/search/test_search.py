"""Sampling, pruning, seeds and the choice of the winner."""

import statistics

import optuna
import pytest
from planning import plan

from aesweep.config.goal import Goal
from aesweep.errors import ConfigError
from aesweep.report.outcome import print_outcome
from aesweep.search.cohorts import Entry, Queue
from aesweep.search.proposer import Proposer
from aesweep.search.pruners import make_pruner
from aesweep.spec import TrialSpec
from aesweep.store.records import Replicate, Trial
from aesweep.tracking.optuna_study import sqlite_url

SMALL = ("model.hidden=[16]", "optimizer.lr=0.01", "data.batch_size=256")
PLANE = ("model.noise_factor=interval(0,1)", "model.l1_weight=interval(0,1)", "sweep.objectives=val/mse")


def simulate(made, rounds, size, trials=None, fails=lambda point: False):
    """Asks in cohorts for points of a bowl whose floor is at (0.2, 0.7)."""
    trials = trials or []
    proposer = Proposer(made, trials)
    for _ in range(rounds):
        known = len(trials)
        for point in proposer.points(trials):
            trials.append(Trial(len(trials), point, "", [Replicate(0)], 0.0))
            if len(trials) == known + size:
                break
        for trial in trials[known:]:
            noise, l1 = trial.point.get("model.noise_factor", 0), trial.point.get("model.l1_weight", 0)
            scores = {
                "val/mse": (noise - 0.2) ** 2 + (l1 - 0.7) ** 2,
                "val/active_units": l1,
                "model.code_size": 1,
            }
            trial.state, trial.replicates[0].scores = (
                ("FAIL", {}) if fails(trial.point) else ("COMPLETE", scores)
            )
    return trials


@pytest.mark.parametrize("sampler", ["tpe", "nsga2"])
def test_samplers_learn_although_asked_in_cohorts(sampler):
    late = {
        name: statistics.median(
            t.scores["val/mse"] for t in simulate(plan(*PLANE, f"sweep.sampler={name}"), 8, 8)[-24:]
        )
        for name in (sampler, "random")
    }
    assert late[sampler] < late["random"] / 2


def test_the_sampler_learns_constraints_and_keeps_learning_from_a_long_history():
    trials = simulate(plan(*PLANE, "sweep.constraints='val/active_units <= 0.4'"), 14, 16)
    assert 0.25 < statistics.median(trial.point["model.l1_weight"] for trial in trials[-32:]) < 0.45


@pytest.mark.parametrize(
    "sampler", ["tpe", "random", "qmc", "nsga2", "gp", "{_target_:optuna.samplers.RandomSampler}"]
)
def test_no_sampler_repeats_a_point_after_resuming(sampler):
    made = plan(*PLANE, f"sweep.sampler={sampler}")
    trials = simulate(made, 1, 2, simulate(made, 2, 6))
    assert len({str(trial.point) for trial in trials}) == 14


def test_a_small_space_runs_out_instead_of_repeating():
    trials = simulate(plan("model.code_size=int(interval(1,5))", "model.tied=true,false"), 4, 4)
    assert len({str(trial.point) for trial in trials}) == len(trials) == 10


def test_starting_points_come_first_and_seed_zero_counts():
    start = "sweep.start=[{model:{noise_factor:0.25}},{model:{noise_factor:0.5,l1_weight:0.125}}]"
    first, again, other = (
        [t.point for t in simulate(plan(*PLANE, start, f"seed={n}"), 1, 4)] for n in (0, 0, 1)
    )
    assert first[0]["model.noise_factor"] == 0.25
    assert first[1] == {"model.noise_factor": 0.5, "model.l1_weight": 0.125}
    assert first == again != other


def test_small_codes_are_not_pruned_for_being_small():
    made = plan(*PLANE, "sweep.objectives=[val/mse,val/active_units]")
    halving, trials = make_pruner(made, []), []
    for error, units in [(0.5, 2), (0.1, 30), (0.2, 31), (0.3, 32), (0.49, 29), (0.95, 0)]:
        scores = {"val/mse": error, "val/active_units": units, "model.code_size": 64}
        trials.append(Trial(len(trials), {}, "", [Replicate(0, scores=scores)], 0.0))
        trials[-1].rungs[1] = scores
        halving.arrive(trials[-1], 1)
    assert [trial.number for trial in halving.losers(1, trials)] == [2, 3, 4, 5]
    trials[0].state = "PRUNED"
    assert len(halving.losers(1, trials[1:])) == 3, "a pruned trial gives up its place"
    assert halving.rungs(27) == [1, 3, 9]


def test_a_rungs_new_leader_goes_on_at_once_and_other_survivors_wait_for_a_full_cohort():
    def survivor(error):
        trial = Trial(0, {}, "", [Replicate(0, epoch=1)], 0.0, rungs={1: {"val/mse": error}})
        return Entry(trial, trial.replicates[0], TrialSpec(), rungs=[1, 3], limit=3)

    queue, taken = Queue(Goal(("val/mse",))), []
    for error in (5, 6, 7, 8, 6, 4, 5):
        queue.add([survivor(error)])
        taken.append(len(queue.take_full()))
    assert taken == [1, 0, 0, 3, 0, 2, 0]


def test_a_grid_finds_the_right_winner_and_only_finalists_see_the_test_split(sweep):
    results = sweep(*SMALL, "model.code_size=1,2,12,4", "trainer.max_epochs=12", "sweep.finalists=2")
    table = results.table().set_index("model.code_size")
    assert results.winner.point == {"model.code_size": 12}
    assert list(table.sort_values("val/mse").index) == [12, 4, 2, 1]
    assert sorted(table.dropna(subset="test/mse").index) == [4, 12]


def test_pruning_seeds_constraints_and_objectives_work_together(sweep, runs):
    results = sweep(
        *(*SMALL, "name=all", "model=sparse", "trainer.max_epochs=9", "sweep.n_trials=16", "sweep.seeds=2"),
        *("model.code_size=int(interval(2,24))", "model.l1_weight=interval(1e-6,1e-2)", "trainer.patience=4"),
        *("sweep.constraints='val/active_units <= 10'", "sweep.finalists=2"),
    )
    assert results.counts["PRUNED"] + results.counts["COMPLETE"] == 16
    pruned = [trial for trial in results.trials if trial.state == "PRUNED"]
    assert len(pruned) >= 4
    assert {replicate.epoch for trial in pruned for replicate in trial.replicates} <= {1, 3}
    winner = results.winner
    first = sorted(t.rungs[1]["val/mse"] for t in results.trials if t.rungs[1]["val/active_units"] <= 10)
    assert any(t.rungs[1]["val/mse"] == first[0] and t.replicates[0].epoch > 1 for t in results.trials)
    allowed = [t for t in results.finalists if t.confirmed_scores["val/active_units"] <= 10]
    least = min(t.confirmed_scores["val/mse"] for t in allowed)
    near = [t for t in allowed if t.confirmed_scores["val/mse"] <= 1.05 * least]
    assert winner is min(
        near, key=lambda t: (t.confirmed_scores["val/active_units"], t.confirmed_scores["val/mse"])
    )
    assert [(m.seed, m.fresh) for m in winner.replicates] == [(0, False), (1, False), (2, True), (3, True)]
    errors = [replicate.scores["val/mse"] for replicate in winner.replicates]
    assert len(set(errors)) == 4
    row = results.rows()[winner.number]
    assert [row["val/mse"], row["val/mse_std"]] == pytest.approx(
        [statistics.mean(errors[:2]), statistics.stdev(errors[:2])]
    )
    assert winner.scores["val/active_units"] <= 10

    study = optuna.load_study(study_name="all", storage=sqlite_url(results.folder.study))
    assert [(t.state.name, t.params) for t in study.trials] == [(t.state, t.point) for t in results.trials]
    assert {trial.number for trial in study.best_trials} == {trial.number for trial in results.front}
    run = runs("all")[pruned[0].number]
    assert (run.info.status, run.data.tags["state"]) == ("FINISHED", "PRUNED")
    kept = {path.name for path in (results.folder.path / "checkpoints").iterdir()}
    assert kept == {
        f"trial{t.number}-seed{m.seed}-final.safetensors" for t in results.complete for m in t.replicates
    }


@pytest.mark.parametrize(
    ("goal", "size"),
    [
        (["sweep.objectives=val/psnr"], 12),
        (["sweep.objectives=model.code_size"], 1),
        (["sweep.constraints='model.code_size <= 5'"], 4),
        (["sweep.constraints='model.code_size >= 50'", "sweep.objectives=model.code_size"], 12),
        (["sweep.objectives=[val/mse,model.code_size]", "sweep.tolerance=0"], 12),
        (["sweep.objectives=[val/mse,model.code_size]", "sweep.tolerance=100"], 1),
    ],
)
def test_each_rule_crowns_another_trial(sweep, goal, size):
    results = sweep(*SMALL, "model.code_size=4,12,1", "trainer.max_epochs=12", "sweep.finalists=1", *goal)
    assert results.winner.point == {"model.code_size": size}


def test_halving_stops_the_worst_and_off_stops_none(sweep):
    grid = (
        *SMALL,
        "optimizer.lr=1e-6,1e-5,0.03,1e-4,0.02,1e-7",
        "trainer.max_epochs=6",
        "sweep.confirm_seeds=0",
    )
    together = ("launcher.workers=1", "launcher.cohort_size=6", "sweep.finalists=1")
    pruned = sweep(*grid, *together, "name=on", "sweep.pruner=halving")
    assert {trial.number for trial in pruned.complete} == {2, 4}
    assert {trial.replicates[0].epoch for trial in pruned.trials if trial.state == "PRUNED"} == {2}
    whole = sweep(*grid, *together, "name=off")
    assert len(whole.complete) == 6 and whole.winner.number == pruned.winner.number


def test_the_summary_says_when_seeds_cannot_tell_two_trials_apart(sweep):
    shared = (*SMALL, "trainer.max_epochs=8", "sweep.seeds=2", "model.linear_path=false")
    assert "not distinguishable" in sweep(*shared, "model.code_size=8,9", "optimizer.lr=1e-6").certainty()
    assert "beats trial 0" in sweep(*shared, "model.code_size=1,16").certainty()


def test_a_costly_objective_is_not_needed_between_rungs(sweep, monkeypatch):
    monkeypatch.setattr("aesweep.search.progress.LINE_SECONDS", 0)
    options = ("sweep.objectives=val/knn_accuracy", "sweep.seeds=2", "launcher.segment_seconds=0")
    results = sweep(
        *SMALL, "model.code_size=1,8,2", "trainer.max_epochs=3", "sweep.confirm_seeds=0", *options
    )
    assert results.winner.point == {"model.code_size": 8}


def test_a_time_budget_ends_the_search(sweep):
    results = sweep(*SMALL, "model.noise_factor=interval(0,1)", "sweep.timeout=0.5", "trainer.max_epochs=2")
    assert results.finished
    assert results.sweep.n_trials is None and results.sweep.seconds >= 0.5, "time, and not a count, ended it"
    assert 0 < len(results.trials) < 2000
    assert not results.counts["RUNNING"]


def test_a_finished_sweep_extends_but_does_not_change(sweep, runs):
    command = (
        *SMALL,
        "name=grow",
        "model.noise_factor=interval(0,1)",
        "trainer.max_epochs=2",
        "sweep.pruner=none",
    )
    first = sweep(*command, "sweep.n_trials=4")
    longer = sweep(*command, "sweep.n_trials=10", "launcher.workers=1")
    assert [trial.scores for trial in longer.trials[:4]] == [trial.scores for trial in first.trials]
    assert len({str(trial.point) for trial in longer.trials}) == len(longer.complete) == 10
    assert [n for n, run in runs("grow").items() if run.data.tags.get("winner") == "true"] == [
        longer.winner.number
    ]
    assert sweep(*command, "sweep.n_trials=10").trials == longer.trials
    for change in (
        "model.noise_factor=interval(0,2)",
        "sweep.objectives=val/psnr",
        "model.code_size=3",
        "model.tied=true,false",
    ):
        with pytest.raises(ConfigError, match=change.partition("=")[0]):
            sweep(*command, change)
    with pytest.raises(ConfigError, match="data: was digits"):
        sweep(*command, "data.split_seed=1")


def test_with_a_constraint_the_sampler_still_avoids_what_fails():
    made = plan(*PLANE, "sweep.constraints='val/active_units <= 0.05'")
    trials = simulate(made, 9, 8, fails=lambda point: point["model.noise_factor"] > 0.6)
    assert sum(trial.state == "FAIL" for trial in trials[-48:]) < 8


def test_an_objective_that_cannot_tell_trials_apart_crowns_none(sweep, capsys):
    results = sweep(*SMALL, "model.code_size=1,8", "sweep.objectives=val/dead_units", "trainer.max_epochs=5")
    print_outcome(results)
    assert results.winner.point == {"model.code_size": 8}
    for text in (capsys.readouterr().out, results.folder.report.read_text()):
        assert "No trial wins" in text and "1 wins" not in text
