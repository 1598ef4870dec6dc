"""Filling missing values by regression on the others, so that a network never mistakes a gap for a value."""

import warnings
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]

FITTED_VALUES, LEAST_ROWS, MOST_ROWS = 1 << 20, 512, 10_000
STORED_VALUES, LEAST_RANK = 1 << 17, 8
"""The Gaussians keep only as many principal axes as fit in this many values."""
IMAGE_AXES = 24
"""Images seldom have gaps, and would otherwise carry more for them than their networks weigh."""
ROUNDS, STEPS = 4, 20
CLUSTERS, GAIN = (8, 32), 0.8
"""More Gaussians are taken if they cut the squared error on hidden values to this share."""


@dataclass(frozen=True)
class Imputer:
    """The conditional mean under a mixture of K Gaussians, often one: a regression, or several local ones.

    In units of `spread`, a Gaussian's precision is (I - WW') / noise. The fields are NumPy's arrays or, for
    `solve` alone, PyTorch's tensors.
    """

    spread: Any
    """[F]"""
    means: Any
    """[K, 1, F]"""
    loadings: Any
    """W, [K, F, rank]."""
    noises: Any
    offsets: Any
    """Both [K, 1, 1]. An offset is the negative log density at a Gaussian's mean."""

    @classmethod
    def fit(cls, rows: Array, most_axes: int) -> Imputer:
        """rows [N, F]. Their own gaps are filled by each round's fit for the next."""
        missing, features = np.isnan(rows), rows.shape[1]
        filled = np.where(missing, np.nansum(rows, 0, float) / np.maximum(1, (~missing).sum(0)), rows)
        for _ in range(ROUNDS * missing.any()):
            filled = cls._of(filled, 1, most_axes).fill(rows.astype(float))
        counts = [
            n
            for n in CLUSTERS
            if n * features**2 <= STORED_VALUES and n * 2 * features < len(rows) and features <= most_axes
        ]
        known, asked = np.delete(filled, slice(None, None, 5), 0), filled[::5][:LEAST_ROWS]
        hidden = np.where(np.arange(len(asked))[:, None] % features == np.arange(features), np.nan, asked)
        best, least = 1, np.inf
        for count in (1, *counts) if counts else ():
            trial = cls._of(known, count, most_axes)
            if (error := np.square((trial.fill(hidden) - asked) / trial.spread).sum()) < GAIN * least:
                best, least = count, error
        return cls._of(filled, best, most_axes)

    @classmethod
    def _of(cls, rows: Array, count: int, most_axes: int) -> Imputer:
        """A Gaussian for each cluster, beside one for all rows, which serves where no cluster is near."""
        spread = rows.std(0)
        spread[spread < 1e-6 * spread.max(initial=1e-30)] = spread.max() or 1
        groups = [standard := rows / spread]
        if count > 1:
            from scipy.cluster.vq import kmeans2

            with warnings.catch_warnings(action="ignore"):  # Of clusters that end empty.
                clusters = kmeans2(standard, count, minit="++", rng=0, check_finite=False)[1]
            groups += [own for n in range(count) if len(own := standard[clusters == n]) > rows.shape[1]]
        return cls(spread, *map(np.stack, zip(*(_gaussian(each, most_axes) for each in groups), strict=True)))

    def fill(self, rows: Array) -> Array:
        """The rows with a number for each NaN; `rows` itself if there is none."""
        missing = np.isnan(rows)
        if not len(which := np.flatnonzero(missing.any(1))):
            return rows
        filled = rows.copy()
        for own in np.array_split(which, min(len(which), 1 + len(which) * self.means.size // STORED_VALUES)):
            steps = min(STEPS, int(missing[own].sum(1).max()))
            filled[own] = self.solve(np.nan_to_num(rows[own]), missing[own] * 1.0, steps, np)
        return filled

    def solve(self, known: Any, gaps: Any, steps: int, library: ModuleType) -> Any:
        """known [N, F], zero where `gaps` is 1. Conjugate gradients are exact after one step for each gap."""

        def precision(values: object) -> Any:
            return values - values @ self.loadings @ self.loadings.mT

        def dot(left: Any, right: Any) -> Any:
            return (left * right).sum(-1)[..., None]

        centred = (known / self.spread - self.means) * (1 - gaps)
        direction = residual = -precision(centred) * gaps
        size = dot(residual, residual)
        for _ in range(steps):
            pushed = precision(direction) * gaps
            length = size / dot(direction, pushed).clip(1e-30)
            centred, residual = centred + length * direction, residual - length * pushed
            before, size = size, dot(residual, residual)
            direction = residual + size / before.clip(1e-30) * direction
        energies = dot(centred, precision(centred)) / (2 * self.noises) + self.offsets
        weights = library.exp(library.amin(energies, 0) - energies)
        return known + gaps * self.spread * (weights * (centred + self.means)).sum(0) / weights.sum(0)


def _gaussian(rows: Array, most_axes: int) -> tuple[Array, Array, Array, Array]:
    (count, features), centred = rows.shape, rows - rows.mean(0)
    rank = min(count, features, most_axes, max(LEAST_RANK, STORED_VALUES // features))
    wide = features > count  # The smaller of the two Gram matrices has the same spectrum.
    variances, vectors = np.linalg.eigh((centred @ centred.T if wide else centred.T @ centred) / count)
    kept, axes = variances[-rank:].clip(1e-12), vectors[:, -rank:]
    axes = centred.T @ axes / np.sqrt(count * kept) if wide else axes
    rest = (variances.sum() - kept.sum()) / (features - rank) if rank < features else kept[0]
    # Few rows show relations that are not there.
    ridge = 1e-4 + min(1, features / count) ** 2 * variances.sum() / features
    noise = max(rest, 0) + ridge
    offset = (np.log(kept + ridge).sum() + (features - rank) * np.log(noise)) / 2 - np.log(count)
    loadings = axes * np.sqrt((1 - noise / (kept + ridge)).clip(0))
    return rows.mean(0)[None], loadings, np.full((1, 1), noise), np.full((1, 1), offset)
