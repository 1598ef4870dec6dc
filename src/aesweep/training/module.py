"""The LightningModule that trains a cohort."""

from collections.abc import Callable, Iterator

import pytorch_lightning as pl
import torch
from torch import Tensor

from aesweep.data.dataset import SplitName
from aesweep.models.autoencoder import Autoencoder
from aesweep.models.batch import Batch
from aesweep.models.weights import initial_weights, insert
from aesweep.training.datamodule import Chunk, CohortData
from aesweep.training.device_feed import DeviceFeed
from aesweep.training.distributed import share_of
from aesweep.training.evaluation import evaluate, wanted_metrics
from aesweep.training.feed import Feed
from aesweep.training.graphs import CudaRecorder, Recorder, ReplayedStep, has_only_known_parts
from aesweep.training.jobs import Checkpoint, Scores, Segment
from aesweep.training.optimizer import SCHEDULES, CohortOptimizer


class Cohort(pl.LightningModule):
    """One `training_step` covers a chunk of optimiser steps. After an epoch `scores` has every member's."""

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
        kind = DeviceFeed if self.on_gpu else Feed
        return kind(self.data.dataset, split, self.device, self.model.mask.dtype)

    def recorder(self) -> Recorder | None:
        """What records a step for replay, where that applies."""
        spec = self.spec.trainer
        wanted = spec.cuda_graphs
        if wanted is None:
            wanted = has_only_known_parts(self.model) and not spec.callbacks
        return CudaRecorder(self.device) if wanted and self.on_gpu and spec.devices == 1 else None

    def on_train_start(self) -> None:
        self.training_rows, self.validation_rows = self.feed("train"), self.feed("val")
        self.epochs_done = self.model.mask.new_zeros(())
        self.loss_sum = self.model.mask.new_zeros(len(self.checkpoints))
        self.take_step: Callable[[Batch, float], None] = self.step
        if self.spec.trainer.devices > 1:
            self.take_step = self.shared_step
        elif recorder := self.recorder():
            self.take_step = ReplayedStep(self.step, self.model, self.data.batch_size, recorder)
        if self.segment.start == 0 and self.model.pretraining:
            self.model.pretraining(self._plain_batches, self.model.mask, self.spec.seed)

    def _plain_batches(self, epoch: int) -> Iterator[Tensor]:
        for chunk in self.data.chunks(epoch):
            yield from self.training_rows.rows(chunk.rows).nan_to_num().split(self.data.batch_size)

    def on_train_epoch_start(self) -> None:
        # For dropout in users' modules.
        torch.manual_seed((self.spec.seed + self.global_rank * 7919) * 100_003 + self.current_epoch)
        self.loss_sum.zero_()

    def training_step(self, chunk: Chunk, index: int) -> None:
        batches = self.training_rows.batch(chunk.rows, self.model.width, chunk.position)
        for step, batch in enumerate(batches.split(self.data.batch_size), chunk.first_step):
            self.epochs_done.fill_(step / self.data.steps_per_epoch)
            self.take_step(batch, self.schedule(step / self.total_steps))
        # Lightning counts only steps taken through its own wrapper, and callbacks read the count.
        self.trainer.fit_loop.epoch_loop.manual_optimization.optim_step_progress.total.completed = step + 1

    def step(self, batch: Batch, share: float | Tensor) -> None:
        """One optimiser step. Members share no weight, so the sum's gradient is each one's own."""
        losses = self.model.training_loss(batch, self.epochs_done)
        losses.sum().backward()
        self.optimizer.step(share)
        self.loss_sum.add_(losses.detach(), alpha=len(batch))

    def shared_step(self, batch: Batch, share: float) -> None:
        """The same step, from this rank's rows. DDP averages the ranks' gradients."""
        ranks = self.spec.trainer.devices
        rows, weight = share_of(batch, self.global_rank, ranks)
        losses = self.model.training_loss(rows, self.epochs_done) * (weight * ranks)
        self.manual_backward(losses.sum())
        self.optimizer.step(share)
        self.loss_sum.add_(losses.detach(), alpha=len(batch))

    def validation_step(self, *_: object) -> None:
        epoch = self.current_epoch + 1
        # Early stopping and callbacks may end training at any epoch, and the last one needs every score.
        decisive = epoch == self.segment.stop or self.spec.trainer.patience or self.spec.trainer.callbacks
        names = wanted_metrics(self.spec, self.model, self.data.dataset, everything=bool(decisive))
        with torch.autocast(self.device.type, enabled=False):  # As the saved model will run.
            scores = evaluate(self.model, self.validation_rows, self.spec.evaluation, names, self.data.beat)
        strategy = self.trainer.strategy
        losses = strategy.reduce(self.loss_sum / self.data.epoch_rows).tolist()
        scores = strategy.broadcast(scores)  # Ranks that disagreed on when to stop would wait for ever.
        self.scores = [
            {"epoch": epoch, "train/loss": loss, **own} for loss, own in zip(losses, scores, strict=True)
        ]
        if self.spec.trainer.callbacks:
            self.log_dict({k: v for k, v in self.scores[0].items() if k != "epoch"}, batch_size=1)
