"""Where trials' curves are heading.

Early scores mislead: a high rate or a strong penalty starts badly and gains most as the rate decays. So each
step from a rung to the next is taken to repeat part of the last one, and is corrected by a ridge regression
on the trials that have taken it.
"""

import math
from collections.abc import Sequence

import numpy as np

from aesweep.analysis.cube import Cube
from aesweep.config.goal import Goal
from aesweep.data.dataset import Array
from aesweep.metrics import CODE_SIZE, Scores
from aesweep.store.records import Trial

PERSISTENCE, RIDGE = 0.7, 0.5
END = math.inf


class Forecast:
    def __init__(self, cube: Cube, goal: Goal) -> None:
        self.cube, self.goal = cube, goal
        self.keys = [key for key in goal.keys if key != CODE_SIZE]

    def __call__(self, trials: Sequence[Trial], rung: float = END) -> dict[int, Scores]:
        """The final scores to expect, by trial, from what each had shown by this rung."""
        curves = {
            t.number: _curve(t) for t in trials if t.state == "COMPLETE" or (t.rungs and t.state != "FAIL")
        }
        if not curves or not self.keys:
            return {number: curve[max(curve)] for number, curve in curves.items()}
        levels = sorted({level for curve in curves.values() for level in curve})
        seen = np.array(
            [
                [[curve.get(level, {}).get(k, np.nan) for k in self.keys] for curve in curves.values()]
                for level in levels
            ]
        ).reshape(len(levels), len(curves), len(self.keys))
        relative = ~(seen <= 0).any((0, 1)) & [not self.goal.describe(key).maximize for key in self.keys]
        seen[..., relative] = np.log(seen[..., relative])
        features = self.cube.features([trial.point for trial in trials if trial.number in curves])
        now, last_step = seen[0], np.zeros_like(seen[0])
        # One more step stands for the rest of training, while no trial has ended.
        for level, found in zip([*levels[1:], END], [*seen[1:], np.full_like(now, np.nan)], strict=True):
            expected = now + _step(features, now, last_step, found)
            then = np.where(np.isnan(found) | ((level > rung) & ~np.isnan(expected)), expected, found)
            now, last_step = then, np.nan_to_num(then - now)
            if level == END or levels == [END]:
                break
        final = np.where(relative, np.exp(now, where=relative, out=now.copy()), now)
        return {
            number: curve[max(curve)]
            | {k: v for k, v in zip(self.keys, row.tolist(), strict=True) if math.isfinite(v)}
            for (number, curve), row in zip(curves.items(), final, strict=True)
        }


def _curve(trial: Trial) -> dict[float, Scores]:
    return dict([*trial.rungs.items(), *[(END, trial.scores)] * (trial.state == "COMPLETE")])


def _step(features: Array, now: Array, last_step: Array, found: Array) -> Array:
    """[trials, keys], the change to expect. `found` is NaN for the trials that have yet to get there."""
    step = PERSISTENCE * last_step
    known = ~np.isnan(found - now).any(1)
    if not known.any():
        return step
    low, high = np.nanmin(now, 0), np.nanmax(now, 0)
    inputs = np.hstack([features, np.nan_to_num((now - low) / np.where(high > low, high - low, 1))])
    inputs, surprises = inputs - inputs[known].mean(0), (found - now - step)[known]
    taught, usual = inputs[known], surprises.mean(0)
    slopes = np.linalg.solve(
        taught.T @ taught + RIDGE * np.eye(inputs.shape[1]), taught.T @ (surprises - usual)
    )
    return np.asarray(step + usual + inputs @ slopes)
