"""The LightningModule that trains a cohort."""

from collections.abc import Iterator

import pytorch_lightning as pl
import torch
from torch import Tensor

from aesweep.data.dataset import SplitName
from aesweep.models.autoencoder import Autoencoder
from aesweep.models.batch import Batch
from aesweep.models.weights import initial_weights, insert
from aesweep.training.datamodule import Chunk, CohortData
from aesweep.training.evaluation import evaluate, wanted_metrics
from aesweep.training.feed import Feed
from aesweep.training.jobs import Checkpoint, Scores, Segment
from aesweep.training.optimizer import SCHEDULES, CohortOptimizer


class Cohort(pl.LightningModule):
    """One `training_step` covers a chunk of optimiser steps. After each epoch `scores` holds every member's."""

    optimizer: CohortOptimizer
    scores: list[Scores]

    def __init__(self, segment: Segment, data: CohortData) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.segment, self.data, self.spec = segment, data, segment.specs[0]
        dataset = data.dataset
        self.checkpoints = segment.checkpoints or [
            Checkpoint(initial_weights(spec.model, dataset.domain, dataset.mean, spec.seed))
            for spec in segment.specs
        ]
        self.model = Autoencoder([spec.model for spec in segment.specs], dataset.domain)
        self.schedule = SCHEDULES[self.spec.optimizer.schedule]
        self.total_steps = data.steps_per_epoch * self.spec.trainer.max_epochs

    def configure_optimizers(self) -> torch.optim.Optimizer:
        # Lightning has set the device and the precision by now, so nothing saved is rounded on its way in.
        insert(self.model.state_dict(), [checkpoint.weights for checkpoint in self.checkpoints])
        self.optimizer = CohortOptimizer(self.model, self.segment.specs)
        self.optimizer.load([checkpoint.optimizer for checkpoint in self.checkpoints])
        return self.optimizer.inner

    def feed(self, split: SplitName) -> Feed:
        return Feed(self.data.dataset, split, self.device, self.model.mask.dtype)

    def on_train_start(self) -> None:
        self.training_rows = self.feed("train")
        self.epochs_done = self.model.mask.new_zeros(())
        self.loss_sum = self.model.mask.new_zeros(len(self.checkpoints))
        if self.segment.start == 0 and self.model.pretraining:
            self.model.pretraining(self._plain_batches, self.model.mask, self.spec.seed)

    def _plain_batches(self, epoch: int) -> Iterator[Tensor]:
        for chunk in self.data.chunks(epoch):
            yield from self.training_rows.rows(chunk.rows).nan_to_num().split(self.data.batch_size)

    def on_train_epoch_start(self) -> None:
        torch.manual_seed(self.spec.seed * 100_003 + self.current_epoch)  # For dropout in users' modules.
        self.loss_sum.zero_()

    def training_step(self, chunk: Chunk, index: int) -> None:
        batches = self.training_rows.batch(chunk.rows, self.model.width, chunk.position)
        for step, batch in enumerate(batches.split(self.data.batch_size), chunk.first_step):
            self.epochs_done.fill_(step / self.data.steps_per_epoch)
            self.step(batch, self.schedule(step / self.total_steps))
        # Lightning counts only steps taken through its own wrapper, and callbacks read the count.
        self.trainer.fit_loop.epoch_loop.manual_optimization.optim_step_progress.total.completed = step + 1

    def step(self, batch: Batch, share: float | Tensor) -> None:
        """One optimiser step. Members share no weight, so the sum's gradient is each one's own."""
        losses = self.model.training_loss(batch, self.epochs_done)
        losses.sum().backward()
        self.optimizer.step(share)
        self.loss_sum.add_(losses.detach(), alpha=len(batch))

    def validation_step(self, *_: object) -> None:
        epoch = self.current_epoch + 1
        # Early stopping and callbacks may end training at any epoch, and the last one needs every score.
        decisive = epoch == self.segment.stop or self.spec.trainer.patience or self.spec.trainer.callbacks
        names = wanted_metrics(self.spec, self.model, self.data.dataset, everything=bool(decisive))
        with torch.autocast(self.device.type, enabled=False):  # As the saved model will run.
            scores = evaluate(self.model, self.feed("val"), self.spec.evaluation, names, self.data.beat)
        losses = (self.loss_sum / self.data.train_rows).tolist()
        self.scores = [
            {"epoch": epoch, "train/loss": loss, **own} for loss, own in zip(losses, scores, strict=True)
        ]
        if self.spec.trainer.callbacks:
            self.log_dict({k: v for k, v in self.scores[0].items() if k != "epoch"}, batch_size=1)
