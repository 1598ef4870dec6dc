"""Choosing the next points to try.

A sampler's study lives in memory and is rebuilt from the ledger's trials, so resuming needs no state of its
own, and a long sweep can show the sampler a bounded part of its history.
"""

import json
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import optuna
from optuna import samplers
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from aesweep.config.plan import Plan
from aesweep.config.space import Point
from aesweep.errors import ConfigError
from aesweep.metrics import Scores
from aesweep.parts import build
from aesweep.search.history import expected_scores, former_leaders
from aesweep.store.records import Trial
from aesweep.tracking.optuna_internals import set_generation
from aesweep.tracking.optuna_study import decode, directions, distribution, encode, frozen, infeasible

if TYPE_CHECKING:
    from aesweep.search.gaussian import GaussianSampler

HISTORY = 160
ELITE = 48
"""Of a longer history the sampler sees this many of the best trials, and the latest of the rest."""
POPULATION = 16
OWN_ATTEMPTS, RANDOM_ATTEMPTS = 4, 300
POINT_CANDIDATES, FRONT_CANDIDATES = 24, 4
"""TPE proposes the best of this many draws. Many draws close in on one point, and leave gaps in a front."""


def make_sampler(plan: Plan, seed: int) -> samplers.BaseSampler:
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        match plan.sampler:
            case "tpe":
                draws = FRONT_CANDIDATES if len(plan.goal.objectives) > 1 else POINT_CANDIDATES
                return samplers.TPESampler(seed=seed, multivariate=True, group=True, n_ei_candidates=draws)
            case "qmc":
                return samplers.QMCSampler(seed=seed, scramble=True, warn_independent_sampling=False)
            case "nsga2":
                return samplers.NSGAIISampler(seed=seed, population_size=POPULATION)
            case str():
                return samplers.RandomSampler(seed)
        sampler = build(plan.sampler, seed=seed)
    if not isinstance(sampler, samplers.BaseSampler):
        raise ConfigError("sweep.sampler._target_ must name an Optuna sampler.")
    return sampler


def _suggest(trial: optuna.Trial, key: str, values: BaseDistribution) -> Any:
    if isinstance(values, IntDistribution):
        return trial.suggest_int(key, values.low, values.high, step=values.step, log=values.log)
    if isinstance(values, FloatDistribution):
        return trial.suggest_float(key, values.low, values.high, log=values.log)
    assert isinstance(values, CategoricalDistribution)
    return trial.suggest_categorical(key, values.choices)


def _identify(point: Point) -> str:
    return json.dumps(point, sort_keys=True)


class Proposer:
    """Never proposes a point twice."""

    def __init__(self, plan: Plan, trials: Sequence[Trial]) -> None:
        self.plan, self.space, self.seed = plan, plan.space, plan.search_seed
        self.distributions = {key: distribution(each) for key, each in self.space.dimensions.items()}
        tried = [trial.point for trial in trials if not trial.apart]
        self.seen = set(map(_identify, [*tried, *map(self.space.rounded, tried)]))
        self.firsts = [
            given
            for given in (*plan.start, *former_leaders(plan, trials))
            if not any(point | given == point for point in tried)
        ]
        self.exhausted = False
        self.grid = iter(self._grid()) if plan.grid else None
        sampler = make_sampler(plan, self.seed)
        self.gaussian: GaussianSampler | None = None
        if plan.sampler == "gp" and not plan.grid:  # Only then is scikit-learn worth its import.
            self.gaussian = resolve_name("aesweep.search.gaussian.GaussianSampler")(
                plan, self.seed, len(trials)
            )
        blind = isinstance(sampler, samplers.RandomSampler | samplers.QMCSampler)
        self.learns = bool(self.gaussian) or not (plan.grid or blind)
        # A sampler that ignores results keeps its sequence. Resumed, it replays it past the points seen.
        self.blind = self._study(sampler)
        self.replays = 0 if self.learns else len(trials)

    def _grid(self) -> list[Point]:
        def position(point: Point) -> int:
            start = self.firsts
            return next((n for n, s in enumerate(start) if all(point.get(k) == s[k] for k in s)), len(start))

        return sorted(self.plan.grid or (), key=position)

    def points(self, trials: Sequence[Trial]) -> Iterator[Point]:
        """New points in the light of `trials`, to which the caller appends each. Ends if none is left."""
        fresh = self.grid or self._sampled(trials)
        for point in fresh:
            if (name := _identify(point)) not in self.seen:
                self.seen.add(name)
                yield point
        self.exhausted = True

    def _sampled(self, trials: Sequence[Trial]) -> Iterator[Point]:
        ask = self._asker(trials)
        fallback = self._study(samplers.RandomSampler((self.seed + len(trials)) % 2**32))
        while True:
            known = len(self.seen)
            given = self.firsts.pop(0) if self.firsts else {}
            for attempt in range(self.replays + OWN_ATTEMPTS + RANDOM_ATTEMPTS):
                point = ask(given) if attempt < self.replays + OWN_ATTEMPTS else self._ask(fallback, given)
                yield self.space.rounded(point) | {key: given[key] for key in given if key in point}
                if len(self.seen) > known:
                    break
                given = {}
            else:
                return

    def _asker(self, trials: Sequence[Trial]) -> Callable[[Point], Point]:
        """What completes a point, given some of its values or none."""
        if not self.learns:
            return partial(self._ask, self.blind)
        known = expected_scores(self.plan, trials)
        shown = self._shown([trial for trial in trials if not trial.apart or trial.number in known], known)
        if not (gaussian := self.gaussian):
            return partial(self._ask, self._informed(shown, known, len(trials)))
        return lambda given: (
            self._ask(self.blind, given) if given else gaussian.ask(shown, known, len(trials))
        )

    def _shown(self, trials: Sequence[Trial], known: dict[int, Scores]) -> list[Trial]:
        if len(trials) <= HISTORY:
            return list(trials)
        layers = dict(zip(known, self.plan.goal.layers(list(known.values())), strict=True))
        elite = sorted(known, key=lambda number: (layers[number], -number))[:ELITE]
        kept = {*elite, *(trial.number for trial in trials[ELITE - HISTORY :])}
        return [trial for trial in trials if trial.number in kept]

    def _ask(self, study: optuna.Study, given: Point) -> Point:
        if given:
            study.enqueue_trial({key: encode(value) for key, value in given.items()})
        trial, point = study.ask(), dict[str, Any]()
        for key, each in self.space.dimensions.items():
            if self.space.applies(key, point):
                point[key] = decode(each, _suggest(trial, key, self.distributions[key]))
        if not self.learns:  # QMC reads the space off ended trials. For the others, it stays pending.
            study.tell(trial, state=TrialState.PRUNED)
        return point

    def _study(self, sampler: samplers.BaseSampler) -> optuna.Study:
        return optuna.create_study(sampler=sampler, directions=directions(self.plan.goal))

    def _informed(self, shown: Sequence[Trial], known: dict[int, Scores], count: int) -> optuna.Study:
        study = self._study(sampler := make_sampler(self.plan, (self.seed * 1_000_003 + count) % 2**32))
        for trial in shown:
            number = trial.number
            # Pending points keep a cohort's members apart. Failed ones, as pruned, mark where not to go.
            unscored = TrialState.RUNNING if trial.state == "RUNNING" else TrialState.PRUNED
            state = TrialState.COMPLETE if number in known else unscored
            entry = frozen(trial, self.distributions, self.plan.goal, state, known.get(number))
            if state == TrialState.PRUNED:  # With no constraint to its name, it would count as meeting all.
                entry = infeasible(entry, self.plan.goal)
            if isinstance(sampler, samplers.BaseGASampler):  # One generation, whose elite are the parents.
                set_generation(entry, sampler, 0)
            study.add_trial(entry)
        return study
