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
from aesweep.training.callbacks import IN_MEMORY, LatestMetrics, SegmentState, build_callbacks, separate_files
from aesweep.training.datamodule import CohortData
from aesweep.training.distributed import joined
from aesweep.training.evaluation import score_weights
from aesweep.training.jobs import Checkpoint, Outcome, Place, Scores, Segment
from aesweep.training.module import Automatic, CohortModule, Fused
from aesweep.training.pictures import sample_sheets
from aesweep.training.runtime import settle

LIGHT_COHORT = 8_000_000
"""A cohort with more weights than this, as on a GPU, gets a longer segment to repay its checkpoints."""
LIGHTNING = "lightning"
"""The name of Lightning's own checkpoint in the optimiser's state."""


class Members(pl.callbacks.Checkpoint):
    """Records each member's curve, and ends it when it diverges, stops improving or reaches its last epoch.

    An ended member's weights go on changing with the cohort, but nothing reads them again. Being a
    `Checkpoint` makes Lightning call this after all other callbacks.
    """

    def __init__(self, cohort: CohortModule, seconds: float, state: SegmentState) -> None:
        self.cohort, self.spec, self.state, self.logged = cohort, cohort.spec, state, LatestMetrics()
        weights = sum(parameter.numel() for parameter in cohort.model.parameters())
        self.deadline = time.monotonic() + seconds * max(1, weights / LIGHT_COHORT)
        self.outcomes = [Outcome() for _ in cohort.checkpoints]
        self.best = [(saved.best, saved.best_scores) for saved in cohort.checkpoints]
        self.paused = False

    def on_validation_batch_end(self, *_: Any, **__: Any) -> None:
        """The weights are still those that were scored, even if a callback swapped them in for that."""
        for member, scores in enumerate(self.cohort.scores):
            if self.outcomes[member].status == "paused":
                last = scores["epoch"] == self.spec.trainer.max_epochs and not self.spec.automatic
                self._follow(member, self.logged.latest | scores, last)

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        epoch = self.cohort.data.epoch + 1
        out_of_time = trainer.strategy.reduce_boolean_decision(time.monotonic() > self.deadline, all=False)
        if all(outcome.status != "paused" for outcome in self.outcomes):
            trainer.should_stop = True
        elif (out_of_time or epoch >= self.cohort.stop) and epoch < self.spec.trainer.max_epochs:
            self.paused, trainer.should_stop = not trainer.should_stop, True
            self.state.wanted = self.paused

    def _follow(self, member: int, scores: Scores, last: bool) -> None:
        outcome, patience = self.outcomes[member], self.spec.trainer.patience
        outcome.scores = scores
        if wrong := [f"{key} was {value}" for key, value in scores.items() if not math.isfinite(value)]:
            outcome.status, outcome.cause = "diverged", f"Diverged: {wrong[0]} in epoch {scores['epoch']}."
            return
        outcome.curve.append(scores)
        if patience:
            self._keep_if_best(member, scores)
            last = last or scores["epoch"] - self.best[member][1]["epoch"] >= patience
        if last:
            self._finish(member)

    def _keep_if_best(self, member: int, scores: Scores) -> None:
        monitor, so_far = self.spec.evaluation.monitor or "val/mse", self.best[member][1]
        if not so_far or cost(monitor, scores[monitor]) < cost(monitor, so_far[monitor]):
            self.best[member] = self._weights(member), scores

    def _finish(self, member: int) -> None:
        outcome = self.outcomes[member]
        patient = self.spec.trainer.patience
        weights, outcome.scores = self.best[member] if patient else (self._weights(member), outcome.scores)
        outcome.status, outcome.checkpoint = "finished", Checkpoint(weights)

    def _weights(self, member: int) -> Arrays:
        like = self.cohort.checkpoints[member].weights
        return extract(self.cohort.model.state_dict(), member, len(self.outcomes), like)

    def close(self, dataset: Dataset, place: Place) -> None:
        """After training, which a user's callback may have cut short, or ended with other weights."""
        for member, outcome in enumerate(self.outcomes):
            if outcome.status != "paused":
                continue
            weights = self._weights(member)
            if self.paused and isinstance(self.cohort, Fused):
                state = self.cohort.optimizer.save(member, weights)
                outcome.checkpoint = Checkpoint(weights, state, *self.best[member])
            elif self.paused:
                assert self.state.state is not None
                outcome.checkpoint = Checkpoint(weights, {LIGHTNING: self.state.state}, *self.best[member])
            else:
                outcome.scores = outcome.scores | score_weights(self.spec, weights, dataset, "val", place)
                self._keep_if_best(member, outcome.scores)
                self._finish(member)


def train(segment: Segment, place: Place) -> list[Outcome]:
    spec = segment.specs[0].trainer
    device = settle(place, spec.accelerator)
    if spec.devices == 1:
        return _fit(segment, place, device, None)
    with joined(place, spec, device) as strategy:
        return _fit(segment, place, device, strategy)


def _fit(segment: Segment, place: Place, device: torch.device, strategy: Strategy | None) -> list[Outcome]:
    spec, dataset = segment.specs[0], Dataset(segment.data)
    checkpoints, count, first = segment.checkpoints, spec.trainer.devices, device.index
    state = SegmentState(checkpoints[0].optimizer.get(LIGHTNING) if checkpoints else None)
    if spec.automatic and state.state is None:  # Only Lightning's own checkpoint has the callbacks' state.
        checkpoints = None
    cohort = (Automatic if spec.automatic else Fused)(segment.specs, checkpoints, dataset, segment.stop)
    data = CohortData(dataset, spec, place.beat, first_epoch=0 if spec.automatic else segment.start)
    members, callbacks = Members(cohort, segment.seconds, state), build_callbacks(spec.trainer)
    separate_files(callbacks, segment.files, segment.alone)
    trainer = pl.Trainer(
        accelerator=device.type,
        devices=count if first is None else list(range(first, first + count)),
        strategy=strategy or "auto",
        precision=spec.trainer.precision,
        deterministic=spec.trainer.deterministic,
        max_epochs=spec.trainer.max_epochs - data.first_epoch,
        gradient_clip_val=spec.trainer.gradient_clip_val if spec.automatic else None,
        callbacks=[state.saver, *callbacks, members] if spec.automatic else members,
        # Left to itself, Lightning takes its rank from a SLURM job.
        plugins=[state] if strategy else [state, LightningEnvironment()],
        use_distributed_sampler=False,
        logger=members.logged if spec.automatic else False,
        log_every_n_steps=min(50, data.steps_per_epoch),
        default_root_dir=segment.files,
        enable_progress_bar=any(isinstance(each, pl.callbacks.ProgressBar) for each in callbacks),
        enable_model_summary=False,
        num_sanity_val_steps=0,
    )
    trainer.fit(cohort, datamodule=data, ckpt_path=None if state.state is None else IN_MEMORY)
    if not trainer.is_global_zero:
        return []
    members.close(dataset, place)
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
