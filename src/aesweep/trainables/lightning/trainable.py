"""Each segment of a user's own training runs in a fork of a warm worker, so trials share imports and no
state."""

from collections.abc import Sequence
from functools import partial
from importlib import import_module
from pathlib import Path

from aesweep.data.dataset import Arrays
from aesweep.jobs import JobContext
from aesweep.metrics import Scores
from aesweep.runtime import use_threads
from aesweep.spec import TrialSpec
from aesweep.trainables.base import Checkpoint, Footprint, Outcome, Trainable
from aesweep.trainables.lightning.fork import Send, in_fork
from aesweep.trainables.lightning.interception import intercept
from aesweep.trainables.lightning.trial import STATE, Trial


class LightningTrainable(Trainable):
    def __init__(self, specs: list[TrialSpec], data: Path, context: JobContext) -> None:
        super().__init__(specs, data, context)
        assert specs[0].own
        self.spec, self.own, self.runner = specs[0], specs[0].own, import_module(specs[0].own.runner)
        self.checkpoint, self.start = Checkpoint({}), 0

    def _warm(self) -> None:
        use_threads(1)  # A fork of a process that has started OpenMP's threads would wait for them for ever.
        intercept()
        self.runner.warm(self.own, self.data)

    def check(self, required: Sequence[str], memory: int | None) -> Footprint:
        self._warm()
        self.runner.check(self.own, self.data)
        return Footprint(0, fuses=False, activations=0)

    def resume(self, checkpoints: list[Checkpoint], epoch: int) -> None:
        self.checkpoint, self.start = checkpoints[0], epoch

    def advance(self, epoch: int, seconds: float, files: Path, alone: bool) -> list[Outcome]:
        self._warm()
        stop = epoch if epoch < self.spec.trainer.max_epochs else None
        outcome = in_fork(
            partial(self._run, stop, seconds, files), files, self.context, self.own.hang_timeout
        )
        self.checkpoint = outcome.checkpoint or self.checkpoint
        return [outcome]

    def _run(self, stop: int | None, seconds: float, files: Path, send: Send) -> None:
        trial = Trial(self.own, self.start, stop, seconds, files, self.checkpoint.optimizer.get(STATE), send)
        trial.run(self.spec.seed, partial(self.runner.run, self.own, self.spec.seed, self.data, trial))

    def save(self, member: int) -> Checkpoint:
        return self.checkpoint

    def test(self, weights: Arrays) -> Scores:
        """The user's code has tested itself, if it does."""
        return {key: float(array[0]) for key, array in weights.items() if key.startswith("test")}
