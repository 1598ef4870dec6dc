"""What a linear method does with the same code size."""

import numpy as np
import torch
from torch import Tensor

from aesweep.data.dataset import Dataset
from aesweep.training.feed import Feed
from aesweep.training.jobs import Baselines, Place
from aesweep.training.runtime import settle
from aesweep.training.scores import fixed_corruption

FITTED_VALUES = 1 << 24
"""PCA is fitted on an even sample of this many training values, or on at least `FITTED_ROWS` rows."""
FITTED_ROWS = 512
EXACT_FEATURES = 2048
MOST_COMPONENTS = 256


def fit_axes(feed: Feed, mean: Tensor, components: int) -> Tensor:
    """[F, at most components], the leading principal axes."""
    count = min(len(feed), max(FITTED_ROWS, FITTED_VALUES // len(mean)))
    rows = feed.inputs(np.linspace(0, len(feed) - 1, count).astype(int)).sub_(mean)
    if len(mean) <= EXACT_FEATURES:
        axes: Tensor = torch.linalg.eigh(rows.T @ rows).eigenvectors.flip(1)
        return axes[:, :components]
    components = min(components, MOST_COMPONENTS)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return torch.svd_lowrank(rows, q=min(components + 16, *rows.shape), niter=3)[2][:, :components]


def principal_components(job: Baselines, place: Place) -> dict[str, list[float]]:
    dataset, device = Dataset(job.data), settle(place, "cpu")
    if dataset.description.kind == "ratings":
        return _biases_alone(dataset)
    mean = torch.tensor(dataset.mean)
    axes = fit_axes(Feed(dataset, "train", device, torch.float32), mean, job.components)
    curves: dict[str, list[float]] = {}
    for split in ("val", "test"):
        sums, values = torch.zeros(2, axes.shape[1] + 1, dtype=torch.float64), 0.0
        for batch in Feed(dataset, split, device, torch.float32).in_order(1):
            place.beat()
            noisy = fixed_corruption(batch, dataset.domain, job.noise_factor)[0]
            seen = torch.ones_like(noisy) if batch.observed is None else batch.observed
            inputs = torch.stack([batch.inputs, noisy]) - mean
            sums += _errors(inputs @ axes, axes, (batch.targets - mean) * seen, batch.observed)
            values += seen.sum().item()
        clean, noisy = (sums / values).clamp(min=0)
        named = {"mse": clean, "noisy_mse": noisy, "robust_mse": (clean + noisy) / 2}
        curves |= {f"{split}/{name}": curve.tolist() for name, curve in named.items()}
    return curves


def _biases_alone(dataset: Dataset) -> dict[str, list[float]]:
    """Ratings have only the point for no components: a residual of zero, whatever the input."""
    curves: dict[str, list[float]] = {}
    for name in ("val", "test"):
        split = dataset.split(name)
        squared_error, count = split.unmodelled
        mse = (float(np.square(split.stored, dtype=float).sum()) + squared_error) / (
            len(split.stored) + count
        )
        curves |= {f"{name}/{metric}": [mse] for metric in ("mse", "noisy_mse", "robust_mse")}
        curves[f"{name}/rmse"] = [mse**0.5]
    return curves


def _errors(codes: Tensor, axes: Tensor, targets: Tensor, observed: Tensor | None) -> Tensor:
    """codes [2, B, C] -> [2, C + 1], the summed squared error when 0 to C components are decoded."""
    # Component j changes |t - sum c a|^2 by -2 c_j t.a_j, plus its overlap with itself and those before it.
    change = -2 * (codes * (targets @ axes)).sum(1).double()
    if observed is None:
        change += codes.square().sum(1)
    else:
        decoded = torch.zeros(2, *targets.shape)
        for j, axis in enumerate(axes.T):
            part = codes[..., j, None] * axis * observed
            change[:, j] += (part * (part + 2 * decoded)).sum((1, 2))
            decoded += part
    start = targets.double().square().sum().expand(2, 1)
    return torch.cat([start, start + change.cumsum(1)], 1)
