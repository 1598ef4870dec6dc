"""The typed form of the `sweep` keys."""

import math
import re
from dataclasses import dataclass, field
from typing import Any, Literal

from aesweep.errors import ConfigError, suggest
from aesweep.metrics import CODE_SIZE, METRICS, Catalog
from aesweep.parts import Part
from aesweep.spec import Section


@dataclass(frozen=True)
class SweepSpec(Section):
    n_trials: int | None = None
    timeout: float | None = None
    objectives: tuple[str, ...] | str | None = None
    tolerance: float = 0.05
    choose_by: str | None = None
    constraints: tuple[str, ...] | str = ()
    sampler: Literal["auto", "tpe", "grid", "random", "qmc", "nsga2", "gp"] | Part = "auto"
    pruner: Literal["auto", "halving", "none"] | Part | None = "auto"
    reduction: int = 3
    min_epochs: int | None = None
    seeds: int = 1
    finalists: int = 3
    confirm_seeds: int | None = None
    when: dict[str, dict[str, Any]] = field(default_factory=dict)
    start: tuple[dict[str, Any], ...] = ()
    storage: str | None = None
    max_failure_rate: float | None = None
    upload_ratings: bool = False
    """Whether a model that holds users' ratings goes to a tracking server before it is registered."""

    def __post_init__(self) -> None:
        self._require("n_trials", "min_epochs", low=1, high=100_000)
        self._require("seeds", "finalists", low=1, high=100)
        self._require("confirm_seeds", "tolerance", low=0, high=100)
        self._require("timeout", low=0, above=True)
        self._require("reduction", low=2)
        self._require("max_failure_rate", low=0, high=1)


def listed(value: tuple[str, ...] | str | None) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else value or ()


def rankable(key: str, where: str, further: Catalog) -> str:
    """`key`, if a search may rank by it."""
    known = [CODE_SIZE, *(f"val/{name}" for name in (*METRICS, *further))]
    if key.startswith("test/"):
        raise ConfigError(f"{where}: a search must not see the test split. Use val/{key[5:]}.")
    if key.startswith("train/"):
        raise ConfigError(f"{where}: {key} includes each trial's own noise and penalties. Use a val/ metric.")
    if key not in known:
        raise ConfigError(f"{where}: there is no metric '{key}'. {suggest(key, known)}")
    return key


@dataclass(frozen=True)
class Constraint:
    key: str
    at_most: bool
    bound: float

    @classmethod
    def parse(cls, text: str, further: Catalog | None) -> Constraint:
        """Without a catalog, any name is taken."""
        match = re.fullmatch(r"\s*(\S+?)\s*(<=|>=)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*", text)
        if not match or not math.isfinite(float(match[3])):
            raise ConfigError(f"sweep.constraints: write '{text}' as METRIC <= NUMBER or METRIC >= NUMBER.")
        key = match[1] if further is None else rankable(match[1], "sweep.constraints", further)
        return cls(key, match[2] == "<=", float(match[3]))

    def excess(self, scores: dict[str, float]) -> float:
        """Above zero where the constraint is broken."""
        difference = scores[self.key] - self.bound
        return difference if self.at_most else -difference

    def __str__(self) -> str:
        return f"{self.key} {'<=' if self.at_most else '>='} {self.bound:.12g}"
