"""The callback that follows each member's fate through a segment."""

import math
import time

import pytorch_lightning as pl

from aesweep.data.dataset import Arrays
from aesweep.metrics import Scores, describe
from aesweep.models.weights import extract
from aesweep.trainables.base import Checkpoint, Outcome
from aesweep.trainables.cohort.callbacks import LatestMetrics, SegmentState
from aesweep.trainables.cohort.module import CohortModule

LIGHT_COHORT = 8_000_000
"""A cohort with more weights than this, as on a GPU, gets a longer segment to repay its checkpoints."""


class MemberProgress(pl.callbacks.Checkpoint):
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
        self.final: dict[int, Checkpoint] = {}
        self.paused = False

    def _keeps_best(self, member: int) -> bool:
        """A model that starts from PCA to lower the same error should never end behind its start."""
        model, monitor = self.cohort.specs[member].model, self.spec.evaluation.monitor or "val/mse"
        every_epoch = describe(monitor, self.spec.metrics).standard and not self.spec.automatic
        return model.linear_path and model.is_plain and every_epoch

    def on_train_start(self, *_: object) -> None:
        members = list(filter(self._keeps_best, range(len(self.outcomes))))
        if members and not self.cohort.data.epoch:
            scores = self.cohort.validate(everything=False)
            for member in members:
                self.best[member] = self.cohort.checkpoints[member].weights, {"epoch": 0} | scores[member]

    def on_validation_batch_end(self, *_: object, **__: object) -> None:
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
        if patience or self._keeps_best(member):
            self.keep_if_best(member, scores)
        if patience:
            last = last or scores["epoch"] - self.best[member][1]["epoch"] >= patience
        if last:
            self.finish(member)

    def keep_if_best(self, member: int, scores: Scores) -> None:
        monitor, so_far = self.spec.evaluation.monitor or "val/mse", self.best[member][1]
        cost = describe(monitor, self.spec.metrics).cost
        if not so_far or cost(scores[monitor]) < cost(so_far[monitor]):
            self.best[member] = self.weights(member), scores

    def finish(self, member: int) -> None:
        outcome = self.outcomes[member]
        choosy = self.spec.trainer.patience or self._keeps_best(member)
        weights, outcome.scores = self.best[member] if choosy else (self.weights(member), outcome.scores)
        outcome.status, self.final[member] = "finished", Checkpoint(weights)

    def weights(self, member: int) -> Arrays:
        shapes = {name: array.shape for name, array in self.cohort.checkpoints[member].weights.items()}
        return extract(self.cohort.model.state_dict(), member, len(self.outcomes), shapes)
