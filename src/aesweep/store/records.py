"""What the ledger knows of a sweep and of each trial."""

import json
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import Field

from aesweep.config.goal import Goal
from aesweep.config.space import Dimension, Point
from aesweep.metrics import Scores

State = Literal["RUNNING", "COMPLETE", "PRUNED", "FAIL"]


def mean_scores(scores: Sequence[Scores]) -> Scores:
    """Of the keys that all have: seeds at different epochs may not all have been scored in full."""
    if len(scores) == 1:
        return {key: float(value) for key, value in scores[0].items()}
    shared = [key for key in scores[0] if all(key in each for each in scores)] if scores else []
    return {key: statistics.fmean(each[key] for each in scores) for key in shared}


@dataclass
class Replicate:
    """One trial's configuration under one seed."""

    seed: int
    fresh: bool = False
    """Trained after the search, to confirm a finalist."""
    epoch: int = 0
    finished: bool = False
    scores: Scores = field(default_factory=dict)
    test: Scores = field(default_factory=dict)
    cause: str = ""
    """Why a fresh seed failed."""


@dataclass
class Trial:
    number: int
    point: Point
    family: str
    replicates: Annotated[list[Replicate], Field(alias="members")]
    started: float
    state: State = "RUNNING"
    ended: float | None = None
    rungs: dict[int, Scores] = field(default_factory=dict)
    """The scores at each rung reached, by its epoch."""
    cause: str = ""
    """Why it failed: any traceback, then the cause on the last line."""
    revision: int = 0
    """Counts the changes, so that MLflow's copy can be told to be behind."""
    apart: str = ""
    """Why it is no longer ranked with the others, once the sweep has gone on with other settings."""

    @property
    def searched(self) -> list[Replicate]:
        return [replicate for replicate in self.replicates if not replicate.fresh]

    @property
    def scores(self) -> Scores:
        """What the search sees: the mean over its seeds."""
        return mean_scores([replicate.scores for replicate in self.searched if replicate.scores])

    @property
    def finished_replicates(self) -> list[Replicate]:
        return [replicate for replicate in self.replicates if replicate.finished]

    @property
    def confirmed_scores(self) -> Scores:
        """The mean over every seed, fresh ones included."""
        return mean_scores([replicate.scores for replicate in self.finished_replicates])

    @property
    def test_scores(self) -> Scores:
        return mean_scores([replicate.test for replicate in self.replicates if replicate.test])

    @property
    def short_cause(self) -> str:
        return self.cause.rpartition("\n")[2]

    @property
    def settings(self) -> str:
        """The searched values, short enough for a name."""
        values = (f"{k.removeprefix('model.')}={short(v)}" for k, v in self.point.items())
        return " ".join(values) or self.family


def short(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3g}"
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


@dataclass(frozen=True)
class Asked:
    """A `Request`, but for the Optuna study's address, which may hold a password."""

    settings: dict[str, Any]
    deleted: list[str]
    searched: dict[str, Dimension]


@dataclass
class Sweep:
    name: str
    id: str
    identity: dict[str, Any]
    """The settings that resuming must not change."""
    dimensions: dict[str, Dimension]
    goal: Goal
    n_trials: int | None
    """None if time is the only budget."""
    data: str
    """The prepared data set's folder, in the cache. Empty where trials read their own data."""
    data_name: str
    fingerprint: str
    seconds: float = 0.0
    """Spent searching, over all sittings."""
    baselines: dict[str, list[float]] = field(default_factory=dict)
    """PCA's error by metric and number of components. With none it is the mean input's."""
    finalists: list[int] = field(default_factory=list)
    """The winner first. Empty until the sweep has finished."""
    task: str | None = None
    """The user's own, if the config names one."""
    decoding: int = 1
    defaults: int = 1
    """The `DECODING` and `DEFAULTS` under which it began."""
    asked: Asked | None = None
    edition: int = 0
    """Counts the times that it went on with other settings."""
    learnt: dict[str, Any] = field(default_factory=dict)
    revision: int = 0
