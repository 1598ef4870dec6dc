"""A request, checked and with every `auto` decided."""

import hashlib
import json
import os
import re
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

from aesweep import own_code
from aesweep.config.compose import DELETED, Composer, Config, flatten
from aesweep.config.defaults import AUTO, DEFAULTS, FORMER_FILES, PLAIN, Size, decided
from aesweep.config.goal import Goal
from aesweep.config.request import Request
from aesweep.config.space import Dimension, Point, Space
from aesweep.config.sweep_spec import Constraint, SweepSpec, rankable
from aesweep.config.typed import (
    SECTIONS,
    TRIAL_KEYS,
    data_source,
    own_metrics,
    trial_spec,
    validate,
    validate_part,
)
from aesweep.errors import ConfigError, suggest
from aesweep.interpolation import FROM_ENVIRONMENT, revealed
from aesweep.launchers.base import LauncherSpec
from aesweep.metrics import CODE_SIZE, Catalog
from aesweep.parts import TARGET, nested_parts
from aesweep.spec import EvaluationSpec, TrialSpec, is_number

DEFAULT_TRIALS = 32
CONFIRM_SEEDS = 2
OWN_CODE = "your own code"
_OF_THE_SWEEP = re.compile(r"\.custom_metrics|^trainer\.start_from")
_MAY_CHANGE = re.compile(r"data\.(?!batch_size)|trainer\.(accelerator|devices|strategy)")


class Plan:
    """Building one validates everything that can be validated without the data."""

    def __init__(
        self,
        request: Request,
        metrics_with: Callable[[str | None], Catalog],
        objectives: tuple[str, ...] = (),
        defaults: int = DEFAULTS,
    ) -> None:
        """`metrics_with` gives the tasks' metrics, given any task of the user's own. `objectives` and
        `defaults` are those of a sweep that is resumed."""
        self.request, self.metrics_with, self.defaults, self._size = request, metrics_with, defaults, Size()
        request = request if defaults == DEFAULTS else request.with_files_from(FORMER_FILES)
        self._composer, self._settings = Composer(request.root), dict(request.settings)
        for key in request.searched:
            if key.partition(".")[0] in ("name", "task", "sweep", "launcher") or _OF_THE_SWEEP.search(key):
                raise ConfigError(
                    f"{key} applies to the whole sweep and cannot be searched. A list needs [ ]."
                )
        shared = {k: v for k, v in request.settings.items() if k.partition(".")[0] == "sweep"}
        when = validate(SweepSpec, revealed(self._composer.compose(shared), "sweep"), "sweep").when
        self.space = self._space(dict(request.searched), when)
        samples = list(self.space.samples())
        self.config = self._compose(samples[0])
        """The whole config, at the first value of each searched key."""
        unknown = self.config.keys() - {*TRIAL_KEYS, "name", "sweep", "launcher"}
        if unknown:
            raise ConfigError(f"There is no key '{min(unknown)}'. {suggest(min(unknown), TRIAL_KEYS)}")
        self.sweep = validate(SweepSpec, revealed(self.config, "sweep"), "sweep")
        self.launcher = validate_part(revealed(self.config, "launcher"), LauncherSpec, "launcher")  # type: ignore[type-abstract]
        self.source = data_source(self.config)
        self.located_source = self.source if request.root == Path.cwd() else self.source.below(request.root)
        self.task = self.config["task"] and validate(str, self.config["task"], "task")
        self._task_metrics = metrics_with(self.task)
        evaluation = validate(EvaluationSpec, revealed(self.config, "evaluation"), "evaluation")
        self._metrics = own_metrics(evaluation.custom_metrics, self._task_metrics)
        self.goal = self._goal(objectives)
        configs = [self.trial_config(point) for point in samples]
        self.sample_specs: list[TrialSpec] = list(map(self.spec, configs))
        """Specs that between them hold every listed value and the ends of every range."""
        self.code = self._gather([config["model"] for config in configs])
        """The user's own modules that the models need."""
        trained = [[config[key] for key in SECTIONS] for config in configs]
        self._digests = own_code.digests(self._gather(trained))
        self._check_comparable(configs)
        self._decide_search()
        self.name = self._name()

    def for_data(self, size: Size) -> Plan:
        """With what depends on the data decided."""
        plan = copy(self)
        plan._size = size
        plan.sample_specs = [plan.spec(plan.trial_config(point)) for point in self.space.samples()]
        return plan

    def _gather(self, configs: object) -> own_code.Sources:
        targets = [str(part[TARGET]) for part in nested_parts(configs)]
        return own_code.gather([*targets, self.task] if self.task else targets)

    def spec(self, config: Config) -> TrialSpec:
        return trial_spec(config, self._task_metrics)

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

    def _undecided(self, point: Point) -> set[str]:
        config = self._compose(point)
        return {key for key in PLAIN if config[key.partition(".")[0]].get(key.partition(".")[2]) == AUTO}

    def _may_copy(self, spec: TrialSpec) -> bool:
        """Not a detector, nor a model as wide as its input, unless narrower ones compete with it."""
        sizes, features = self.space.dimensions.get(CODE_SIZE), self._size.features
        narrowest = min(filter(is_number, [spec.model.units(features), *(sizes.samples() if sizes else ())]))
        detects = self.source.normal is not None or any(self.goal.describe(k).detects for k in self.goal.keys)
        return narrowest < features and not detects

    def trial_config(self, point: Point) -> Config:
        """The resolved config of the trial at `point`. Saved as a sweep file, it reruns that trial."""
        undecided = self._undecided(point)
        values = {key: PLAIN[key] for key in PLAIN if key in undecided}
        spec = self.spec(self._compose(point | values))
        if self.defaults == DEFAULTS:
            values |= decided(spec, undecided, self._size, self._may_copy(spec))
        composed, evaluation = self._compose(point | values), spec.evaluation
        config = {key: composed[key] for key in TRIAL_KEYS}
        wanted = [
            rankable(key if "/" in key else f"val/{key}", "evaluation.metrics", self._metrics)
            for key in (*evaluation.metrics, *evaluation.custom_metrics)
        ]
        ranked = [key for key in self.goal.keys if key != CODE_SIZE]
        monitor = rankable(evaluation.monitor or [*ranked, "val/mse"][0], "evaluation.monitor", self._metrics)
        config["evaluation"] |= {
            "metrics": list(dict.fromkeys([*wanted, *ranked, monitor])),
            "monitor": monitor,
        }
        return config | {"sweep": {"seeds": self.sweep.seeds}}

    def without_secrets(self, text: str) -> str:
        """`text`, such as a traceback, with the config's variables written as the config has them."""
        for name in re.findall(rf"{FROM_ENVIRONMENT}:\s*(\w+)", json.dumps(self.config)):
            if len(value := os.environ.get(name, "")) > 3:
                text = text.replace(value, f"${{{FROM_ENVIRONMENT}:{name}}}")
        return text

    def _goal(self, earlier: tuple[str, ...]) -> Goal:
        objectives, constraints = (
            (value,) if isinstance(value, str) else value or ()
            for value in (self.sweep.objectives, self.sweep.constraints)
        )
        if not (objectives := objectives or earlier):  # Clean error alone prefers no noise and no penalty.
            searched = self.space.dimensions
            noisy = "model.noise_factor" in searched and self.source.has_noisy_inputs
            objectives = ("val/robust_mse" if noisy else "val/mse",)
            objectives += ("val/active_units",) if "model.l1_weight" in searched else ()
        return Goal(
            tuple(rankable(key, "sweep.objectives", self._metrics) for key in dict.fromkeys(objectives)),
            tuple(Constraint.parse(text, self._metrics) for text in constraints),
            self.sweep.tolerance,
            {
                name: replace(each, function=None, condition=None, settings={})
                for name, each in self._metrics.items()
            },
        )

    def _check_comparable(self, configs: list[Config]) -> None:
        """Trials are ranked together, so all must face the same rows and the same corruption."""
        noises = {spec.evaluation.noise_factor for spec in self.sample_specs}
        if len(noises) > 1 or any(data_source(config) != self.source for config in configs):
            raise ConfigError(
                "Trials scored on different data or evaluation noise cannot be ranked together. Run a sweep "
                "for each, then compare them with: aesweep report NAME NAME"
            )

    def _decide_search(self) -> None:
        sweep, space = self.sweep, self.space
        learning = "gp" if self.defaults == DEFAULTS else "tpe"
        self.sampler = ("grid" if space.is_finite else learning) if sweep.sampler == AUTO else sweep.sampler
        if self.sampler == "grid" and not space.is_finite:
            raise ConfigError("A grid needs a list or a range() for every searched key, not an interval().")
        self.grid = space.grid() if self.sampler == "grid" or not space.dimensions else None
        self.n_trials = sweep.n_trials or (100_000 if sweep.timeout or self.grid else DEFAULT_TRIALS)
        self.n_trials = min(self.n_trials, len(self.grid)) if self.grid else self.n_trials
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

    def identity(self) -> dict[str, Any]:
        """What must not change on resuming. The hardware may, and the data is known by its fingerprint."""
        first = flatten(self.trial_config(point := next(self.space.samples())))
        first |= dict.fromkeys(self._undecided(point) if self.defaults == DEFAULTS else (), AUTO)
        fixed = {key: value for key, value in first.items() if not _MAY_CHANGE.match(key)}
        conditional = {key: self._settings[key] for key in self.space.when if key in self._settings}
        searched = {key: str(each) for key, each in self.space.dimensions.items()}
        # A setting can equal the first family's default and still differ from another family's.
        stated = {
            f"{k} (as set)": v
            for k, v in self._settings.items()
            if k.startswith("model.") and "model" in searched
        }
        goal = {
            "sweep.objectives": list(self.goal.objectives),
            "sweep.constraints": list(map(str, self.goal.constraints)),
            "sweep.when": dict(self.space.when),
        }
        code = ", ".join(f"{file} ({digest[:12]})" for file, digest in self._digests.items())
        whole = fixed | conditional | stated | searched | goal | ({OWN_CODE: code} if code else {})
        return dict(json.loads(json.dumps(whole, default=lambda v: None if v is DELETED else str(v))))

    def _name(self) -> str:
        """Unnamed, a sweep is named after what it does, so that the same command resumes it."""
        if self.config["name"] is None:
            described = json.dumps([self.identity(), repr(self.source)], sort_keys=True)
            model = "models" if "model" in self.space.dimensions else self.config["model"]["family"]
            data = self._settings.get("data", "digits")
            data = data if isinstance(data, str) else "data"
            digest = hashlib.sha256(described.encode()).hexdigest()[:6]
            return f"{re.sub(r'[^\w .-]', '_', model)}-{data}-{digest}"
        name = str(self.config["name"])
        if not re.fullmatch(r"\w([\w .+=,-]{0,98}\w)?", name):
            raise ConfigError(
                f"name={name!r} cannot name a folder. Use up to 100 letters, digits, spaces and . + = , - _, "
                "with a letter or digit at each end."
            )
        return name
