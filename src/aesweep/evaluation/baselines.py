"""What a linear method does with the same code size."""

import torch
from torch import Tensor

from aesweep.data.dataset import Dataset
from aesweep.evaluation.components import principal_components
from aesweep.evaluation.jobs import Curves
from aesweep.evaluation.scoring import fixed_corruption
from aesweep.jobs import JobContext
from aesweep.loaders import SplitLoader
from aesweep.runtime import set_up_worker


def pca_errors(dataset: Dataset, components: int, noise_factor: float, context: JobContext) -> Curves:
    """With no component, the errors are those of the mean input."""
    device = set_up_worker(context, "cpu")
    mean = torch.tensor(dataset.mean)
    axes = principal_components(dataset, components).axes
    curves: dict[str, list[float]] = {}
    for split in ("val", "test"):
        sums, values = torch.zeros(2, axes.shape[1] + 1, dtype=torch.float64), 0.0
        for batch in SplitLoader(dataset, split, device, torch.float32).in_order(1):
            context.heartbeat()
            noisy = fixed_corruption(batch, dataset.domain, noise_factor)[0]
            seen = torch.ones_like(noisy) if batch.observed is None else batch.observed
            inputs = torch.stack([batch.inputs, noisy]) - mean
            sums += _errors(inputs @ axes, axes, (batch.targets - mean) * seen, batch.observed)
            values += seen.sum().item()
        clean, noisy = (sums / values).clamp(min=0)
        named = {"mse": clean, "noisy_mse": noisy, "robust_mse": (clean + noisy) / 2}
        curves |= {f"{split}/{name}": curve.tolist() for name, curve in named.items()}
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
