"""The one interface between the coordinator and training."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from aesweep.data.dataset import Array, Arrays
from aesweep.jobs import JobContext
from aesweep.metrics import Scores
from aesweep.spec import TrialSpec

HOST_BYTES_PER_WEIGHT = 80
"""A weight, its gradient and its optimiser's state, and their copies on the way into and out of a segment."""


@dataclass
class Checkpoint:
    """One member between two epochs."""

    weights: Arrays
    optimizer: Arrays = field(default_factory=dict)
    best: Arrays = field(default_factory=dict)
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
    """Why it diverged, or why a user's own code failed."""
    learnt: dict[str, Any] = field(default_factory=dict)
    """What a user's own code showed that its config did not: its `epochs`, that it is `scored_every` so many,
    and the `monitors` that it returns."""


@dataclass(frozen=True)
class Footprint:
    """What one member costs."""

    parameters: int
    fuses: bool
    activations: int
    """Roughly how many values a step holds."""


class Trainable(ABC):
    """The members of one segment, in a worker. `TrialSpec.trainable` names the subclass."""

    def __init__(self, specs: list[TrialSpec], data: Path, context: JobContext) -> None:
        self.specs, self.data, self.context = specs, data, context

    @abstractmethod
    def check(self, required: Sequence[str], memory: int | None) -> Footprint:
        """Without training, refuse a first member that cannot report `required` or fit in `memory` bytes."""

    @abstractmethod
    def resume(self, checkpoints: list[Checkpoint], epoch: int) -> None:
        """Go on from what `save` gave each member after this epoch."""

    @abstractmethod
    def advance(self, epoch: int, seconds: float, files: Path, alone: bool) -> list[Outcome]:
        """Train to this epoch, or to the first that ends after `seconds`, and report each member's metrics.

        `files` is the first member's own folder, and `alone` says that the sweep trains nothing else.
        """

    @abstractmethod
    def save(self, member: int) -> Checkpoint:
        """The state after `advance` of a member that has not diverged."""

    @abstractmethod
    def test(self, weights: Arrays) -> Scores:
        """The first member's scores on the test split, with these weights."""
