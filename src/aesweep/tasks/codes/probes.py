"""How well simple classifiers read the labels off a code."""

import math
from collections.abc import Iterator

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from aesweep.data.dataset import Array
from aesweep.evaluation.scoring import Scoring

Labelled = tuple[Tensor, Tensor]
"""Codes [N, units] and labels [N]."""
NEIGHBOURS = 10
MOST_ROWS = 60_000


def knn_accuracy(scoring: Scoring) -> Tensor:
    return torch.tensor([nearest_neighbours(*pair) for pair in _by_member(scoring)])


def linear_accuracy(scoring: Scoring) -> Tensor:
    return torch.tensor([linear(*pair) for pair in _by_member(scoring)])


def _by_member(scoring: Scoring) -> Iterator[tuple[Labelled, Labelled]]:
    (known, known_labels), (asked, asked_labels) = scoring.shared(_labelled_codes)
    for member, size in enumerate(scoring.model.sizes):
        scoring.heartbeat()
        yield (known[member, :, :size], known_labels), (asked[member, :, :size], asked_labels)


def _labelled_codes(scoring: Scoring) -> list[Labelled]:
    """Codes [K, N, W] and labels [N] of the labelled training rows, and of the scored split's."""
    result = []
    for loader in (scoring.training_loader(), scoring.loader):
        assert loader.split.labels is not None
        rows, pieces = usable_rows(loader.split.labels), []
        for start in range(0, len(rows), 512):
            scoring.heartbeat()
            pieces.append(scoring.model.encode(loader.inputs(rows[start : start + 512])[None])[0].centre)
        result.append((torch.cat(pieces, 1), torch.tensor(loader.split.labels[rows], device=loader.device)))
    return result


def usable_rows(labels: Array) -> Array:
    """The labelled rows, thinned evenly to a number that keeps a probe's cost bounded."""
    rows = np.flatnonzero(labels >= 0)
    return rows[:: max(1, math.ceil(len(rows) / MOST_ROWS))]


def nearest_neighbours(known: Labelled, asked: Labelled) -> float:
    """The accuracy of a vote among the nearest known codes."""
    codes, labels = known
    lengths, count = codes.square().sum(1), min(NEIGHBOURS, len(codes))
    nearest = [
        labels[torch.addmm(lengths, block, codes.T, alpha=-2).topk(count, largest=False).indices]
        for block in asked[0].split(64)
    ]
    votes = torch.cat(nearest).sort().values  # A tie goes to the lowest label. Apple's GPUs lack `mode`.
    winners = votes.gather(1, (votes[:, None] == votes[..., None]).sum(2).argmax(1, keepdim=True))
    return (winners[:, 0] == asked[1]).float().mean().item()


def linear(known: Labelled, asked: Labelled) -> float:
    """The accuracy of logistic regression on the standardised code, with an L2 penalty of strength 1."""
    with torch.inference_mode(False), torch.enable_grad():
        mean, spread = known[0].mean(0), known[0].std(0).clamp(min=1e-6)
        codes, labels = (known[0] - mean) / spread, known[1].clone()
        classes = int(labels.max()) + 1
        weight = codes.new_zeros(classes, codes.shape[1], requires_grad=True)
        bias = codes.new_zeros(classes, requires_grad=True)
        optimizer = torch.optim.LBFGS([weight, bias], max_iter=100, line_search_fn="strong_wolfe")

        def objective() -> Tensor:
            optimizer.zero_grad()
            loss = F.cross_entropy(F.linear(codes, weight, bias), labels)
            loss = loss + weight.square().sum() / (2 * len(codes))
            loss.backward()
            return loss

        if codes.isfinite().all():
            optimizer.step(objective)
    guesses = F.linear((asked[0] - mean) / spread, weight.detach(), bias.detach()).argmax(1)
    return (guesses == asked[1]).float().mean().item()
