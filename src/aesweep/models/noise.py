"""Standard normal noise that depends on a seed and a position, and on nothing else."""

import math
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

POOL = 4_194_301  # A prime, so that rows of any width line up differently on each pass over the pool.


@lru_cache(maxsize=4)
def _pool(device: torch.device, laps: int) -> Tensor:
    with torch.inference_mode(False):
        draws = torch.randn(POOL, generator=torch.Generator().manual_seed(0), dtype=torch.float32)
        return draws.to(device).repeat(laps)


def normal(shape: tuple[int, ...], position: tuple[int, ...], device: torch.device) -> Tensor:
    """A read-only window into a fixed pool of draws, at an offset hashed from `position`.

    Drawing fresh numbers would cost a quarter of a training step. A window costs nothing, is the same on
    every device, and a longer one begins with the shorter one.
    """
    count = math.prod(shape)
    offset = int(np.random.SeedSequence(position).generate_state(1)[0]) % POOL
    return _pool(device, 1 + math.ceil(count / POOL))[offset : offset + count].view(shape)


def per_unit(rows: int, units: int, position: tuple[int, ...], device: torch.device) -> Tensor:
    """Noise [rows, units] in which a unit's column is the same however many units there are."""
    return normal((units, rows), position, device).T


def quantile(probability: Tensor) -> Tensor:
    """The standard normal value below which this share lies. Apple's GPUs lack `ndtri`."""
    return torch.erfinv(2 * probability - 1) * math.sqrt(2)
