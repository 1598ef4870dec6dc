"""The work that the coordinator hands out, and what comes back.

A job carries all it needs but the data, and writes nothing, so any worker can run it and losing one costs
only its time. PyTorch is imported when a job runs: the coordinator never loads it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from aesweep.data.dataset import Array
from aesweep.spec import TrialSpec

Scores = dict[str, float]
HOST_BYTES_PER_WEIGHT = 80
"""A weight, its gradient and its optimiser's state, and their copies on the way into and out of a segment."""


@dataclass(frozen=True)
class Place:
    """Where a job runs."""

    gpu: int | None = None
    """An index among the visible GPUs."""
    threads: int = 1
    beat: Callable[[], None] = lambda: None
    """Called whenever the job makes progress, so that a hung worker can be told from a slow one."""


@dataclass(frozen=True)
class Job[Result](ABC):
    data: Path
    """The prepared data set's folder."""

    @abstractmethod
    def run(self, place: Place) -> Result: ...


@dataclass
class Checkpoint:
    """One member between two epochs."""

    weights: dict[str, Array]
    optimizer: dict[str, Array] = field(default_factory=dict)
    best: dict[str, Array] = field(default_factory=dict)
    """With early stopping, the weights of the best epoch so far."""
    best_scores: Scores = field(default_factory=dict)


@dataclass
class Outcome:
    """What a segment did for one member."""

    status: Literal["paused", "finished", "diverged"] = "paused"
    curve: list[Scores] = field(default_factory=list)
    """The scores after each epoch, with its number under `epoch`."""
    scores: Scores = field(default_factory=dict)
    """Those of the checkpoint's weights."""
    checkpoint: Checkpoint | None = None
    picture: Array | None = None
    cause: str = ""
    """Why it diverged."""


@dataclass(frozen=True)
class Segment(Job[list[Outcome]]):
    """Train a cohort from epoch `start` to `stop`, or to the first epoch that ends after `seconds`."""

    specs: list[TrialSpec]
    checkpoints: list[Checkpoint] | None
    start: int
    stop: int
    seconds: float = float("inf")
    files: Path = Path()
    """The first member's own folder, for what its callbacks write."""
    alone: bool = True
    """Whether the sweep trains nothing else."""

    def run(self, place: Place) -> list[Outcome]:
        from aesweep.training.segment import train

        return train(self, place)


@dataclass(frozen=True)
class Footprint:
    """What one member costs."""

    parameters: int
    fuses: bool
    activations: int
    """Roughly how many values a step holds."""


@dataclass(frozen=True)
class Check(Job[list[Footprint]]):
    """Build each spec's model without training it, and refuse it if it cannot work on this data."""

    specs: list[TrialSpec]
    required: tuple[str, ...]
    """The objectives and constraints, which every model must be able to report."""
    memory: int | None = None
    """The bytes that one member may take, where that is known."""

    def run(self, place: Place) -> list[Footprint]:
        from aesweep.training.check import check

        return check(self)


@dataclass(frozen=True)
class Gpus(Job[list[int]]):
    """The memory of each visible GPU, in bytes. It raises if CUDA cannot start."""

    def run(self, place: Place) -> list[int]:
        import torch

        return [torch.cuda.get_device_properties(n).total_memory for n in range(torch.cuda.device_count())]


@dataclass(frozen=True)
class Test(Job[list[Scores]]):
    """Score a finalist's weights, one set for each seed, on the test split."""

    spec: TrialSpec
    weights: list[dict[str, Array]]

    def run(self, place: Place) -> list[Scores]:
        from aesweep.training.evaluation import test

        return test(self, place)


@dataclass(frozen=True)
class Baselines(Job[dict[str, list[float]]]):
    """PCA's errors by metric, for 0 components (the mean input) up to `components`."""

    components: int
    noise_factor: float

    def run(self, place: Place) -> dict[str, list[float]]:
        from aesweep.training.baselines import principal_components

        return principal_components(self, place)
