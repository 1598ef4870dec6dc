"""The plan of a sweep of aesweep's own autoencoders."""

import re
from copy import copy
from dataclasses import asdict, replace
from typing import Any, Self

from aesweep import own_code
from aesweep.config.compose import Config
from aesweep.config.defaults import AUTO, DEFAULTS, FORMER_FILES, PLAIN, Size, decided
from aesweep.config.goal import Goal
from aesweep.config.plan import Plan
from aesweep.config.request import Request
from aesweep.config.space import Point
from aesweep.config.sweep_spec import Constraint, listed, rankable
from aesweep.config.typed import SECTIONS, TRIAL_KEYS, data_source, own_metrics, trial_spec, validate
from aesweep.errors import ConfigError, suggest
from aesweep.interpolation import revealed
from aesweep.metrics import CODE_SIZE
from aesweep.parts import TARGET, flatten, nested_parts
from aesweep.spec import EvaluationSpec, TrialSpec, is_number

_MAY_CHANGE = re.compile(r"data\.(?!batch_size)|trainer\.(accelerator|devices|strategy)")


class AutoencoderPlan(Plan):
    def _read(self, request: Request, objectives: tuple[str, ...]) -> None:
        self.request = request = (
            request if self.defaults == DEFAULTS else request.with_files_from(FORMER_FILES)
        )
        self._size = Size()
        self._settle(request.settings, request.searched)
        if unknown := self.config.keys() - {*TRIAL_KEYS, "name", "sweep", "launcher"}:
            raise ConfigError(f"There is no key '{min(unknown)}'. {suggest(min(unknown), TRIAL_KEYS)}")
        self.source = data_source(self.config)
        self.located_source = request.located(self.source)
        self.task = self.config["task"] and validate(str, self.config["task"], "task")
        self._task_metrics = self.metrics_with(self.task)
        evaluation = validate(EvaluationSpec, revealed(self.config, "evaluation"), "evaluation")
        self._metrics = own_metrics(evaluation.custom_metrics, self._task_metrics)
        self.goal = self._goal(objectives)
        configs = [self.trial_config(point) for point in self.space.samples()]
        self.sample_specs = list(map(self.spec, configs))
        self.code = self._gather([config["model"] for config in configs])
        self._digests = own_code.digests(self._gather([[each[key] for key in SECTIONS] for each in configs]))
        self._check_comparable(configs)

    def for_data(self, size: Size) -> Self:
        plan = copy(self)
        plan._size = size
        plan.sample_specs = [plan.spec(plan.trial_config(point)) for point in self.space.samples()]
        return plan

    def _gather(self, configs: object) -> own_code.Sources:
        targets = [str(part[TARGET]) for part in nested_parts(configs)]
        return own_code.gather([*targets, self.task] if self.task else targets)

    def spec(self, config: Config) -> TrialSpec:
        return trial_spec(config, self._task_metrics)

    def family(self, config: Config) -> str:
        return str(config["model"]["family"])

    def settings_of(self, config: Config) -> dict[str, Any]:
        """Through the spec, which knows what a key means that an older config lacks."""
        spec = self.spec(config)
        sections = {key: asdict(getattr(spec, key)) for key in ("model", "optimizer", "trainer")}
        flat = flatten(sections) | {"data.batch_size": spec.batch_size, "seed": spec.seed}
        kept = {
            k: list(v) if isinstance(v, tuple) else v for k, v in flat.items() if not _MAY_CHANGE.match(k)
        }
        return (
            kept
            | {"data.window": spec.model.window}
            | {"model": kept.pop("model.family"), "sweep.seeds": config["sweep"]["seeds"]}
        )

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

    def _goal(self, earlier: tuple[str, ...]) -> Goal:
        if not (
            objectives := listed(self.sweep.objectives) or earlier
        ):  # Clean error alone prefers no noise and no penalty.
            searched = self.space.dimensions
            noisy = "model.noise_factor" in searched and self.source.has_noisy_inputs
            objectives = ("val/robust_mse" if noisy else "val/mse",)
            objectives += ("val/active_units",) if "model.l1_weight" in searched else ()
        return Goal(
            tuple(rankable(key, "sweep.objectives", self._metrics) for key in dict.fromkeys(objectives)),
            tuple(Constraint.parse(text, self._metrics) for text in listed(self.sweep.constraints)),
            self.sweep.tolerance,
            {
                name: replace(each, function=None, condition=None, settings={})
                for name, each in self._metrics.items()
            },
            choose_by=self.sweep.choose_by
            and rankable(self.sweep.choose_by, "sweep.choose_by", self._metrics),
        )

    def _check_comparable(self, configs: list[Config]) -> None:
        """Trials are ranked together, so all must face the same rows and the same corruption."""
        noises = {spec.evaluation.noise_factor for spec in self.sample_specs}
        if len(noises) > 1 or any(data_source(config) != self.source for config in configs):
            raise ConfigError(
                "Trials scored on different data or evaluation noise cannot be ranked together. Run a sweep "
                "for each, then compare them with: aesweep report NAME NAME"
            )

    def _fixed(self) -> dict[str, Any]:
        first = flatten(self.trial_config(point := next(self.space.samples())))
        first |= dict.fromkeys(self._undecided(point) if self.defaults == DEFAULTS else (), AUTO)
        fixed = {key: value for key, value in first.items() if not _MAY_CHANGE.match(key)}
        conditional = {key: self._settings[key] for key in self.space.when if key in self._settings}
        # A setting can equal the first family's default and still differ from another family's.
        stated = {
            f"{k} (as set)": v
            for k, v in self._settings.items()
            if k.startswith("model.") and "model" in self.space.dimensions
        }
        return fixed | conditional | stated

    def _named_after(self) -> object:
        return [self.identity(), repr(self.source)]

    @property
    def subject(self) -> str:
        model = "models" if "model" in self.space.dimensions else self.family(self.config)
        data = self._settings.get("data", "digits")
        return f"{model}-{data if isinstance(data, str) else 'data'}"
