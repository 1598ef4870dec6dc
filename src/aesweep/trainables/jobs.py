"""The jobs that train and test, each through the `Trainable` that its spec names."""

from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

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

    @property
    def forks(self) -> bool:
        return self.specs[0].own is not None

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

    @property
    def forks(self) -> bool:
        return self.specs[0].own is not None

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


@dataclass(frozen=True)
class Facts:
    """What a user's script says of itself."""

    config: dict[str, Any]
    """By dotted key, and unresolved, so that it holds no secret."""
    sweeper: dict[str, Any]
    folder: str
    """Its `hydra.sweep.dir`."""
    digests: dict[str, str]
    custom_space: dict[str, str]
    conditions: dict[str, dict[str, list[Any]]]
    """The keys of its `custom_search_space` as Hydra's expressions, and where each applies."""


@dataclass(frozen=True)
class Probe(Job[Facts]):
    """Import a script and compose its config. `data` is the working folder."""

    config: dict[str, Any]
    sweeper: dict[str, Any]
    """Overrides of `hydra.sweeper`."""

    runner = "aesweep.trainables.lightning.probe.probe"
