"""A request, checked and with every `auto` decided: what a plan has, whatever its trials train."""

import hashlib
import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

from aesweep import own_code
from aesweep.config.compose import DELETED, Composer, Config
from aesweep.config.defaults import AUTO, DEFAULTS, Size
from aesweep.config.goal import Goal
from aesweep.config.request import Request
from aesweep.config.space import Dimension, Point, Space
from aesweep.config.sweep_spec import SweepSpec
from aesweep.config.typed import validate, validate_part
from aesweep.data.source import Source
from aesweep.errors import ConfigError, suggest
from aesweep.interpolation import FROM_ENVIRONMENT, revealed
from aesweep.launchers.base import LauncherSpec
from aesweep.metrics import Catalog
from aesweep.parts import flatten
from aesweep.spec import TrialSpec

DEFAULT_TRIALS, MOST_TRIALS = 32, 100_000
CONFIRM_SEEDS = 2
OWN_CODE = "your own code"
_OF_THE_SWEEP = re.compile(r"^(name|task|sweep|launcher)(\.|$)|\.custom_metrics|^trainer\.start_from")

type Metrics = Callable[[str | None], Catalog]
"""Gives the tasks' metrics, given any task of the user's own."""


class Plan(ABC):
    """Building one validates everything that can be validated without the data."""

    space: Space
    config: Config
    """The whole config, at the first value of each searched key."""
    goal: Goal
    sample_specs: list[TrialSpec]
    """Specs that between them hold every listed value and the ends of every range."""
    task: str | None = None
    located_source: Source | None = None
    """None where trials read their own data."""

    def __init__(
        self,
        request: Request,
        metrics_with: Metrics,
        objectives: tuple[str, ...] = (),
        defaults: int = DEFAULTS,
    ) -> None:
        """`objectives` and `defaults` are those of a sweep that is resumed."""
        self.request, self.metrics_with, self.defaults = request, metrics_with, defaults
        self.code: own_code.Sources = {}
        """The user's own modules that the models need."""
        self.learnt: dict[str, Any] = {}
        """What trials have shown of a user's own training: see `Outcome.learnt`."""
        self._composer = Composer(request.root)
        self._digests: dict[str, str] = {}
        self._read(request, objectives)
        self._decide_search()
        self.name = self._name()

    @abstractmethod
    def _read(self, request: Request, objectives: tuple[str, ...]) -> None:
        """Call `_settle`, then set the goal and the sample specs."""

    @abstractmethod
    def trial_config(self, point: Point) -> Config:
        """The resolved config of the trial at `point`. Saved as a sweep file, it reruns that trial."""

    @abstractmethod
    def spec(self, config: Config) -> TrialSpec: ...

    @abstractmethod
    def settings_of(self, config: Config) -> dict[str, Any]:
        """By dotted key, all in a trial's config that bears on its scores."""

    @abstractmethod
    def family(self, config: Config) -> str:
        """What a trial trains, in a word."""

    @property
    @abstractmethod
    def subject(self) -> str:
        """What an unnamed sweep's name begins with."""

    @property
    def search_seed(self) -> int:
        return self.sample_specs[0].seed

    def for_data(self, size: Size) -> Self:
        """With what depends on the data decided."""
        return self

    def _settle(self, settings: dict[str, Any], searched: dict[str, Dimension]) -> None:
        """Set the space, the config, and the sweep's and launcher's specs."""
        self._settings = dict(settings)
        for key in self.request.searched:
            if _OF_THE_SWEEP.search(key):
                raise ConfigError(
                    f"{key} applies to the whole sweep and cannot be searched. A list needs [ ]."
                )
        shared = {k: v for k, v in settings.items() if k.partition(".")[0] == "sweep"}
        when = validate(SweepSpec, revealed(self._composer.compose(shared), "sweep"), "sweep").when
        self.space = self._space(dict(searched), when)
        self.config = self._compose(next(self.space.samples()))
        self.sweep = validate(SweepSpec, revealed(self.config, "sweep"), "sweep")
        self.launcher = validate_part(revealed(self.config, "launcher"), LauncherSpec, "launcher")  # type: ignore[type-abstract]

    def _space(self, searched: dict[str, Dimension], when: dict[str, dict[str, Any]]) -> Space:
        """An override that fixes a key which others depend on settles their conditions."""
        undecided = {}
        for key, rule in when.items():
            if key not in searched and key not in self._settings:
                raise ConfigError(f"sweep.when: '{key}' is not searched. {suggest(key, searched)}")
            fixed = {parent: self._settings[parent] for parent in rule if parent in self._settings}
            if all(v == rule[p] or (isinstance(rule[p], list) and v in rule[p]) for p, v in fixed.items()):
                undecided[key] = {parent: values for parent, values in rule.items() if parent not in fixed}
            else:
                searched.pop(key, None)
                self._settings.pop(key, None)
        return Space.of(searched, undecided)

    def _compose(self, point: Point) -> Config:
        settings = {key: value for key, value in self._settings.items() if self.space.applies(key, point)}
        return self._composer.compose(settings | point)

    def without_secrets(self, text: str) -> str:
        """`text`, such as a traceback, with the config's variables written as the config has them."""
        for name in re.findall(rf"{FROM_ENVIRONMENT}:\s*(\w+)", json.dumps(self.config)):
            if len(value := os.environ.get(name, "")) > 3:
                text = text.replace(value, f"${{{FROM_ENVIRONMENT}:{name}}}")
        return text

    def _decide_search(self) -> None:
        sweep, space = self.sweep, self.space
        learning = "gp" if self.defaults == DEFAULTS else "tpe"
        self.sampler = ("grid" if space.is_finite else learning) if sweep.sampler == AUTO else sweep.sampler
        if self.sampler == "grid" and not space.is_finite:
            raise ConfigError("A grid needs a list or a range() for every searched key, not an interval().")
        self.grid = space.grid() if self.sampler == "grid" or not space.dimensions else None
        self.budget_beside(0)
        self.open_ended = bool(sweep.timeout and not sweep.n_trials and not self.grid)
        self.prunes = not self.grid if sweep.pruner == "auto" else sweep.pruner not in ("none", None)
        if isinstance(sweep.pruner, dict) and len(self.goal.objectives) > 1:
            raise ConfigError("Optuna's pruners take one objective. For several, use sweep.pruner=halving.")
        # A grid or an unpruned search with one seed trains exactly the runs it lists.
        confirms = (self.prunes or sweep.seeds > 1) and self.n_trials > 1
        self.confirm_seeds = CONFIRM_SEEDS * confirms if sweep.confirm_seeds is None else sweep.confirm_seeds
        self.start = [flatten(point) for point in sweep.start]
        for key, value in (item for point in self.start for item in point.items()):
            if key not in space.dimensions:
                raise ConfigError(f"sweep.start: '{key}' is not searched. {suggest(key, space.dimensions)}")
            if value not in space.dimensions[key]:
                raise ConfigError(f"sweep.start: {key}={value} lies outside {space.dimensions[key]}.")

    def set_budget(self, **budget: Any) -> None:
        self.sweep = replace(self.sweep, **budget)
        for key, value in budget.items():
            self.request.set(f"sweep.{key}", value)
        self._decide_search()

    def budget_beside(self, others: int) -> None:
        """Set `n_trials`, for a sweep that has so many trials which are no points of its grid."""
        budget = self.sweep.n_trials or (MOST_TRIALS if self.sweep.timeout or self.grid else DEFAULT_TRIALS)
        self.n_trials = min(budget, others + len(self.grid)) if self.grid else budget

    def _fixed(self) -> dict[str, Any]:
        """The identity's part that is particular to what is trained."""
        return self.settings_of(self.trial_config(next(self.space.samples())))

    def identity(self) -> dict[str, Any]:
        """What must not change on resuming. The hardware may, and the data is known by its fingerprint."""
        searched = {key: str(each) for key, each in self.space.dimensions.items()}
        goal = {
            "sweep.objectives": list(self.goal.objectives),
            "sweep.constraints": list(map(str, self.goal.constraints)),
            "sweep.when": dict(self.space.when),
        }
        code = ", ".join(f"{file} ({digest[:12]})" for file, digest in self._digests.items())
        whole = self._fixed() | searched | goal | ({OWN_CODE: code} if code else {})
        return dict(json.loads(json.dumps(whole, default=lambda v: None if v is DELETED else str(v))))

    def _named_after(self) -> object:
        return self.identity()

    def _name(self) -> str:
        """Unnamed, a sweep is named after what it does, so that the same command resumes it."""
        if self.config["name"] is None:
            digest = hashlib.sha256(json.dumps(self._named_after(), sort_keys=True).encode()).hexdigest()[:6]
            return f"{re.sub(r'[^\w .-]', '_', self.subject)}-{digest}"
        name = str(self.config["name"])
        if not re.fullmatch(r"\w([\w .+=,-]{0,98}\w)?", name):
            raise ConfigError(
                f"name={name!r} cannot name a folder. Use up to 100 letters, digits, spaces and . + = , - _, "
                "with a letter or digit at each end."
            )
        return name
