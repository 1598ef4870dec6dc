"""The principal components of a data set, from which a model starts and with which it is compared."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from aesweep.data.dataset import Dataset, slices
from aesweep.loaders import SplitLoader
from aesweep.models.networks.base import Components

EXACT_FEATURES = 2048
EXACT_VALUES, SKETCHED_VALUES, LEAST_ROWS = 1 << 26, 1 << 24, 512
"""They are fitted on an even sample of this many training values."""
LEAST_SKETCHED, MOST_SKETCHED = 64, 1024


def principal_components(dataset: Dataset, count: int) -> Components:
    """At most `count`. A worker keeps them from one segment to the next."""
    features = dataset.domain.features
    fitted = features if features <= EXACT_FEATURES else max(LEAST_SKETCHED, 1 << (count - 1).bit_length())
    found = _fit(dataset.folder, dataset.window, dataset.fingerprint, fitted)
    return Components(found.axes[:, :count], found.spreads[:count])


@lru_cache(maxsize=4)
def _fit(folder: Path, window: int | None, fingerprint: str, count: int) -> Components:
    dataset = Dataset(folder, window)
    loader, mean, features = (
        SplitLoader(dataset, "train"),
        torch.tensor(dataset.mean),
        dataset.domain.features,
    )
    values = EXACT_VALUES if features <= EXACT_FEATURES else SKETCHED_VALUES
    size = min(len(loader), max(LEAST_ROWS, 2 * count, values // features))
    rows = np.linspace(0, len(loader) - 1, size).astype(int)
    if features > EXACT_FEATURES:
        return components_of(loader.inputs(rows).sub_(mean), count)
    moments = torch.zeros(features, features, dtype=torch.float64)
    for block in slices(size, features):
        centred = loader.inputs(rows[block]).sub_(mean)
        moments += centred.T @ centred
    return _of_covariance(moments / size, count)


def _of_covariance(covariance: Tensor, count: int) -> Components:
    variances, axes = (each.flip(-1)[..., :count] for each in torch.linalg.eigh(covariance))
    axes = axes * axes.gather(0, axes.abs().argmax(0, keepdim=True)).sign()  # The same on every machine.
    return Components(axes.float(), variances.clamp(min=0).sqrt().float())


def components_of(rows: Tensor, count: int) -> Components:
    """Of centred rows."""
    if rows.shape[1] <= EXACT_FEATURES:
        return _of_covariance(rows.T @ rows / len(rows), count)
    count = min(count, MOST_SKETCHED)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        _, lengths, axes = torch.svd_lowrank(rows, q=min(count + 16, *rows.shape), niter=3)
    return Components(axes[:, :count], lengths[:count] / len(rows) ** 0.5)
