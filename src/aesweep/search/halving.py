"""Asynchronous successive halving, for one objective or several."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence

import moocore
import numpy as np
from numpy.typing import NDArray

from aesweep.analysis.forecast import Forecast
from aesweep.config.sweep_spec import SweepSpec
from aesweep.store.records import Trial

MOST_RUNGS = 3
REFERENCE = 1.05
PEERS = 300
"""A trial is ranked among at most this many of the latest to reach its rung."""


class Halving:
    def __init__(self, spec: SweepSpec, forecast: Forecast, trials: Iterable[Trial], enabled: bool) -> None:
        self.spec, self.forecast, self.goal, self.enabled = spec, forecast, forecast.goal, enabled
        self.arrivals: dict[int, deque[Trial]] = defaultdict(lambda: deque(maxlen=PEERS))
        self.last_rungs: set[int] = set()
        for trial in trials:
            for epoch in trial.rungs:
                self.arrivals[epoch].append(trial)

    def rungs(self, max_epochs: int) -> list[int]:
        """The epochs after which a trial may be pruned: `max_epochs` divided by `reduction`, repeatedly."""
        least = self.spec.min_epochs or max(1.0, max_epochs / self.spec.reduction**MOST_RUNGS)
        shares = (max_epochs / self.spec.reduction**power for power in range(1, 18))
        rungs = sorted({round(share) for share in shares if share >= least}) if self.enabled else []
        self.last_rungs |= set(rungs[1:][-1:])
        return rungs

    def arrive(self, trial: Trial, epoch: int) -> None:
        self.arrivals[epoch].append(trial)

    def losers(self, epoch: int, waiting: Sequence[Trial]) -> list[Trial]:
        """Those of `waiting` outside the best 1/`reduction` at this rung, by their forecasts' Pareto
        layer."""
        if not waiting:
            return []
        arrived = {trial.number: trial for trial in (*self.arrivals[epoch], *waiting)}.values()
        # One that has ended here must not hold a place, or its part of the front would stay empty.
        first = min(self.arrivals)
        expected = self.forecast(
            list({t.number: t for t in (*self.arrivals[first], *arrived)}.values()), epoch
        )
        peers = [t for t in arrived if t.state != "FAIL" and (t.state != "PRUNED" or max(t.rungs) > epoch)]
        scores = [expected[trial.number] for trial in peers]
        layers, costs = (
            np.array(self.goal.layers(scores)),
            np.array([self.goal.costs(each) for each in scores]),
        )
        # A front takes several trials, so its last rung keeps half, and each objective's own end has room.
        reduction = 2 if costs.shape[1] > 1 and epoch in self.last_rungs else self.spec.reduction
        quota = min(len(peers), max(math.ceil(len(arrived) / reduction), costs.shape[1]))
        last = np.sort(layers)[quota - 1]
        sure, contested = np.flatnonzero(layers < last), np.flatnonzero(layers == last)
        # The poor trials set the scale too. Among good ones alone, the front's ends would seem worthless.
        seen = np.array([self.goal.costs(each) for each in expected.values()])
        scaled = (costs - seen.min(0)) / np.maximum(np.ptp(seen, axis=0), 1e-300)
        chosen = contested[_spread(scaled[contested], quota - len(sure))]
        kept = {peers[n].number for n in (*sure, *chosen)}
        return [trial for trial in waiting if trial.number not in kept]


def _spread(costs: NDArray[np.float64], count: int) -> list[int]:
    """The `count` rows of one layer, costs in [0, 1], that cover it best.

    The row that adds the least hypervolume is dropped in turn, so near twins go first, and models that are
    on the front only because they have collapsed. The best on the first objective always stays.
    """
    rows = np.argsort(costs[:, 0], kind="stable").tolist()
    while len(rows) > count and costs.shape[1] > 1:
        added = moocore.hv_contributions(costs[rows], ref=REFERENCE)
        del rows[1 + int(added[1:].argmin())]
    return list(rows[:count])
