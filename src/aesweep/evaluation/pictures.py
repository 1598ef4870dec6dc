"""A trial's sheet of samples: inputs, their reconstructions, corrupted inputs, their reconstructions."""

import torch
import torch.nn.functional as F
from torch import Tensor

from aesweep.data.dataset import Array, Dataset
from aesweep.evaluation.scoring import fixed_corruption
from aesweep.loaders import SplitLoader
from aesweep.models.autoencoder import Autoencoder
from aesweep.models.batch import Batch
from aesweep.spec import Domain

SAMPLES = 10
MOST_COLUMNS = 256


@torch.no_grad()
def sample_sheets(model: Autoencoder, dataset: Dataset, noise_factor: float) -> list[Array]:
    """Bytes [height, width, 1 or 3] for each member, of the same validation samples."""
    batch = SplitLoader(dataset, "val", torch.device("cpu"), torch.float32).batch(
        slice(SAMPLES), model.width, (0,)
    )
    framed = F.pad(tiles(four_ways(model, batch, noise_factor), dataset.domain), (1, 1, 1, 1), value=1.0)
    sheets = framed.permute(0, 1, 4, 2, 5, 3).flatten(3, 4).flatten(1, 2)
    return list(sheets.mul(255).round().byte().numpy())


def four_ways(model: Autoencoder, batch: Batch, noise_factor: float) -> Tensor:
    """[K, 4, B, F], the sheet's rows."""
    clean, noisy = batch.inputs[None], fixed_corruption(batch, model.domain, noise_factor)
    return torch.stack(torch.broadcast_tensors(clean, model(clean), noisy, model(noisy)), 1)


def tiles(rows: Tensor, domain: Domain) -> Tensor:
    """[K, rows, samples, F] -> [K, rows, tiles, colours, height, width] in [0, 1]."""
    if not domain.bounded:
        low, high = (domain.low, domain.high) if domain.is_image else (-3, 3)
        rows = (rows - low) / (high - low)
    rows = rows.nan_to_num().clamp(0, 1)
    if not domain.is_image:  # One tile, with a line a sample and a cell a column.
        return rows[:, :, None, None, :, :MOST_COLUMNS]
    images: Tensor = rows.unflatten(-1, domain.shape)
    return images[:, :, :, : 3 if domain.shape[0] >= 3 else 1]
