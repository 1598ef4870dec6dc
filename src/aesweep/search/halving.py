"""Asynchronous successive halving, for one objective or several."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence

from aesweep.config.goal import Goal
from aesweep.config.sweep_spec import SweepSpec
from aesweep.store.records import Trial

MOST_RUNGS = 3
PEERS = 300
"""A trial is ranked among at most this many of the latest to reach its rung."""


class Halving:
    def __init__(self, spec: SweepSpec, goal: Goal, trials: Iterable[Trial], enabled: bool) -> None:
        self.spec, self.goal, self.enabled = spec, goal, enabled
        self.arrivals: dict[int, deque[Trial]] = defaultdict(lambda: deque(maxlen=PEERS))
        for trial in trials:
            for epoch in trial.rungs:
                self.arrivals[epoch].append(trial)

    def rungs(self, max_epochs: int) -> list[int]:
        """The epochs after which a trial may be pruned: `max_epochs` divided by `reduction`, repeatedly."""
        least = self.spec.min_epochs or max(1.0, max_epochs / self.spec.reduction**MOST_RUNGS)
        shares = (max_epochs / self.spec.reduction**power for power in range(1, 18))
        return sorted({round(share) for share in shares if share >= least}) if self.enabled else []

    def arrive(self, trial: Trial, epoch: int) -> None:
        trial.rungs[epoch] = trial.scores
        self.arrivals[epoch].append(trial)

    def losers(self, epoch: int, waiting: Sequence[Trial]) -> list[Trial]:
        """Those of `waiting` outside the best 1/`reduction` at this rung. Nothing on the front is a loser."""
        peers = list({trial.number: trial for trial in (*self.arrivals[epoch], *waiting)}.values())
        scores = [trial.rungs[epoch] for trial in peers]
        layers = self.goal.layers(scores)
        order = sorted(range(len(peers)), key=lambda n: (layers[n], self.goal.costs(scores[n])))
        quota = max(math.ceil(len(peers) / self.spec.reduction), layers.count(0))
        kept = {peers[n].number for n in order[:quota]}
        return [trial for trial in waiting if trial.number not in kept]
