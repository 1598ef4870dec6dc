"""Proposing a cohort at a time from Gaussian processes, one for each objective and constraint.

Each pick has the largest noisy expected improvement, over joint draws of the posterior, given the trials
that have ended, those under way and the picks before it (Letham et al., 2019). Each draw weighs the
objectives its own way, which makes the mean improvement that of the hypervolume (Golovin and Zhang, 2020).
"""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from scipy.optimize import minimize
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from threadpoolctl import threadpool_limits

from aesweep.analysis.cube import Cube
from aesweep.config.goal import Goal
from aesweep.config.space import Point
from aesweep.data.dataset import Array
from aesweep.metrics import Scores

DRAWS, CANDIDATES, SCREENED = 256, 384, 2048
STEPS = (0.03, 0.1, 0.3)
"""How far candidates lie from a leader, as shares of each range."""
KIN = 2.0
"""An improvement counts this many times if the point can join a cohort that is forming."""
FIRST_EVERY, FIRST_WORTH = 4, 0.2
"""One draw in so many is for the first objective alone, whose best the winner is measured against."""
MARGIN = 0.1
_PRIOR_SPREAD = 1.0
_SIGNAL, _LENGTH, _NOISE = 1.5, 0.5, 0.005


def regression(inputs: Array, values: Array) -> GaussianProcessRegressor:
    """Of values near unit size. Log-normal priors keep a few points from deciding the kernel."""
    lengths = np.full(inputs.shape[1], _LENGTH * inputs.shape[1] ** 0.5)
    kernel = _SIGNAL * kernels.Matern(lengths, (1e-2, 1e2), nu=2.5) + kernels.WhiteKernel(_NOISE, (1e-4, 1))

    def most_probable(cost: Callable[[Array], tuple[float, Array]], prior: Array, bounds: Array) -> object:
        def penalised(theta: Array) -> tuple[float, Array]:
            (value, slope), gap = cost(theta), (theta - prior) / _PRIOR_SPREAD
            return value + gap @ gap / 2, slope + gap / _PRIOR_SPREAD

        found = minimize(penalised, prior, jac=True, bounds=bounds, options={"maxiter": 25, "ftol": 1e-4})
        return found.x, found.fun

    with warnings.catch_warnings(action="ignore"):  # That a length has reached its bound.
        return GaussianProcessRegressor(kernel, optimizer=most_probable).fit(inputs, values)


class Evening:
    """Costs in the same order, near unit size, and with the worst pulled in so that they set no scale."""

    def __init__(self, costs: Array) -> None:
        self.log = bool(costs.min() > 0)
        costs = np.log(costs) if self.log else costs
        self.middle = np.median(costs)
        self.width = (self.middle - costs.min()) or costs.std() or 1.0
        above = (costs - self.middle) / self.width
        evened = np.where(above > 0, np.log1p(np.abs(above)), above)
        self.spread = evened.std() or 1.0
        self.values: Array = evened / self.spread

    def undone(self, values: Array) -> Array:
        evened = values.clip(max=self.values.max() + 1) * self.spread
        costs: Array = self.middle + self.width * np.where(evened > 0, np.expm1(evened), evened)
        return np.exp(costs.clip(max=700)) if self.log else costs


class Surrogate:
    def __init__(
        self, cube: Cube, goal: Goal, seen: Sequence[tuple[Point, Scores | None]], seed: int
    ) -> None:
        """`seen` has None for the scores of a failed trial, which counts as the worst."""
        self.cube, self.random, self.objectives = cube, np.random.default_rng(seed), len(goal.objectives)
        usable = np.array([bool(scores) and not goal.infeasibility(scores or {})[0] for _, scores in seen])
        scores = [each for (_, each), used in zip(seen, usable, strict=True) if used and each]
        costs = np.array([goal.costs(each) for each in scores])
        self.evenings = list(map(Evening, costs.T))
        columns = [evening.values for evening in self.evenings]
        for constraint in goal.constraints:
            excess = np.array([constraint.excess(each) for each in scores])
            columns.append(np.arcsinh(excess / (np.median(np.abs(excess)) or 1)))
        values = np.tile([column.max() + 0.5 for column in columns], (len(seen), 1))
        values[usable] = np.transpose(columns)
        self.inputs, self.points = cube.features([point for point, _ in seen]), [point for point, _ in seen]
        # Far from all trials, a point is expected to be poor, or the corners would draw every pick.
        self.centres = np.quantile(values, 0.7, axis=0)
        with threadpool_limits(1):  # The workers have the cores.
            self.models = [regression(self.inputs, column) for column in (values - self.centres).T]
        front = costs[np.array(goal.layers(scores)) == 0]
        self.reference = np.maximum(front.max(0), np.quantile(costs, 0.9, axis=0))
        self.spans = np.where((spans := self.reference - costs.min(0)) > 0, spans, 1)
        self.values = values

    def _utilities(self, values: Array, weights: Array) -> Array:
        """values [outputs, draws, points] and weights [objectives, draws, 1] -> [draws, points]."""
        worth = FIRST_WORTH * (self.centres[0] - values[0]) + np.zeros_like(weights[0])
        if self.objectives > 1:
            pairs = zip(self.evenings, values, self.reference, self.spans, strict=False)
            gains = np.array(
                [MARGIN + (far - evening.undone(own)) / span for evening, own, far, span in pairs]
            )
            reach = (gains / weights).min(0).clip(min=-1)
            volume = np.sign(reach) * np.abs(reach) ** self.objectives
            worth = np.where(np.arange(len(worth))[:, None] % FIRST_EVERY, volume, worth)
        broken = values[self.objectives :].clip(min=0).sum(0)
        return np.asarray(np.where(broken > 0, worth.clip(max=0) - FIRST_WORTH * (1 + broken), worth))

    def _weights(self, count: int) -> Array:
        weights = np.abs(self.random.standard_normal((self.objectives, count, 1)))
        return np.asarray(weights / np.linalg.norm(weights, axis=0))

    def _candidates(self) -> list[Point]:
        """Near the leaders and anywhere; of these, the ones that would do best with some luck."""
        random, weights = self.random, self._weights(32)
        ranks = np.argsort(-self._utilities(self.values.T[:, None], weights), axis=1)
        leaders = self.cube.places(self.points)[random.choice(ranks[:, :3].ravel(), SCREENED)]
        moves = random.standard_normal(leaders.shape) * random.choice(STEPS, (SCREENED, 1))
        afresh = random.random(leaders.shape) < random.choice([0, 0.15, 0.4, 1], (SCREENED, 1))
        points = self.cube.points(np.where(afresh, random.random(leaders.shape), leaders + moves))
        features = self.cube.features(points)
        distinct = np.unique(features, axis=0, return_index=True)[1]
        bounds = [np.subtract(*model.predict(features[distinct], return_std=True)) for model in self.models]
        hoped = self._utilities((np.array(bounds) + self.centres[:, None])[:, None], weights)
        places = hoped.argsort(1)[:, ::-1].argsort(1).min(0)
        kept = {*distinct[places.argsort()[: CANDIDATES * 3 // 4]], *random.choice(distinct, CANDIDATES // 4)}
        return [points[n] for n in sorted(kept)]

    def _draws(self, inputs: Array) -> Array:
        """[outputs, draws, points], without the noise."""
        draws = []
        for model, centre in zip(self.models, self.centres, strict=True):
            mean, covariance = model.predict(inputs, return_cov=True)
            covariance -= np.eye(len(inputs)) * (model.kernel_.k2.noise_level - 1e-6)
            noise = self.random.standard_normal((DRAWS, len(inputs)))
            draws.append(centre + mean + noise @ np.linalg.cholesky(covariance).T)
        return np.array(draws)

    def picks(self, pending: Sequence[Point], kin: Callable[[Point], object]) -> Iterator[Point]:
        """Points with equal `kin` can share a cohort. It ends when the candidates are used up."""
        with threadpool_limits(1):
            candidates = self._candidates()
            inputs = np.vstack([self.inputs, self.cube.features([*pending, *candidates])])
            utilities = self._utilities(self._draws(inputs), self._weights(DRAWS))
        best, utilities = utilities[:, : -len(candidates)].max(1), utilities[:, -len(candidates) :]
        families: Mapping[object, int] = {kin(point): n for n, point in enumerate(candidates)}
        family, last = np.array([families[kin(point)] for point in candidates]), -1
        for _ in candidates:
            # Where no draw improves, the second term prefers the point that comes closest in any.
            gaps = utilities - best[:, None]
            worth = gaps.clip(min=0).mean(0) * np.where(family == last, KIN, 1) + 1e-9 * gaps.max(0)
            pick = int(worth.argmax())
            best, last, utilities[:, pick] = np.maximum(best, utilities[:, pick]), int(family[pick]), -np.inf
            yield candidates[pick]
