"""The plan of a sweep of a user's own Hydra script, which a worker is asked about and this process never
imports."""

import json
import re
from contextlib import closing
from pathlib import Path
from typing import Any

from hydra.core.override_parser.types import Quote, QuotedString

from aesweep.config import stock
from aesweep.config.compose import Config
from aesweep.config.own_training import OwnTrainingPlan
from aesweep.config.request import APP, OVERRIDES, Request, parse
from aesweep.config.space import Point, plain
from aesweep.config.typed import validate
from aesweep.errors import ConfigError
from aesweep.launchers.base import LauncherSpec
from aesweep.launchers.process import Worker
from aesweep.parts import flatten
from aesweep.spec import TrialSpec, returned_keys
from aesweep.trainables.jobs import Probe

SWEEPER = "hydra.sweeper."
_PLACE = (APP, "config_name", "config_path")
_OURS = ("name", "sweep", "launcher")


class AppPlan(OwnTrainingPlan):
    def _read(self, request: Request, objectives: tuple[str, ...]) -> None:
        self._place = {key: request.settings[key] for key in _PLACE if request.settings.get(key)}
        if not (request.root / str(self._place.get(APP))).is_file():
            raise ConfigError(f"There is no script {self._place.get(APP)}.")
        self._theirs, self._prefixes = dict[str, str](), dict[str, str]()
        self._searching, self._seed = Request(searched=dict(request.searched)), request.settings.get("seed")
        typed = self._sort(validate(list[str], request.settings.get(OVERRIDES, []), OVERRIDES))
        first = {key: each.samples()[0] for key, each in self._searching.searched.items()}
        with closing(Worker(LauncherSpec.hang_timeout)) as worker:
            config = self._place | {OVERRIDES: self._overrides(first, probing=True)}
            self._facts = facts = worker.check(Probe(request.root, config, typed))
        for key, text in (facts.sweeper.get("params") or {}).items():
            self._add(f"{key}={text}", unless_set=True)
        for key, values in facts.custom_space.items():
            self._add(f"{key}={values}", unless_set=True)
        ours = {k: v for k, v in request.settings.items() if k.partition(".")[0] in _OURS}
        when = {
            key: rule
            for key, rule in facts.conditions.items()
            if {key, *rule} <= self._searching.searched.keys()
        }
        settings = stock.settings(facts.sweeper) | ({"sweep.when": when} if when else {})
        if any(key.startswith("sweep.sampler") for key in ours):
            settings.pop("sweep.sampler", None)
        if "sweep.timeout" in ours:
            settings.pop("sweep.n_trials", None)
        self._settle_own(settings | ours, self._searching.searched, stock.objectives(facts.sweeper))
        self.config |= {"config": facts.config}
        self._digests = facts.digests
        named = facts.config.get("optimized_metric")
        monitors = {returned_keys(1)[0]: named} if isinstance(named, str) else {}
        self.learnt = {"folder": facts.folder, "monitors": monitors}
        self.sample_specs = [self.spec(self.trial_config(point)) for point in self.space.samples()]

    def _sort(self, overrides: list[str]) -> dict[str, Any]:
        """Into fixed and searched ones. Returns those of the stock sweeper, by their keys below it."""
        sweeper: dict[str, Any] = {}
        for text in overrides:
            key, _, value = text.lstrip("+").partition("=")
            if key.startswith(f"{SWEEPER}params."):
                self._add(f"{key.removeprefix(f'{SWEEPER}params.')}={value}")
            elif key.startswith(SWEEPER):
                name = key.removeprefix(SWEEPER)
                sweeper[name] = value.strip("'\"") if name == "storage" else plain(parse(text).value())
            elif not re.match(r"hydra[./]launcher", key):
                self._add(text)
        return sweeper

    def _add(self, text: str, unless_set: bool = False) -> None:
        """Later overrides replace earlier ones."""
        typed, equals, value = text.partition("=")
        if not equals and not text.startswith("~"):
            raise ConfigError(f"'{text}' is not an override. Write KEY=VALUE.")
        key = typed.lstrip("+~")
        if unless_set and (key in self._theirs or key in self._searching.searched):
            return
        self._theirs.pop(key, None)
        self._searching.searched.pop(key, None)
        if equals and parse(text).is_sweep_override():
            self._searching.search(key, value)
            self._prefixes[key] = typed.removesuffix(key)
        else:
            self._theirs[key] = text

    def _overrides(self, point: Point, probing: bool = False) -> list[str]:
        """A probe leaves out the searched keys but for groups, so that it shows the config as it stands."""
        chosen = {key: value for key, value in point.items() if not probing or "." not in key}
        return [
            *self._theirs.values(),
            *(f"{self._prefixes.get(k, '')}{k}={_text(v)}" for k, v in chosen.items()),
        ]

    def _compose(self, point: Point) -> Config:
        return self._composer.compose(self._settings)

    @property
    def search_seed(self) -> int:
        seed = (self._facts.sweeper.get("sampler") or {}).get("seed")
        return seed if isinstance(seed, int) else super().search_seed

    def trial_config(self, point: Point) -> Config:
        """`config` is there to be read. Many scripts take a seed of 0 for none, so the default is 1."""
        values = self._facts.config | point
        seed = next((each for each in (self._seed, values.get("seed")) if type(each) is int), 1)
        own = {OVERRIDES: self._overrides(point), "seed": seed, "config": values}
        return self._place | own | {"sweep": self._sweep_section()}

    def spec(self, config: Config) -> TrialSpec:
        def stated(name: str) -> Any:
            return next((v for key, v in config["config"].items() if key.rpartition(".")[2] == name), None)

        epochs = next((n for n in map(stated, ("max_epochs", "epochs")) if type(n) is int and n > 0), None)
        return self._spec("script", config | {"folder": self.learnt["folder"]}, epochs, stated("accelerator"))

    def settings_of(self, config: Config) -> dict[str, Any]:
        values = {
            key: value for key, value in flatten(config["config"]).items() if not key.endswith("accelerator")
        }
        return values | {APP: config[APP], "seed": config["seed"], "sweep.seeds": config["sweep"]["seeds"]}

    def family(self, config: Config) -> str:
        return self.subject

    @property
    def subject(self) -> str:
        return Path(self._place[APP]).stem


def _text(value: object) -> str:
    """In Hydra's grammar."""
    if isinstance(value, str):
        is_word = (
            re.fullmatch(r"[A-Za-z_][\w./-]*", value, re.ASCII)
            and plain(parse(f"key={value}").value()) == value
        )
        return value if is_word else QuotedString(value, Quote.single).with_quotes()
    if isinstance(value, dict):
        return f"{{{','.join(f'{key}:{_text(each)}' for key, each in value.items())}}}"
    return f"[{','.join(map(_text, value))}]" if isinstance(value, list) else json.dumps(value)
