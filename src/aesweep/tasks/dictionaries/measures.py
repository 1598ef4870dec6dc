"""Which dictionary to pick, and what its units do."""

import math

import numpy as np
import torch
from torch import Tensor

from aesweep.data.dataset import Array, Arrays, Dataset, slices
from aesweep.evaluation.scoring import Scoring
from aesweep.jobs import Heartbeat
from aesweep.loaders import SplitLoader
from aesweep.tasks.trained import Trained

CODE_WEIGHT = 0.5
"""At their full price, the code's bits choose about half as many active units as made the data."""
COUNTED_ROWS = 30_000
FINEST = 0.01
"""A share of the variance below which a smaller error is worth little."""


def description_length(scoring: Scoring) -> Tensor:
    """Bits a sample, beside sending it with no code: which units fire, their values to the precision of the
    error, and the error itself as Gaussian noise. After Ayonrinde et al. (2024)."""
    features, active = (
        scoring.model.domain.features,
        (scoring.sums["active_units"] / scoring.rows).clamp(min=1e-6),
    )
    left = (1 - scoring.explained_variance()).clamp(min=0) + FINEST
    live = active.new_tensor(scoring.model.sizes) - scoring.dead_units()
    bits = (math.e * live.clamp(min=1) / active).log2() + (1 + features / active / left).log2() / 2
    return CODE_WEIGHT * active * bits + features * left.log2() / 2


def firing(trained: Trained, dataset: Dataset, heartbeat: Heartbeat) -> Arrays:
    """The share of rows in which each unit is active. A small validation split would miss the rare ones."""
    loader, counts = SplitLoader(dataset, "train"), torch.zeros(trained.model.width)
    rows = np.arange(0, len(loader), -(-len(loader) // COUNTED_ROWS))
    for block in slices(len(rows), trained.model.width, 512):
        heartbeat()
        counts += (trained.model.encode(loader.inputs(rows[block])[None])[0].centre[0] != 0).sum(0)
    return {"shares": counts.numpy() / len(rows), "rows": np.array([len(rows)])}


def nearest_cosines(directions: Array, others: Array) -> Array:
    """For each unit direction, that of the closest of the others."""
    return np.concatenate(
        [(directions[n : n + 512] @ others.T).max(1) for n in range(0, len(directions), 512)]
    )
