"""The jobs that measure a baseline, and that turn trained models into arrays which a report can show."""

from dataclasses import dataclass
from pkgutil import resolve_name

from aesweep.data.dataset import Arrays, Dataset
from aesweep.jobs import Job, JobContext
from aesweep.spec import ModelSpec

type Curves = dict[str, list[float]]
"""A baseline's errors by metric, for each code size from 0."""
type Inspection = Arrays
"""Only what applies to the model and the data is there. Pictures are bytes [rows, columns, H, W, 1 or 3].

samples        pictures: rows of inputs, their reconstructions, corrupted inputs, their reconstructions
column_errors  [F], a table's mean squared error by column
codes          [N, 2], of validation rows, with their `labels` [N] if the data has any
explained      [1], the share of the variance that `codes` keep, if they were projected
rates          [units], the share of those rows for which each unit is not zero, if any ever is
interpolations pictures: a row for each pair of samples, decoded along the line between their codes
prior, grid    pictures decoded from a variational model's prior: draws, and its two busiest units' quantiles
features       pictures: the first layer's weights of a dense model with a penalty or with sparse codes
"""


@dataclass(frozen=True)
class Inspect(Job[list[Inspection]]):
    models: list[tuple[ModelSpec, Arrays]]
    """Specs with their weights."""
    noise_factor: float

    runner = "aesweep.evaluation.inspection.inspect"


@dataclass(frozen=True)
class Baselines(Job[Curves]):
    components: int
    noise_factor: float
    function: str = "aesweep.evaluation.baselines.pca_errors"

    def run(self, context: JobContext) -> Curves:
        curves: Curves = resolve_name(self.function)(
            Dataset(self.data), self.components, self.noise_factor, context
        )
        return curves
