"""Sweeping a user's own LightningModule, from aesweep's configs and from Python."""

import shutil
from pathlib import Path

import pytest
import pytorch_lightning as pl
import torch
from torch.utils.data import DataLoader

import aesweep
from aesweep.errors import AesweepError, ConfigError

SOURCES = Path(__file__).parents[2] / "examples" / "classifier" / "src"
OWN = ["model._target_=classifier.Classifier", "trainer.max_epochs=3"]


@pytest.fixture(autouse=True)
def sources(workdir):
    shutil.copytree(SOURCES, workdir, dirs_exist_ok=True)


def test_a_module_trains_on_a_shipped_data_set_and_is_ranked_by_what_it_logs():
    done = aesweep.sweep(OWN, "model.lr=1e-5,1e-2", "sweep.objectives=[val/acc,val/loss]", quiet=True)
    assert done.winner.point == {"model.lr": 0.01}
    assert done.winner.scores["val/acc"] > 0.8 and done.winner.test_scores["test/acc"] > 0.8
    assert torch.load(done.report.with_name("winner.ckpt"))["hyper_parameters"]["lr"] == 0.01


def test_a_class_and_a_live_data_module_from_python():
    class Fresh(pl.LightningDataModule):
        def train_dataloader(self):
            return DataLoader(range(8), 4, collate_fn=lambda rows: torch.randn(len(rows), 1))

        val_dataloader = train_dataloader

    class Line(pl.LightningModule):
        def __init__(self, lr):
            super().__init__()
            self.lr, self.layer, self.steps = lr, torch.nn.Linear(1, 1), 0

        def training_step(self, batch):
            self.steps += 1
            self.log_dict({"seen": batch.sum(), "steps": float(self.steps)})
            return (self.layer(batch) - 2 * batch).square().mean()

        def validation_step(self, batch):
            self.log("val_loss", (self.layer(batch) - 2 * batch).square().mean())

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), self.lr)

    def run():
        settings = ("trainer.max_epochs=5", "launcher.segment_seconds=0")
        return aesweep.sweep(
            settings, model=Line, data=Fresh(), space={"model.lr": [1e-4, 0.1, 1e30]}, quiet=True
        )

    done = run()
    curve = done.results.folder.ledger.curve(done.winner)
    assert done.winner.point == {"model.lr": 0.1} and "Diverged" in done.results.trials[2].short_cause
    assert len({epoch["seen"] for epoch in curve}) == 5
    assert [epoch["steps"] for epoch in curve] == [2, 4, 6, 8, 10]
    assert run().results.sweep.id == done.results.sweep.id


@pytest.mark.parametrize(
    ("override", "error", "words"),
    [
        ("model.lrr=1", ConfigError, "Did you mean 'lr'"),
        ("optimizer.lr=1", ConfigError, "does not apply to your own module"),
        ("model._target_=torch.nn.Linear", ConfigError, "must name a LightningModule"),
        ("sweep.objectives=val/f1", AesweepError, "logged no 'val/f1'. It has: .*val/acc"),
    ],
)
def test_mistakes_are_named(override, error, words):
    with pytest.raises(error, match=words):
        aesweep.sweep(OWN, override, quiet=True)
