"""A Gaussian mixture, fitted by expectation-maximisation.

Importing scikit-learn's would add about a second to every sweep, many times what the fit takes.
"""

import numpy as np

from aesweep.data.dataset import Array

MOST_COMPONENTS, ROUNDS = 10, 10


def fit_mixture(points: Array) -> dict[str, Array]:
    """points [N, D] -> `weights` [C], `means` [C, D] and the covariances' Cholesky factors, `scales`."""
    rows, axes = points.shape
    count = int(np.clip(rows // (4 * axes), 1, MOST_COMPONENTS))
    floor = max(1e-4 * points.var(0).mean(), 1e-12) * np.eye(axes)
    seeds = points[np.random.default_rng(0).choice(rows, count, replace=False)]
    shares = np.eye(count)[np.square(points - seeds[:, None]).sum(2).argmin(0)].T
    for _ in range(ROUNDS):
        sizes = shares.sum(1) + 1e-12
        means = shares @ points / sizes[:, None]
        offsets = points - means[:, None]
        scales = np.linalg.cholesky((offsets * shares[..., None]).mT @ offsets / sizes[:, None, None] + floor)
        heights = np.log(sizes) - np.log(scales.diagonal(0, 1, 2)).sum(1)
        densities = heights[:, None] - np.square(offsets @ np.linalg.inv(scales).mT).sum(2) / 2
        shares = np.exp(densities - densities.max(0))
        shares /= shares.sum(0)
    return {"weights": sizes / sizes.sum(), "means": means, "scales": scales}
