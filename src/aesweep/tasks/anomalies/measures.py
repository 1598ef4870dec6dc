"""Judging anomaly scores: against labels where the test split has them, and otherwise against decoys."""

from collections.abc import Callable
from operator import attrgetter
from statistics import NormalDist

import numpy as np
import torch
from torch import Tensor

from aesweep.data.dataset import Array, Dataset, SplitName
from aesweep.evaluation.scoring import Scoring
from aesweep.models.autoencoder import Autoencoder
from aesweep.models.batch import Batch
from aesweep.tasks.anomalies.detector import error_shares

SWAPPED, MOVED = 0.25, 4


def has_both_kinds(dataset: Dataset) -> bool:
    """Whether the test split holds rows labelled normal and rows labelled anomalous."""
    labels = dataset.split("test").labels if dataset.description.tests_anomalies else None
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
    from torchmetrics.functional.classification import (
        binary_auroc,
        binary_average_precision,
    )  # Slow to import.

    # Ranks, because TorchMetrics squashes scores above 1 through a sigmoid, where large ones would tie.
    ranks = np.unique(np.nan_to_num(scores[labels >= 0]), return_inverse=True)[1]
    pair = torch.tensor(ranks / len(ranks)), torch.tensor(labels[labels >= 0], dtype=torch.long)
    return {"auroc": float(binary_auroc(*pair)), "average_precision": float(binary_average_precision(*pair))}


def why_unlabelled(model: Autoencoder, dataset: Dataset, split: SplitName) -> str | None:
    if split == "test" and has_both_kinds(dataset):
        return None
    return "labelled anomalies are kept for the test split. Rank by val/separation, which needs none"


def separation(scoring: Scoring) -> Tensor:
    scores = np.hstack([_scores(scoring, attrgetter("inputs")), _scores(scoring, decoys)])
    return torch.tensor([judge(own, np.repeat([0, 1], scoring.rows))["auroc"] for own in scores])


def auroc(scoring: Scoring) -> Tensor:
    return torch.tensor([own["auroc"] for own in scoring.shared(_judged)])


def average_precision(scoring: Scoring) -> Tensor:
    return torch.tensor([own["average_precision"] for own in scoring.shared(_judged)])


def _judged(scoring: Scoring) -> list[dict[str, float]]:
    labels = np.asarray(scoring.loader.split.labels)
    return [judge(own, labels) for own in _scores(scoring, attrgetter("inputs"))]


def _scores(scoring: Scoring, rows: Callable[[Batch], Tensor]) -> Array:
    """[K, N]"""
    blocks = []
    for batch in scoring.loader.in_order(1):
        scoring.heartbeat()
        blocks.append(error_shares(scoring.model, rows(batch), batch.missing).sum(-1))
    return torch.cat(blocks, 1).cpu().numpy()
