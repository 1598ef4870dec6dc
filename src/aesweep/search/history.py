"""What a sampler may learn from, when some trials are ranked apart."""

import statistics
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

from aesweep.analysis.cube import Cube
from aesweep.analysis.forecast import Forecast
from aesweep.config.plan import Plan
from aesweep.config.space import Point
from aesweep.metrics import Scores, is_metric
from aesweep.store.records import Trial


def _still_in_the_space(plan: Plan, trials: Sequence[Trial]) -> list[Trial]:
    keys = set(plan.goal.keys)
    return [
        trial
        for trial in trials
        if trial.apart
        and trial.point in plan.space
        and trial.scores
        and all(each.keys() >= keys for each in (trial.scores, *trial.rungs.values()))
    ]


def former_leaders(plan: Plan, trials: Sequence[Trial]) -> list[Point]:
    """The best points under earlier settings, which are the first to try under these."""
    complete = [trial for trial in _still_in_the_space(plan, trials) if trial.state == "COMPLETE"]
    return [complete[n].point for n in plan.goal.leaders([t.scores for t in complete], plan.sweep.finalists)]


def expected_scores(plan: Plan, trials: Sequence[Trial]) -> dict[int, Scores]:
    """By trial. Those that are apart are scaled by what became of the points that have been tried again."""
    forecast, reason = Forecast(Cube(plan.space), plan.goal), attrgetter("apart")
    ranked = [trial for trial in trials if not trial.apart]
    known = forecast(ranked)
    again = {
        str(sorted(trial.point.items())): known[trial.number] for trial in ranked if trial.number in known
    }
    for _, group in groupby(sorted(_still_in_the_space(plan, trials), key=reason), reason):
        earlier = forecast(list(group))
        pairs = [
            (own, again[name])
            for n, own in earlier.items()
            if (name := str(sorted(trials[n].point.items()))) in again
        ]
        factors = {
            key: statistics.median(
                [now[key] / then[key] for then, now in pairs if then[key] * now[key] > 0] or [1]
            )
            for key in filter(is_metric, plan.goal.keys)
        }
        known |= {
            n: {key: value * factors.get(key, 1) for key, value in own.items()} for n, own in earlier.items()
        }
    return known
