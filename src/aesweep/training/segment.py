"""Running one segment: a Lightning Trainer, and a callback that follows each member's fate."""

import math
import time
from typing import Any

import pytorch_lightning as pl
import torch
from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from pytorch_lightning.strategies import Strategy

from aesweep.data.dataset import Dataset
from aesweep.metrics import cost
from aesweep.models.weights import Arrays, extract, restore
from aesweep.parts import build
from aesweep.training.datamodule import CohortData
from aesweep.training.distributed import joined
from aesweep.training.jobs import Checkpoint, Outcome, Place, Scores, Segment
from aesweep.training.module import Cohort
from aesweep.training.pictures import sample_sheets
from aesweep.training.runtime import settle

LIGHT_COHORT = 8_000_000
"""A cohort with more weights than this, as on a GPU, gets a longer segment to repay its checkpoints."""


class Members(pl.Callback):
    """Records each member's curve, and ends it when it diverges, stops improving or reaches its last epoch.

    An ended member's weights go on changing with the cohort, but nothing reads them again.
    """

    def __init__(self, cohort: Cohort) -> None:
        self.cohort, self.spec = cohort, cohort.spec
        weights = sum(parameter.numel() for parameter in cohort.model.parameters())
        self.deadline = time.monotonic() + cohort.segment.seconds * max(1, weights / LIGHT_COHORT)
        self.outcomes = [Outcome() for _ in cohort.checkpoints]
        self.best = [(saved.best, saved.best_scores) for saved in cohort.checkpoints]

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        last = trainer.current_epoch + 1 == self.spec.trainer.max_epochs
        for member, scores in enumerate(self.cohort.scores):
            if self.outcomes[member].status == "paused":
                self._follow(member, scores, last)
        # A user's callback keeps state that a new segment would lose.
        out_of_time = time.monotonic() > self.deadline and not self.spec.trainer.callbacks
        out_of_time = trainer.strategy.reduce_boolean_decision(out_of_time, all=False)
        if out_of_time or all(outcome.status != "paused" for outcome in self.outcomes):
            trainer.should_stop = True

    def _follow(self, member: int, scores: Scores, last: bool) -> None:
        outcome, patience = self.outcomes[member], self.spec.trainer.patience
        outcome.scores = scores
        if wrong := [f"{key} was {value}" for key, value in scores.items() if not math.isfinite(value)]:
            outcome.status, outcome.cause = "diverged", f"Diverged: {wrong[0]} in epoch {scores['epoch']}."
            return
        outcome.curve.append(scores)
        if patience:
            monitor, so_far = self.spec.evaluation.monitor or "val/mse", self.best[member][1]
            if not so_far or cost(monitor, scores[monitor]) < cost(monitor, so_far[monitor]):
                self.best[member] = self._weights(member), scores
            last = last or scores["epoch"] - self.best[member][1]["epoch"] >= patience
        if last:
            self._finish(member)

    def _finish(self, member: int) -> None:
        outcome = self.outcomes[member]
        patient = self.spec.trainer.patience
        weights, outcome.scores = self.best[member] if patient else (self._weights(member), outcome.scores)
        outcome.status, outcome.checkpoint = "finished", Checkpoint(weights)

    def _weights(self, member: int) -> Arrays:
        like = self.cohort.checkpoints[member].weights
        return extract(self.cohort.model.state_dict(), member, len(self.outcomes), like)

    def on_train_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        # With a user's callback time never runs out, so a stop with members left is that callback's.
        told_to_stop = trainer.should_stop and self.spec.trainer.callbacks
        for member, outcome in enumerate(self.outcomes):
            if outcome.status == "paused" and told_to_stop:
                self._finish(member)
            elif outcome.status == "paused":
                weights = self._weights(member)
                state = self.cohort.optimizer.save(member, weights)
                outcome.checkpoint = Checkpoint(weights, state, *self.best[member])


def train(segment: Segment, place: Place) -> list[Outcome]:
    spec = segment.specs[0].trainer
    device = settle(place, spec.accelerator)
    if spec.devices == 1:
        return _fit(segment, place, device, None)
    with joined(place, spec, device) as strategy:
        return _fit(segment, place, device, strategy)


def _fit(segment: Segment, place: Place, device: torch.device, strategy: Strategy | None) -> list[Outcome]:
    spec, dataset = segment.specs[0], Dataset(segment.data)
    data = CohortData(dataset, spec.batch_size, spec.seed, place.beat, spec.trainer.steps_per_epoch)
    count, first = spec.trainer.devices, device.index
    cohort = Cohort(segment, data)
    members = Members(cohort)
    callbacks = [build(part) for part in spec.trainer.callbacks.values()]
    trainer = pl.Trainer(
        accelerator=device.type,
        devices=count if first is None else list(range(first, first + count)),
        strategy=strategy or "auto",
        precision=spec.trainer.precision,
        deterministic=spec.trainer.deterministic,
        max_epochs=segment.stop,
        callbacks=[*callbacks, members],
        # Left to itself, Lightning takes its rank from a SLURM job.
        plugins=[] if strategy else [LightningEnvironment()],
        use_distributed_sampler=False,
        logger=False,
        enable_checkpointing=any(isinstance(each, pl.callbacks.Checkpoint) for each in callbacks),
        enable_progress_bar=any(isinstance(each, pl.callbacks.ProgressBar) for each in callbacks),
        enable_model_summary=False,
        num_sanity_val_steps=0,
    )
    progress: Any = trainer.fit_loop.epoch_progress.current
    progress.ready = progress.started = progress.processed = progress.completed = segment.start
    trainer.fit(cohort, datamodule=data)
    if not trainer.is_global_zero:
        return []
    _add_pictures(segment, members.outcomes, dataset)
    return members.outcomes


def _add_pictures(segment: Segment, outcomes: list[Outcome], dataset: Dataset) -> None:
    """Draw the members for which this may be the last segment."""
    chosen = [
        (spec.model, outcome.checkpoint.weights, outcome)
        for spec, outcome in zip(segment.specs, outcomes, strict=True)
        if outcome.checkpoint and (outcome.status == "finished" or outcome.scores["epoch"] == segment.stop)
    ]
    if chosen:
        specs, weights, drawn = zip(*chosen, strict=True)
        model = restore(specs, dataset.domain, weights)
        sheets = sample_sheets(model, dataset, segment.specs[0].evaluation.noise_factor)
        for outcome, sheet in zip(drawn, sheets, strict=True):
            outcome.picture = sheet
