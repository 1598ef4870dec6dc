"""A cohort as a `Trainable`: one Lightning Trainer for each segment."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

import pytorch_lightning as pl
import torch
from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from pytorch_lightning.strategies import Strategy

from aesweep.data.dataset import Arrays, Dataset
from aesweep.environment import overridden_variable
from aesweep.evaluation.pictures import sample_sheets
from aesweep.evaluation.selection import score_weights
from aesweep.jobs import JobContext
from aesweep.metrics import Scores
from aesweep.models.weights import restore
from aesweep.runtime import set_up_worker
from aesweep.spec import TrialSpec
from aesweep.trainables.base import Checkpoint, Footprint, Outcome, Trainable
from aesweep.trainables.cohort.callbacks import IN_MEMORY, SegmentState, build_callbacks, separate_files
from aesweep.trainables.cohort.check import footprint
from aesweep.trainables.cohort.datamodule import CohortData
from aesweep.trainables.cohort.distributed import joined
from aesweep.trainables.cohort.module import Automatic, Fused
from aesweep.trainables.cohort.progress import MemberProgress

LIGHTNING = "lightning"
"""The name of Lightning's own checkpoint in the optimiser's state."""


class CohortTrainable(Trainable):
    def __init__(self, specs: list[TrialSpec], data: Path, context: JobContext) -> None:
        super().__init__(specs, data, context)
        self.spec, self.dataset, self.start = specs[0], Dataset(data, specs[0].model.window), 0
        self.checkpoints: list[Checkpoint] | None = None
        self.state = SegmentState(None)

    def check(self, required: Sequence[str], memory: int | None) -> Footprint:
        return footprint(self.spec, self.dataset, required, memory)

    def resume(self, checkpoints: list[Checkpoint], epoch: int) -> None:
        self.state = SegmentState(checkpoints[0].optimizer.get(LIGHTNING))
        # Only Lightning's own checkpoint has the callbacks' state. Without one, training again gives the
        # same.
        if self.state.state is not None or not (self.spec.automatic and epoch):
            self.checkpoints, self.start = checkpoints, 0 if self.spec.automatic else epoch

    def advance(self, epoch: int, seconds: float, files: Path, alone: bool) -> list[Outcome]:
        spec, context = self.spec, self.context
        device = set_up_worker(context, spec.trainer.accelerator)
        cohort = (Automatic if spec.automatic else Fused)(self.specs, self.checkpoints, self.dataset, epoch)
        self.progress = progress = MemberProgress(cohort, seconds, self.state)
        ranks = joined(context, spec.trainer, device) if spec.trainer.devices > 1 else nullcontext()
        # Under any other name, Lightning takes a SLURM job's variables for its own layout.
        with overridden_variable("SLURM_JOB_NAME", "interactive"), ranks as strategy:
            self._fit(device, strategy, files, alone)
        if context.rank and context.rank.number:
            return []
        asked = set(spec.evaluation.metrics)
        for member, outcome in enumerate(progress.outcomes):
            if outcome.status == "paused" and not progress.paused:  # A callback may have left other weights.
                weights = progress.weights(member)
                outcome.scores = outcome.scores | score_weights(spec, weights, self.dataset, "val", context)
                progress.keep_if_best(member, outcome.scores)
                progress.finish(member)
            if outcome.status == "finished" and outcome.curve[-1].keys() & asked - outcome.scores.keys():
                weights = self._weights(member)  # Of an epoch that had the standard metrics alone.
                outcome.scores |= score_weights(self.specs[member], weights, self.dataset, "val", context)
        self._draw(epoch)
        return progress.outcomes

    def _fit(self, device: torch.device, strategy: Strategy | None, files: Path, alone: bool) -> None:
        spec, state, progress, cohort = self.spec, self.state, self.progress, self.progress.cohort
        data, count, first = (
            CohortData(self.dataset, spec, self.context.heartbeat, self.start),
            spec.trainer.devices,
            device.index,
        )
        separate_files(callbacks := build_callbacks(spec.trainer), files, alone)
        trainer = pl.Trainer(
            accelerator=device.type,
            devices=count if first is None else list(range(first, first + count)),
            strategy=strategy or "auto",
            precision=spec.trainer.precision,
            deterministic=spec.trainer.deterministic,
            max_epochs=spec.trainer.max_epochs - data.first_epoch,
            gradient_clip_val=spec.trainer.gradient_clip_val if spec.automatic else None,
            callbacks=[state.saver, *callbacks, progress] if spec.automatic else progress,
            # Left to itself, Lightning takes its rank from a SLURM job.
            plugins=[state] if strategy else [state, LightningEnvironment()],
            use_distributed_sampler=False,
            logger=progress.logged if spec.automatic else False,
            log_every_n_steps=min(50, data.steps_per_epoch),
            default_root_dir=files,
            enable_progress_bar=any(isinstance(each, pl.callbacks.ProgressBar) for each in callbacks),
            enable_model_summary=False,
            num_sanity_val_steps=0,
        )
        trainer.fit(cohort, datamodule=data, ckpt_path=None if state.state is None else IN_MEMORY)

    def _weights(self, member: int) -> Arrays:
        final = self.progress.final.get(member)
        return final.weights if final else self.progress.weights(member)

    def _draw(self, stop: int) -> None:
        """Picture the members for which this may be the last segment."""
        drawn = {
            member: outcome
            for member, outcome in enumerate(self.progress.outcomes)
            if outcome.status == "finished"
            or (outcome.status == "paused" and outcome.scores["epoch"] == stop)
        }
        if drawn:
            specs, weights = [self.specs[member].model for member in drawn], list(map(self._weights, drawn))
            sheets = sample_sheets(
                restore(specs, self.dataset.domain, weights), self.dataset, self.spec.evaluation.noise_factor
            )
            for outcome, sheet in zip(drawn.values(), sheets, strict=True):
                outcome.picture = sheet

    def save(self, member: int) -> Checkpoint:
        if final := self.progress.final.get(member):
            return final
        weights, cohort = self._weights(member), self.progress.cohort
        if isinstance(cohort, Fused):
            return Checkpoint(weights, cohort.optimizer.save(member, weights), *self.progress.best[member])
        assert self.state.state is not None
        return Checkpoint(weights, {LIGHTNING: self.state.state}, *self.progress.best[member])

    def test(self, weights: Arrays) -> Scores:
        return score_weights(self.spec, weights, self.dataset, "test", self.context)
