"""The ratings that a prediction may draw on, as biases and the residuals that the network reads."""

from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np

from aesweep.data.dataset import Array, Arrays
from aesweep.data.ratings.sparse import SparseRows

ROUNDS = 30


@dataclass(frozen=True)
class Ratings:
    """Rows are the samples (items, or with `by=user` users) and columns the other side, each by number."""

    rows: Array
    columns: Array
    values: Array

    def __getitem__(self, chosen: Array) -> Ratings:
        return Ratings(self.rows[chosen], self.columns[chosen], self.values[chosen])


@dataclass(frozen=True)
class Biases:
    mean: float
    rows: Array
    columns: Array
    """Both end with a zero, which the number -1 of an unknown id selects."""

    @classmethod
    def fit(cls, ratings: Ratings, shape: tuple[int, int]) -> Biases:
        """Alternating least squares, with each side shrunk as far as the data shows it should be.

        The biases are taken as random effects, whose variance is estimated in the same rounds (EM).
        """
        sides, mean = (ratings.rows, ratings.columns), float(ratings.values.mean())
        counts = [np.bincount(side, minlength=size + 1) for side, size in zip(sides, shape, strict=True)]
        biases = [np.zeros(size + 1) for size in shape]
        left = ratings.values - mean
        noise = float(left.var()) + 1e-12
        spreads = [noise / 5, noise / 5]
        for _ in range(ROUNDS):
            uncertainty = 0.0
            for n, (side, count) in enumerate(zip(sides, counts, strict=True)):
                weight = count + noise / spreads[n]
                fitted = (np.bincount(side, left, len(count)) + count * biases[n]) / weight
                left -= (fitted - biases[n])[side]
                biases[n], doubt = fitted, noise / weight
                spreads[n] = float((fitted**2 + doubt)[count > 0].mean())
                uncertainty += float(count @ doubt)
            mean, left = mean + left.mean(), left - left.mean()
            noise = (float(left @ left) + uncertainty) / len(left) + 1e-12
        return cls(mean, *biases)

    def predict(self, rows: Array, columns: Array) -> Array:
        predicted: Array = self.mean + self.rows[rows] + self.columns[columns]
        return predicted

    def residuals(self, ratings: Ratings) -> Array:
        residuals: Array = ratings.values - self.predict(ratings.rows, ratings.columns)
        return residuals


@dataclass(frozen=True)
class Known:
    ratings: Ratings
    biases: Biases
    features: Array
    """Each column's feature, or -1 if it has none. It ends with a -1 for unknown ids."""

    @cached_property
    def inputs(self) -> SparseRows:
        """The residuals by row and feature, with an empty row last."""
        return self.as_rows(self.ratings, np.arange(len(self.biases.rows)))

    def as_rows(self, ratings: Ratings, rows: Array) -> SparseRows:
        """The residuals of `ratings` in these rows, which are sorted, and in the columns with a feature."""
        ratings = ratings[(self.features[ratings.columns] >= 0) & np.isin(ratings.rows, rows)]
        shape = len(rows), int(self.features.max()) + 1
        places = np.searchsorted(rows, ratings.rows)
        return SparseRows.of(places, self.features[ratings.columns], self.biases.residuals(ratings), shape)

    def modelled(self, rows: Array, columns: Array) -> Array:
        """Which pairs the network adds to: those with a feature, in a row that has something to read."""
        usable: Array = (self.features[columns] >= 0) & (np.diff(self.inputs.starts)[rows] > 0)
        return usable

    def arrays(self, also_seen: Ratings) -> Arrays:
        """`also_seen` are pairs never to be recommended."""
        biases = {f"bias_{name}": np.asarray(value) for name, value in asdict(self.biases).items()}
        seen = np.stack([also_seen.rows, also_seen.columns])
        return asdict(self.ratings) | biases | {"features": self.features, "seen": seen}

    @classmethod
    def of(cls, arrays: Arrays) -> tuple[Known, Array]:
        """What `arrays` was given, with every seen pair as [2, N] rows and columns."""
        ratings = Ratings(arrays["rows"], arrays["columns"], arrays["values"])
        biases = Biases(arrays["bias_mean"].item(), arrays["bias_rows"], arrays["bias_columns"])
        return cls(ratings, biases, arrays["features"]), np.hstack(
            [[ratings.rows, ratings.columns], arrays["seen"]]
        )
