"""The jobs that train and test, each through the `Trainable` that its spec names."""

from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

from aesweep.data.dataset import Arrays
from aesweep.jobs import Job, JobContext
from aesweep.metrics import Scores
from aesweep.spec import TrialSpec
from aesweep.trainables.base import Checkpoint, Footprint, Outcome, Trainable


def _trainable(specs: list[TrialSpec], data: Path, context: JobContext) -> Trainable:
    kind: type[Trainable] = resolve_name(specs[0].trainable)
    return kind(specs, data, context)


@dataclass(frozen=True)
class Segment(Job[list[Outcome]]):
    """Train a cohort from epoch `start` to `stop`, or to the first epoch that ends after `seconds`."""

    specs: list[TrialSpec]
    checkpoints: list[Checkpoint] | None
    start: int
    stop: int
    seconds: float = float("inf")
    files: Path = Path()
    alone: bool = True

    @property
    def ranks(self) -> int:
        return self.specs[0].trainer.devices

    def run(self, context: JobContext) -> list[Outcome]:
        trainable = _trainable(self.specs, self.data, context)
        if self.checkpoints:
            trainable.resume(self.checkpoints, self.start)
        outcomes = trainable.advance(self.stop, self.seconds, self.files, self.alone)
        for member, outcome in enumerate(outcomes):
            outcome.checkpoint = None if outcome.status == "diverged" else trainable.save(member)
        return outcomes


@dataclass(frozen=True)
class Check(Job[list[Footprint]]):
    """Build each spec's model without training it, and refuse it if it cannot work on this data."""

    specs: list[TrialSpec]
    required: tuple[str, ...]
    """The objectives and constraints, which every model must be able to report."""
    memory: int | None = None

    def run(self, context: JobContext) -> list[Footprint]:
        return [
            _trainable([spec], self.data, context).check(self.required, self.memory) for spec in self.specs
        ]


@dataclass(frozen=True)
class Test(Job[list[Scores]]):
    """Score a finalist's weights, one set for each seed, on the test split."""

    spec: TrialSpec
    weights: list[Arrays]

    def run(self, context: JobContext) -> list[Scores]:
        return list(map(_trainable([self.spec], self.data, context).test, self.weights))
