"""What decides that a trial stops early: our successive halving, or a pruner of Optuna's."""

import math
from collections.abc import Sequence
from typing import Protocol

import optuna
from optuna.trial import TrialState

from aesweep.analysis.cube import Cube
from aesweep.analysis.forecast import Forecast
from aesweep.config.plan import Plan
from aesweep.errors import ConfigError
from aesweep.parts import Part, build
from aesweep.search.halving import Halving
from aesweep.store.records import Trial
from aesweep.tracking.optuna_study import directions

MOST_RUNGS = 20
"""Each costs a checkpoint."""


class Pruner(Protocol):
    def rungs(self, max_epochs: int) -> list[int]:
        """The epochs after which a trial may be pruned."""

    def arrive(self, trial: Trial, epoch: int) -> None:
        """The trial has its scores at this rung."""

    def losers(self, epoch: int, waiting: Sequence[Trial]) -> list[Trial]:
        """Those of `waiting` that end at this rung."""


def make_pruner(plan: Plan, trials: Sequence[Trial]) -> Pruner:
    """`trials` is the sweep's own list, which grows."""
    if isinstance(plan.sweep.pruner, dict):
        return OptunaPruner(plan, plan.sweep.pruner, trials)
    return Halving(
        plan.sweep, Forecast(Cube(plan.space), plan.goal), [t for t in trials if not t.apart], plan.prunes
    )


class OptunaPruner:
    """It is shown a study in memory, with the trials under their own numbers. A step is an epoch."""

    def __init__(self, plan: Plan, part: Part, trials: Sequence[Trial]) -> None:
        if not isinstance(pruner := build(part), optuna.pruners.BasePruner):
            raise ConfigError("sweep.pruner._target_ must name an Optuna pruner.")
        self.first, self.key, self.trials = plan.sweep.min_epochs or 1, plan.goal.objectives[0], trials
        self.study = optuna.create_study(
            study_name=plan.name,
            pruner=pruner,
            sampler=optuna.samplers.RandomSampler(0),
            directions=directions(plan.goal),
        )
        self.asked, self.open, self.condemned = 0, dict[int, optuna.Trial](), set[int]()
        for trial in trials:
            self._follow(trial.number + 1)
            for epoch in () if trial.apart else sorted(trial.rungs):
                self._judge(trial, epoch)

    def rungs(self, max_epochs: int) -> list[int]:
        return list(range(self.first, max_epochs, math.ceil(max_epochs / MOST_RUNGS)))

    def arrive(self, trial: Trial, epoch: int) -> None:
        self._follow(len(self.trials))
        self._judge(trial, epoch)

    def losers(self, epoch: int, waiting: Sequence[Trial]) -> list[Trial]:
        return [trial for trial in waiting if trial.number in self.condemned]

    def _follow(self, count: int) -> None:
        """Tell the study of the trials that have ended, and open those up to `count`."""
        for trial in [self.trials[number] for number in self.open if self.trials[number].state != "RUNNING"]:
            state = "FAIL" if trial.apart else trial.state
            value = trial.scores[self.key] if state == "COMPLETE" else None
            self.study.tell(self.open.pop(trial.number), value, TrialState[state])
        self.open |= {number: self.study.ask() for number in range(self.asked, count)}
        self.asked = count

    def _judge(self, trial: Trial, epoch: int) -> None:
        if own := self.open.get(trial.number):
            own.report(trial.rungs[epoch][self.key], epoch)
            (self.condemned.add if own.should_prune() else self.condemned.discard)(trial.number)
