"""A close look at trained models, as arrays that a report can show without PyTorch."""

from dataclasses import dataclass

from aesweep.data.dataset import Array
from aesweep.spec import TrialSpec
from aesweep.training.jobs import Job, Place

Look = dict[str, Array]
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
class Inspect(Job[list[Look]]):
    models: list[tuple[TrialSpec, dict[str, Array]]]
    """Specs with their weights."""

    def run(self, place: Place) -> list[Look]:
        from aesweep.training.inspection import inspect

        return inspect(self, place)
