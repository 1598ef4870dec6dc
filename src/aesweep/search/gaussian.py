"""`sweep.sampler=gp`: evenly spread points until there are results, and then a `Surrogate`'s picks."""

import json
import warnings
from collections.abc import Iterator, Mapping, Sequence

from scipy.stats import qmc

from aesweep.analysis.cube import Cube
from aesweep.config.plan import Plan
from aesweep.config.space import Point
from aesweep.metrics import Scores
from aesweep.search.surrogate import Surrogate
from aesweep.store.records import Trial

LEAST_RESULTS = 4
FRESH_SHARE, MOST_PICKS = 0.05, 64
"""A surrogate serves until the results have grown by this share, or it has made this many picks."""


class GaussianSampler:
    def __init__(self, plan: Plan, seed: int, earlier: int) -> None:
        self.plan, self.seed, self.cube = plan, seed, Cube(plan.space)
        self.spread = qmc.Sobol(len(plan.space.dimensions), seed=seed)
        self._spread(earlier)
        self.picks: Iterator[Point] = iter(())
        self.results = self.made = 0
        first, *others = (plan.spec(plan.trial_config(point)).cohort_key() for point in plan.space.samples())
        start, *rest = plan.space.samples()
        changed = (point for point, key in zip(rest, others, strict=True) if key != first)
        self.structural = sorted({key for point in changed for key in point if point[key] != start.get(key)})
        """The keys in which the members of a cohort cannot differ."""

    def _spread(self, count: int) -> list[Point]:
        with warnings.catch_warnings(action="ignore"):  # That the count is not a power of two.
            return self.cube.points(self.spread.random(count))

    def _kin(self, point: Point) -> str:
        return json.dumps([point.get(key) for key in self.structural])

    def ask(self, shown: Sequence[Trial], scores: Mapping[int, Scores], count: int) -> Point:
        """In the light of the `shown` trials among `count`, of which some have `scores`."""
        goal = self.plan.goal
        ended = [(t.point, scores.get(t.number)) for t in shown if t.number in scores or t.state == "FAIL"]
        if sum(bool(each) and not goal.infeasibility(each or {})[0] for _, each in ended) < LEAST_RESULTS:
            return self._spread(1)[0]
        if len(scores) > self.results * (1 + FRESH_SHARE) or self.made >= MOST_PICKS:
            pending = [t.point for t in shown if t.number not in scores and t.state == "RUNNING"]
            surrogate = Surrogate(self.cube, goal, ended, self.seed * 1_000_003 + count)
            self.picks, self.results, self.made = surrogate.picks(pending, self._kin), len(scores), 0
        self.made += 1
        return next(self.picks, None) or self._spread(1)[0]
