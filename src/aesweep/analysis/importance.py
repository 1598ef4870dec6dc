"""How much of an objective's variation each searched key accounts for.

An additive model is fitted with and without the key. Unlike counting which values the good trials have, this
does not credit a key that an adaptive sampler happened to move together with one that matters.
"""

from dataclasses import dataclass

import numpy as np

from aesweep.analysis.scales import Scale
from aesweep.charts import is_wide
from aesweep.config.space import Point
from aesweep.data.dataset import Array
from aesweep.metrics import Scores
from aesweep.store.results import Results

SPARE_TRIALS = 4
"""Beyond the model's terms, below which a fit says nothing."""
REACHED = 0.75


@dataclass(frozen=True)
class Importance:
    trials: int
    epoch: int | None
    """The rung at which the trials were compared; None for their ends."""
    shares: dict[str, dict[str, float]]
    """By objective and key."""
    explained: dict[str, float]
    """The whole model's adjusted R², by objective."""


def _comparable(results: Results) -> tuple[int | None, list[tuple[Point, Scores]]]:
    """The latest moment that most trials reached: survivors alone would hide what got the others pruned."""
    judged = [trial for trial in results.trials if trial.state in ("COMPLETE", "PRUNED")]
    if len(results.complete) < REACHED * len(judged):
        for epoch in sorted({epoch for trial in judged for epoch in trial.rungs}, reverse=True):
            reached = [(trial.point, trial.rungs[epoch]) for trial in judged if epoch in trial.rungs]
            if len(reached) >= REACHED * len(judged):
                return epoch, reached
    return None, [(trial.point, trial.scores) for trial in results.complete]


def _terms(key: str, scale: Scale, points: list[Point]) -> Array:
    """[trials, terms]: an indicator a choice, or a range's polynomial; zero where the key does not apply."""
    applies = np.array([[key in point] for point in points])
    shares = np.array([scale.share(point[key]) if key in point else -1 for point in points])
    if scale.values:
        return np.asarray(np.equal.outer(shares, np.unique(shares)), float)
    return np.where(
        applies, np.polynomial.legendre.legvander(2 * shares - 1, 2 if len(points) < 40 else 4), 0
    )


def _unexplained(terms: list[Array], values: Array) -> float:
    """One less the adjusted R²; NaN with too few trials."""
    design = np.hstack([np.ones((len(values), 1)), *terms])
    weights, _, rank, _ = np.linalg.lstsq(design, values)
    if len(values) < rank + SPARE_TRIALS:
        return np.nan
    return float(np.square(design @ weights - values).sum() / (len(values) - rank) / values.var(ddof=1))


def importance(results: Results) -> Importance | None:
    epoch, trials = _comparable(results)
    scales = {key: Scale.of(dimension) for key, dimension in results.sweep.dimensions.items()}
    shares, explained = {}, {}
    for objective in results.goal.objectives:
        points = [point for point, scores in trials if objective in scores]
        measured = [scores[objective] for _, scores in trials if objective in scores]
        if objective in scales or len(set(measured)) < 2:
            continue
        values = np.log(measured) if is_wide(measured) else np.array(measured)
        terms = {key: _terms(key, scale, points) for key, scale in scales.items()}
        if np.isnan(whole := _unexplained(list(terms.values()), values)):
            continue
        without = {key: _unexplained([t for k, t in terms.items() if k != key], values) for key in terms}
        shares[objective] = {key: float(np.clip(rest - whole, 0, 1)) for key, rest in without.items()}
        explained[objective] = max(0.0, 1 - whole)
    return Importance(len(trials), epoch, shares, explained) if shares else None
