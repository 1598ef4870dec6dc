"""The LightningModules that train a cohort: many members in fused steps, or one in Lightning's own."""

from collections.abc import Callable, Iterator
from typing import cast

import pytorch_lightning as pl
import torch
from pytorch_lightning.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor

from aesweep.data.dataset import Dataset, SplitName
from aesweep.evaluation.components import principal_components
from aesweep.evaluation.selection import evaluate, wanted_metrics
from aesweep.loaders import SplitLoader
from aesweep.metrics import Scores
from aesweep.models.autoencoder import Autoencoder
from aesweep.models.batch import Batch
from aesweep.models.weights import initial_weights, insert
from aesweep.spec import TrialSpec
from aesweep.trainables.base import Checkpoint
from aesweep.trainables.cohort.datamodule import CohortData, StepRows
from aesweep.trainables.cohort.device_loader import DeviceLoader
from aesweep.trainables.cohort.distributed import share_of
from aesweep.trainables.cohort.graphs import CudaRecorder, Recorder, ReplayedStep, has_only_known_parts
from aesweep.trainables.cohort.optimizer import CohortOptimizer, build_optimizer
from aesweep.trainables.cohort.schedules import SCHEDULES, build_scheduler


def _untrained(spec: TrialSpec, dataset: Dataset) -> Checkpoint:
    model, domain = spec.model, dataset.domain
    components = principal_components(dataset, model.units(domain.features)) if model.linear_path else None
    return Checkpoint(initial_weights(model, domain, dataset.mean, spec.seed, components))


class CohortModule(pl.LightningModule):
    """After an epoch `scores` has every member's. Callbacks copy the module, so it holds no data at first."""

    scores: list[Scores]

    def __init__(
        self, specs: list[TrialSpec], checkpoints: list[Checkpoint] | None, dataset: Dataset, stop: int
    ) -> None:
        super().__init__()
        self.specs, self.spec, self.stop = specs, specs[0], stop
        self.checkpoints = checkpoints or [_untrained(spec, dataset) for spec in specs]
        self.pretrains = not checkpoints
        self.model = Autoencoder([spec.model for spec in specs], dataset.domain)
        if self.spec.trainer.precision == "64-true":  # Before saved weights come in, which would be rounded.
            self.model.double()
        insert(self.model.state_dict(), [checkpoint.weights for checkpoint in self.checkpoints])

    @property
    def data(self) -> CohortData:
        return cast(CohortData, self.trainer.datamodule)  # type: ignore[attr-defined]

    def loader(self, split: SplitName) -> SplitLoader:
        kind = DeviceLoader if self.on_gpu else SplitLoader
        return kind(self.data.dataset, split, self.device, self.model.mask.dtype)

    def on_fit_start(self) -> None:
        self.training_rows, self.validation_rows = self.loader("train"), self.loader("val")

    def on_train_start(self) -> None:
        self.epochs_done = self.model.mask.new_zeros(())
        self.loss_sum = self.model.mask.new_zeros(len(self.specs))
        if self.pretrains and self.model.pretraining is not None:
            self.model.pretraining(self._plain_batches, self.model.mask, self.spec.seed)

    def _plain_batches(self, epoch: int) -> Iterator[Tensor]:
        for chunk in self.data.chunks(epoch):
            yield from self.training_rows.inputs(chunk.rows).split(self.data.batch_size)

    def on_train_epoch_start(self) -> None:
        # For dropout in users' modules.
        torch.manual_seed((self.spec.seed + self.global_rank * 7919) * 100_003 + self.data.epoch)
        self.loss_sum.zero_()

    def batches(self, chunk: StepRows) -> list[Batch]:
        whole = self.training_rows.batch(chunk.rows, self.model.width, chunk.position)
        return whole.split(self.spec.batch_size)

    def loss(self, batch: Batch) -> Tensor:
        """Members share no weight, so this sum's gradient is each one's own. DDP averages the ranks'."""
        if (ranks := self.spec.trainer.devices) == 1:
            losses = self.model.training_loss(batch, self.epochs_done)
        else:
            rows, weight = share_of(batch, self.global_rank, ranks)
            losses = self.model.training_loss(rows, self.epochs_done) * (weight * ranks)
        self.loss_sum.add_(losses.detach(), alpha=len(batch))
        return losses.sum()

    def validate(self, everything: bool) -> list[Scores]:
        names = wanted_metrics(self.spec, self.model, self.data.dataset, everything)
        with torch.autocast(self.device.type, enabled=False):  # As the saved model will run.
            scores = evaluate(self.model, self.validation_rows, self.spec, names, self.data.heartbeat)
        # Ranks that disagreed on when to stop would wait for ever.
        return self.trainer.strategy.broadcast(scores)

    def validation_step(self, *_: object) -> None:
        epoch = self.data.epoch + 1
        # Early stopping and callbacks may end training at any epoch, and the last one needs every score.
        scores = self.validate(bool(epoch == self.stop or self.spec.trainer.patience or self.spec.automatic))
        losses = self.trainer.strategy.reduce(self.loss_sum / self.data.epoch_rows).tolist()
        self.scores = [
            {"epoch": epoch, "train/loss": loss, **own} for loss, own in zip(losses, scores, strict=True)
        ]


class Fused(CohortModule):
    """One `training_step` covers a chunk of optimiser steps."""

    optimizer: CohortOptimizer
    automatic_optimization = False

    def configure_optimizers(self) -> torch.optim.Optimizer:
        self.optimizer = CohortOptimizer(self.model, self.specs)
        self.optimizer.load([checkpoint.optimizer for checkpoint in self.checkpoints])
        return self.optimizer.inner

    def recorder(self) -> Recorder | None:
        """What records a step for replay, where that applies."""
        spec = self.spec.trainer
        wanted = has_only_known_parts(self.model) if spec.cuda_graphs is None else spec.cuda_graphs
        return CudaRecorder(self.device) if wanted and self.on_gpu and spec.devices == 1 else None

    def on_train_start(self) -> None:
        super().on_train_start()
        self.take_step: Callable[[Batch, float], None] = self.step
        if recorder := self.recorder():
            self.take_step = ReplayedStep(self.step, self.model, self.spec.batch_size, recorder)

    def training_step(self, chunk: StepRows, index: int) -> None:
        device, steps_per_epoch = self.device.type, self.data.steps_per_epoch
        schedule = SCHEDULES[str(self.spec.optimizer.schedule)]
        steps = steps_per_epoch * self.spec.trainer.max_epochs
        precision = torch.get_autocast_dtype(device), torch.is_autocast_enabled(device)
        # Autocast's cache would serve the first step's weights to all the others.
        with torch.autocast(device, *precision, cache_enabled=False):
            for step, batch in enumerate(self.batches(chunk), chunk.first_step):
                self.epochs_done.fill_(step / steps_per_epoch)
                self.take_step(batch, schedule(step, steps))
                self.optimizer.after_step(step + 1)
                self.model.after_step(batch, step + 1, steps)

    def step(self, batch: Batch, share: float | Tensor) -> None:
        loss = self.loss(batch)
        if self.spec.trainer.devices == 1:
            loss.backward()
        else:
            self.manual_backward(loss)
        self.optimizer.step(share)


class Automatic(CohortModule):
    """A cohort of one whose every step is Lightning's, so that callbacks see what they do elsewhere."""

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        optimizer = build_optimizer(self.spec.optimizer, self.model)
        scheduler = build_scheduler(self.spec, optimizer, self.data.steps_per_epoch)
        return {"optimizer": optimizer, "lr_scheduler": scheduler}

    def training_step(self, chunk: StepRows, index: int) -> Tensor:
        if chunk.only == 0:
            self._batches = self.batches(chunk)
        self.epochs_done.fill_((chunk.first_step + chunk.only) / self.data.steps_per_epoch)
        return self.loss(self._batches[chunk.only])

    def on_train_batch_end(self, outputs: object, chunk: StepRows, index: int) -> None:
        steps = self.data.steps_per_epoch * self.spec.trainer.max_epochs
        self.model.after_step(self._batches[chunk.only], chunk.first_step + chunk.only + 1, steps)

    def validation_step(self, *_: object) -> None:
        super().validation_step()
        self.log_dict({k: v for k, v in self.scores[0].items() if k != "epoch"}, batch_size=1, logger=False)
