"""A Gaussian mixture over the leading axes of the training codes."""

import warnings

import numpy as np
import torch
from sklearn.mixture import GaussianMixture

from aesweep.data.dataset import Arrays, Dataset
from aesweep.evaluation.components import components_of
from aesweep.jobs import Heartbeat
from aesweep.loaders import SplitLoader
from aesweep.tasks.trained import Trained

FITTED_ROWS, MOST_AXES, MOST_COMPONENTS, ROUNDS = 4096, 64, 10, 10


def fit(trained: Trained, dataset: Dataset, heartbeat: Heartbeat) -> Arrays:
    """`weights` [C], `means` [C, D] and Cholesky factors (`scales`), on `axes` [D, W] about the `centre`; and
    each unit's `range`, outside which no code was seen."""
    if not trained.model.network.compresses:
        return {}
    pieces = []
    for batch in SplitLoader(dataset, "train").sample(FITTED_ROWS):
        heartbeat()
        pieces.append(trained.model.encode(batch.inputs[None])[0].centre[0])
    codes = torch.cat(pieces)
    centre = codes.mean(0)
    axes = components_of(codes - centre, MOST_AXES).axes
    points = ((codes - centre) @ axes).double().numpy()
    count = int(np.clip(len(points) // (4 * points.shape[1]), 1, MOST_COMPONENTS))
    floor = max(1e-4 * points.var(0).mean(), 1e-12)
    with warnings.catch_warnings(action="ignore"):  # A few rounds do, converged or not.
        mixture = GaussianMixture(
            count, reg_covar=floor, max_iter=ROUNDS, init_params="k-means++", random_state=0
        ).fit(points)
    return {
        "weights": mixture.weights_,
        "means": mixture.means_,
        "scales": np.linalg.cholesky(mixture.covariances_),
        "centre": centre.numpy(),
        "axes": axes.T.numpy(),
        "range": torch.stack(codes.aminmax(dim=0)).numpy(),
    }
