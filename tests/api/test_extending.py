"""Tasks, metrics, optimisers, schedulers and pruners from outside the package."""

import shutil
from pathlib import Path

import numpy as np
import optuna
import pytest
import torch
from made_sweeps import Page
from mlflow import pyfunc
from planning import plan
from training_kit import spec

import aesweep
from aesweep.errors import ConfigError
from aesweep.jobs import JobContext
from aesweep.parts import build
from aesweep.tracking.optuna_study import sqlite_url
from aesweep.trainables.jobs import Segment

EXAMPLES = Path(__file__).parents[2] / "examples"
SMALL = ("model.hidden=[16]", "data.batch_size=256")


def test_a_task_a_metric_and_an_optimiser_of_ones_own(workdir, cli, digits):
    shutil.copytree(EXAMPLES, workdir, dirs_exist_ok=True)
    done = aesweep.sweep("own_task.yaml", quiet=True)
    assert done.winner.point == {"model.code_size": 16}, "the highest share, where the lowest is code 1's"
    rows = digits.split("val").take(slice(None))
    images = rows.reshape(-1, 8, 8)
    errors = np.abs(done.model.reconstruct(images) - images).reshape(rows.shape)
    assert done.winner.scores["val/close"] == pytest.approx((errors <= 0.1).mean(), abs=1e-3)
    assert done.winner.scores["val/worst_error"] == pytest.approx(errors.max(1).mean(), rel=1e-4)
    assert done.winner.scores["val/mse"] < 0.6 * done.results.sweep.baselines["val/mse"][0]
    assert "test/close" in done.winner.test_scores
    assert done.model.within(images).mean() == pytest.approx(0.9, abs=0.01)

    done.model.export("exported")
    served = pyfunc.load_model(str(next(Path("mlruns").rglob("MLmodel")).parent))
    np.testing.assert_array_equal(served.predict(images), done.model.within(images))
    Path("own_task.py").unlink()
    np.save("images.npy", images[:3])
    assert cli("use", "exported", "within", "images.npy", "--slack", "0").stdout == "[False False False]\n"
    assert "highest val/close" in cli("status", "own_task").stdout
    cli("report", "own_task")
    page = Page(done.report)
    assert f"rebuilt within {np.quantile(errors.max(1), 0.9):.3f}" in page.texts["bounds"]
    assert "aesweep use own_task within" in page.texts["verdict"]


def test_the_optimiser_and_the_scheduler_are_the_ones_named(workdir, digits, monkeypatch):
    """Each step moves a weight by exactly the rate, which halves after the first epoch."""
    monkeypatch.syspath_prepend(EXAMPLES)
    own = ("optimizer._target_=own_task.SignDescent", "optimizer.momentum=0", "optimizer.lr=0.01")
    halving = (
        "optimizer.schedule._target_=torch.optim.lr_scheduler.ExponentialLR",
        "optimizer.schedule.gamma=0.5",
    )
    specs = [spec(*SMALL, *own, *halving, "trainer.steps_per_epoch=1", "trainer.max_epochs=3")]
    (first,) = Segment(digits.folder, specs, None, 0, 1).run(JobContext())
    (second,) = Segment(digits.folder, specs, [first.checkpoint], 1, 2).run(JobContext())
    moves = [np.abs(second.checkpoint.weights[k] - v).max() for k, v in first.checkpoint.weights.items()]
    assert np.median(moves) == pytest.approx(max(moves), rel=1e-2) == pytest.approx(0.005, rel=1e-2)


def test_an_optuna_pruner_decides_and_the_study_has_the_curves(sweep):
    pruner = (
        "sweep.pruner._target_=optuna.pruners.ThresholdPruner",
        "sweep.pruner.upper=0.06",
        "model.linear_path=false",
        "sweep.pruner.n_warmup_steps=5",
    )
    rates = "optimizer.lr=1e-6,0.03,1e-5"
    results = sweep(*SMALL, "name=p", rates, "trainer.max_epochs=7", "sweep.confirm_seeds=0", *pruner)
    assert [(t.state, t.replicates[0].epoch) for t in results.trials] == [
        ("PRUNED", 5),
        ("COMPLETE", 7),
        ("PRUNED", 5),
    ]
    study = optuna.load_study(study_name="p", storage=sqlite_url(results.folder.study))
    for stored, trial in zip(study.trials, results.trials, strict=True):
        assert list(stored.intermediate_values) == list(range(1, trial.replicates[0].epoch + 1))
        assert stored.intermediate_values[2] == trial.rungs[2]["val/mse"]


def test_a_pruner_remembers_the_trials_before_a_resume(sweep):
    median = "sweep.pruner={_target_:optuna.pruners.MedianPruner,n_startup_trials:2}"
    command = (
        *SMALL,
        "name=m",
        "optimizer.lr=0.02,0.03,1e-6",
        "trainer.max_epochs=4",
        "sweep.confirm_seeds=0",
        median,
    )
    assert len(sweep(*command, "sweep.n_trials=2").complete) == 2
    last = sweep(*command).trials[2]
    assert (last.state, last.replicates[0].epoch) == ("PRUNED", 1)


def test_a_metric_may_be_a_class_and_an_optimiser_one_of_pytorchs(sweep):
    metric = "evaluation.custom_metrics.same={_target_:torchmetrics.MeanSquaredError,direction:minimize}"
    own = ("optimizer={_target_:torch.optim.NAdam,_partial_:true,lr:0.01}", "sweep.objectives=val/same")
    results = sweep(*SMALL, "model.code_size=1,8,2", "trainer.max_epochs=8", metric, *own)
    assert results.winner.point == {"model.code_size": 8}
    assert all(t.scores["val/same"] == pytest.approx(t.scores["val/mse"]) for t in results.trials)


def test_parts_nest_and_are_partial_as_in_hydra():
    layers = [{"_target_": "torch.nn.Linear", "_args_": [2, 3]}, {"_target_": "torch.nn.Tanh"}]
    assert build({"_target_": "torch.nn.Sequential", "_args_": layers})(torch.ones(2)).shape == (3,)
    assert build({"_target_": "torch.nn.Linear", "_partial_": True, "out_features": 5})(4).weight.shape == (
        5,
        4,
    )


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["evaluation.custom_metrics.a._target_=math.dist"], "a direction"),
        (["evaluation.custom_metrics.mse={_target_:math.dist,direction:minimize}"], "a new one"),
        (["task=math.pi"], "aesweep.Task"),
        (["task=absent.TASK"], "Cannot import"),
        (
            ["sweep.pruner._target_=optuna.pruners.NopPruner", "sweep.objectives=[val/mse,val/psnr]"],
            "one objective",
        ),
    ],
)
def test_a_wrong_extension_is_refused_by_name(overrides, message):
    with pytest.raises(ConfigError, match=message):
        plan(*overrides)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("optimizer._target_=torch.nn.Tanh", "must name a PyTorch optimiser"),
        ("sweep.pruner._target_=optuna.samplers.RandomSampler", "must name an Optuna pruner"),
        ("evaluation.custom_metrics.a={_target_:absent.f,direction:minimize}", "Cannot import"),
    ],
)
def test_and_before_anything_trains(sweep, override, message):
    with pytest.raises(ConfigError, match=message):
        sweep("name=never", override)
    assert not Path("outputs/never/sweep.db").exists()
