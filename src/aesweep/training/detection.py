"""Judging anomaly scores: against labels where the test split has them, and otherwise against decoys."""

from statistics import NormalDist

import numpy as np
import torch
from torch import Tensor

from aesweep.data.dataset import ANOMALY_CLASSES, Array, Dataset
from aesweep.models.batch import Batch

SWAPPED, MOVED = 0.25, 4


def has_both_kinds(dataset: Dataset) -> bool:
    """Whether the test split holds rows labelled normal and rows labelled anomalous."""
    labels = dataset.split("test").labels if dataset.description.classes == ANOMALY_CLASSES else None
    return labels is not None and bool((labels == 0).any() and (labels == 1).any())


def decoys(batch: Batch) -> Tensor:
    """The rows with a share of their values taken from another row.

    Each value is ordinary and only the combination is not, so a model that copies its input cannot tell.
    Where a single value varies there is no combination, and that one is moved instead.
    """
    rows, noise = batch.inputs, batch.input_noise
    spread = rows.std(0, correction=0)
    if spread.count_nonzero() == 1:
        return rows + MOVED * spread * noise
    swapped = noise < NormalDist().inv_cdf(SWAPPED)
    swapped.scatter_(1, noise.argmin(1, keepdim=True), True)
    return torch.where(swapped, rows.roll(len(rows) // 2, 0), rows)


def judge(scores: Array, labels: Array) -> dict[str, float]:
    """`auroc` and `average_precision` of the scores [N], for labels 1 (anomalous), 0 and -1 (unknown)."""
    from torchmetrics.functional.classification import binary_auroc, binary_average_precision

    # Ranks, because TorchMetrics squashes scores above 1 through a sigmoid, where large ones would tie.
    ranks = np.unique(np.nan_to_num(scores[labels >= 0]), return_inverse=True)[1]
    pair = torch.tensor(ranks / len(ranks)), torch.tensor(labels[labels >= 0], dtype=torch.long)
    return {"auroc": float(binary_auroc(*pair)), "average_precision": float(binary_average_precision(*pair))}
