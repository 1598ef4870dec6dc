"""Lightning's callbacks do in a trial what they do elsewhere, or are refused by name."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from training_kit import spec, train

from aesweep.errors import ConfigError
from aesweep.jobs import JobContext
from aesweep.models.weights import restore
from aesweep.trainables.jobs import Check, Segment

SMALL = ("model.hidden=[16]", "trainer.max_epochs=6", "optimizer.lr=0.01", "model.noise_factor=0.1")
SWA = "StochasticWeightAveraging,swa_lrs:0.01,swa_epoch_start:2"


def callback(text, package="pytorch_lightning.callbacks"):
    return f"trainer.callbacks.own={{_target_:{package}.{text}}}"


class Hooks(pl.Callback):
    calls = []  # noqa: RUF012

    def on_after_backward(self, trainer, module):
        self.calls.append((trainer.current_epoch, trainer.global_step))


@pytest.mark.parametrize("optimizer", ["adam", "adamw", "sgd"])
def test_a_callback_sees_every_step_and_changes_no_result(digits, optimizer):
    shared = (
        *SMALL,
        f"optimizer.name={optimizer}",
        "optimizer.weight_decay=0.01",
        "trainer.precision=64-true",
    )
    shared += ("optimizer.schedule=one_cycle", "trainer.gradient_clip_val=0.05")
    Hooks.calls.clear()
    (watched,), (plain,) = (
        train(digits, [spec(*shared, callback("Hooks", __name__))]),
        train(digits, [spec(*shared)]),
    )
    assert Hooks.calls == [(step // 21, step) for step in range(6 * 21)]
    assert watched.scores == pytest.approx(plain.scores, rel=1e-4)


@pytest.mark.parametrize("patience", ["null", 2])
@pytest.mark.parametrize("averaging", ["WeightAveraging", "EMAWeightAveraging,decay:0.9", SWA])
def test_the_reported_score_is_that_of_the_saved_weights(digits, averaging, patience):
    member = spec(*SMALL, callback(averaging), f"trainer.patience={patience}")
    (outcome,), (plain,) = train(digits, [member]), train(digits, [spec(*SMALL)])
    model = restore([member.model], digits.domain, [outcome.checkpoint.weights])
    val = torch.tensor(digits.split("val").take(slice(None)))
    assert outcome.scores["val/mse"] == pytest.approx(
        (model(val[None]) - val).square().mean().item(), rel=1e-4
    )
    if (averaging, patience) != (SWA, 2):  # There the average is only one more candidate for the best epoch.
        assert outcome.scores["val/mse"] != pytest.approx(plain.scores["val/mse"], rel=1e-3)


@pytest.mark.parametrize("own", ["WeightAveraging", "EarlyStopping,monitor:val/mse,min_delta:1,patience:4"])
def test_a_callbacks_state_survives_each_pause(digits, own):
    member = spec(*SMALL, callback(own, "lightning.pytorch.callbacks"), "optimizer.schedule=cosine")
    segment, epochs = Segment(digits.folder, [member], None, 0, 6, seconds=0), 1
    while (outcome := segment.run(JobContext())[0]).status == "paused":
        segment, epochs = replace(segment, checkpoints=[outcome.checkpoint], start=epochs), epochs + 1
    (straight,) = train(digits, [member])
    assert epochs == len(straight.curve) >= 5
    for name, weights in straight.checkpoint.weights.items():
        np.testing.assert_allclose(outcome.checkpoint.weights[name], weights, atol=1e-6)


def test_each_trial_has_its_own_checkpoints_and_what_callbacks_log(sweep, runs):
    saver = "ModelCheckpoint,every_n_train_steps:50,save_top_k:-1"
    others = (
        f"trainer.callbacks.placed={{_target_:pytorch_lightning.callbacks.{saver},dirpath:saved}}".replace(
            "50", "60"
        ),
        "trainer.callbacks.rate._target_=pytorch_lightning.callbacks.LearningRateMonitor",
    )
    sweep("name=own", *SMALL, "model.code_size=2,3", "optimizer.schedule=cosine", callback(saver), *others)
    for trial in ("trial0-seed0", "trial1-seed0"):
        for folder, steps in ((Path("outputs/own/callbacks"), [50, 100]), (Path("saved"), [60, 120])):
            assert sorted(torch.load(path)["global_step"] for path in (folder / trial).iterdir()) == steps
    run = runs("own")[0].info.run_id
    rates = [point.value for point in runs.client.get_metric_history(run, "train/lr-Soap")]
    assert len(rates) == 6 and 0.01 > rates[0] > rates[3] > rates[-1]


@pytest.mark.parametrize("own", [callback("BatchSizeFinder"), callback("Path", "pathlib")])
def test_a_callback_that_cannot_work_is_named(digits, own):
    with pytest.raises(
        ConfigError, match=r"trainer\.callbacks\.own: .*(BatchSizeFinder|Path) cannot be used"
    ):
        Check(digits.folder, [spec(own)], ()).run(JobContext())
