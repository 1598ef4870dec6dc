"""How much of an objective's variation each searched key accounts for, and which way is better.

An additive model is fitted to the scores that the trials reached, or were heading for when they were pruned.
Unlike counting which values the good trials have, this does not credit a key that an adaptive sampler
happened to move together with one that matters.
"""

from dataclasses import dataclass

import numpy as np

from aesweep.analysis.cube import Cube
from aesweep.analysis.forecast import Forecast
from aesweep.analysis.scales import Scale
from aesweep.config.space import Point, Space
from aesweep.data.dataset import Array
from aesweep.metrics import Scores
from aesweep.store.records import short
from aesweep.store.results import Results

SPARE_TRIALS = 4
"""Beyond the model's terms, below which a fit says nothing."""
MOST_TRIALS, RIDGE = 2000, 1e-3
NOTICEABLE, END = 0.02, 0.15
COLLAPSED = 0.8
"""A model with over this share of the mean input's error has learnt next to nothing."""


@dataclass(frozen=True)
class Importance:
    trials: int
    forecast: int
    collapsed: int
    """How many of the trials count at their forecasts, and how many more were left out."""
    shares: dict[str, dict[str, float]]
    directions: dict[str, dict[str, str]]
    """Both by objective and key."""
    explained: dict[str, float]
    """The whole model's adjusted R², by objective."""


def _is_collapsed(scores: Scores, results: Results) -> bool:
    mean = results.sweep.baselines.get("val/mse", [])
    return scores.get("val/active_units", 1) < 1 or (
        len(mean) > 1 and scores.get("val/mse", 0) > COLLAPSED * mean[0]
    )


def _terms(key: str, scale: Scale, points: list[Point]) -> Array:
    """[trials, terms], centred: an indicator a choice, or a range's polynomial where the key applies."""
    applies = np.array([[key in point] for point in points])
    shares = np.array([scale.share(point[key]) if key in point else -1 for point in points])
    if scale.values:
        terms = np.equal.outer(shares, np.unique(shares)) * applies * 1.0
    else:
        terms = (
            np.polynomial.legendre.legvander(2 * shares - 1, 2 if len(points) < 40 else 3)[:, 1:] * applies
        )
    return np.asarray(terms - np.where(applies, terms[applies[:, 0]].mean(0) if applies.any() else 0, 0))


def _direction(key: str, scale: Scale, points: list[Point], costs: Array) -> str:
    values = [(cost, point[key]) for cost, point in zip(costs, points, strict=True) if key in point]
    best, shares = min(values, key=lambda pair: pair[0])[1], [scale.share(value) for _, value in values]
    if isinstance(best, int | float) and not isinstance(best, bool):
        place = (scale.share(best) - min(shares)) / (np.ptp(shares) or 1)
        return (
            "lower is better"
            if place < END
            else "higher is better"
            if place > 1 - END
            else f"best near {short(best)}"
        )
    return f"best: {short(best)}"


def importance(results: Results) -> Importance | None:
    judged = [trial for trial in results.ranked if trial.state in ("COMPLETE", "PRUNED")][-MOST_TRIALS:]
    expected = Forecast(Cube(Space(results.sweep.dimensions)), results.goal)(judged)
    sound = [
        trial for trial in judged if trial.number in expected and not _is_collapsed(trial.scores, results)
    ]
    scales = {key: Scale.of(dimension) for key, dimension in results.sweep.dimensions.items()}
    shares, directions, explained = {}, {}, {}
    for objective in (key for key in results.goal.objectives if key not in scales):
        points = [trial.point for trial in sound if objective in expected[trial.number]]
        values = np.array([expected[t.number][objective] for t in sound if objective in expected[t.number]])
        if len(set(values)) < 2 or not scales:
            continue
        metric = results.goal.describe(objective)
        costs = np.log(values) if values.min() > 0 and not metric.maximize else values * metric.cost(1)
        costs, terms = (
            costs - costs.mean(),
            {key: _terms(key, scale, points) for key, scale in scales.items()},
        )
        design = np.hstack(list(terms.values()))
        if (spare := len(costs) - 1 - np.linalg.matrix_rank(design)) < SPARE_TRIALS:
            continue
        weights = np.linalg.solve(design.T @ design + RIDGE * np.eye(design.shape[1]), design.T @ costs)
        explained[objective] = max(
            0.0, 1 - np.square(design @ weights - costs).sum() / spare / costs.var(ddof=1)
        )
        own = np.split(weights, np.cumsum([each.shape[1] for each in terms.values()])[:-1])
        effects = {key: terms[key] @ each for key, each in zip(terms, own, strict=True)}
        total = sum(effect.var() for effect in effects.values()) or 1
        shares[objective] = {
            key: explained[objective] * effect.var() / total for key, effect in effects.items()
        }
        directions[objective] = {
            key: _direction(key, scales[key], points, effects[key])
            if share >= NOTICEABLE
            else "hardly matters"
            for key, share in shares[objective].items()
        }
    pruned = sum(trial.state == "PRUNED" for trial in sound)
    return (
        Importance(len(sound), pruned, len(expected) - len(sound), shares, directions, explained)
        if shares
        else None
    )
