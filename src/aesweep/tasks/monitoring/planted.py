"""Ranking trials without labels: by how well they find faults that are planted in validation windows."""

import numpy as np
import torch
from scipy.stats import rankdata
from torch import Tensor

from aesweep.data.dataset import Dataset, SplitName
from aesweep.evaluation.scoring import Scoring
from aesweep.models.autoencoder import Autoencoder

MOST_WINDOWS, FAULT_ROWS = 2000, 8
SPIKE, SHIFT = 3.0, 1.5
"""In a sensor's standard deviations."""


def why_no_series(model: Autoencoder, dataset: Dataset, split: SplitName) -> str | None:
    return None if dataset.window else "it needs data=series"


def faults(windows: Tensor, noise: Tensor) -> list[Tensor]:
    """windows [B, rows, sensors] and noise [B, sensors], which picks a sensor and a sign.

    A fault is as long whatever the window, so that windows of all lengths face the same test.
    """
    chosen = torch.zeros_like(noise).scatter_(1, noise.abs().argmax(1, keepdim=True), 1)[:, None]
    rows = torch.arange(windows.shape[1], device=windows.device).flip(0)[:, None]
    last, late, signs = chosen * (rows == 0), chosen * (rows < FAULT_ROWS), noise.sign()[:, None]
    frozen = windows[:, -min(FAULT_ROWS, windows.shape[1])][:, None]
    foreign = windows.roll(len(windows) // 2, 0)
    return [
        windows + SPIKE * signs * last,
        windows + SHIFT * signs * late,
        windows.lerp(frozen, late),
        windows.lerp(foreign, late),
    ]


def detection(scoring: Scoring) -> Tensor:
    """The mean AUROC over the four faults, of the largest standardised residual."""
    model, shape, pieces = scoring.model, scoring.model.domain.shape, []
    rows = np.linspace(0, scoring.rows - 1, min(scoring.rows, MOST_WINDOWS)).astype(int)
    noise = torch.tensor(np.random.default_rng(0).standard_normal((len(rows), shape[1])))
    for part in np.array_split(np.arange(len(rows)), -(-len(rows) * model.domain.features // (1 << 18))):
        scoring.heartbeat()
        windows = scoring.loader.inputs(rows[part]).unflatten(1, shape)
        found = []
        for each in (windows, *faults(windows, noise[part.tolist()].to(windows))):
            residuals = (each.flatten(1) - model(each.flatten(1)[None])).unflatten(2, shape)
            found.append(torch.cat([residuals[:, :, -1], residuals[:, :, -FAULT_ROWS:].mean(2)], 2))
        pieces.append(torch.stack(found))
    terms = torch.cat(pieces, 2)
    centre, spread = terms[0].mean(1, keepdim=True), terms[0].std(1, correction=0, keepdim=True)
    clean, *faulty = ((terms - centre) / spread.clamp(min=1e-3)).square().amax(3).cpu().numpy()
    ranks = np.array([rankdata(np.hstack([each, clean]), axis=1)[:, : len(rows)].mean(1) for each in faulty])
    return torch.tensor((ranks.mean(0) - (len(rows) + 1) / 2) / len(rows))
