"""Fitting a detector's whitening and threshold, and testing it."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy.special import stdtrit

from aesweep.data.dataset import Array, Arrays, Dataset
from aesweep.jobs import Heartbeat
from aesweep.loaders import SplitLoader
from aesweep.models.batch import Batch
from aesweep.tasks.anomalies.detector import Detector
from aesweep.tasks.anomalies.measures import has_both_kinds, judge
from aesweep.tasks.anomalies.scorer import Scorer
from aesweep.tasks.trained import Trained

FALSE_ALARMS = 0.01
CALIBRATION_ROWS = 20_000
_LEVELS = np.linspace(0, 1, 201)


def fit_whitening(trained: Trained, dataset: Dataset, heartbeat: Heartbeat) -> Arrays:
    blocks = list(_sample(SplitLoader(dataset, "train"), heartbeat))
    detector = Detector.fit(trained.members, torch.tensor(dataset.mean), blocks)
    return {"mean": detector.mean.numpy(), "whitening": detector.whitening.numpy()}


def _sample(loader: SplitLoader, heartbeat: Heartbeat) -> Iterator[Batch]:
    for batch in loader.sample(CALIBRATION_ROWS):
        heartbeat()
        yield batch


def _bound(scores: Array) -> float:
    """What a new score like these stays under, but for the false alarms. Copies count once.

    Given 99 scores this is the conformal rank's. Fewer are extended by Student's prediction interval.
    """
    count, rank = len(np.unique(scores)), int(np.ceil((len(scores) + 1) * (1 - FALSE_ALARMS)))
    bound = float(np.sort(scores)[min(rank, len(scores)) - 1])
    if count >= 1 / FALSE_ALARMS - 1 or count < 2:
        return bound
    roots = np.cbrt(np.unique(scores))  # Those of a sum of squares are nearly normal (Wilson and Hilferty).
    margin = stdtrit(count - 1, 1 - FALSE_ALARMS) * roots.std(ddof=1) * (1 + 1 / count) ** 0.5
    return max(bound, float(roots.mean() + margin) ** 3)


def fit(trained: Trained, dataset: Dataset, heartbeat: Heartbeat) -> Arrays:
    """Scale the score to a median of 1 on the validation rows, and set the threshold there."""
    scorer, batches = Scorer(trained), list(_sample(SplitLoader(dataset, "val"), heartbeat))
    errors = torch.cat([scorer.error_shares(b.inputs, b.missing).sum(1)[~b.missing.all(1)] for b in batches])
    scorer.scale = float(1 / (np.median(errors) or 1))
    scores = errors.double().numpy() * scorer.scale
    scorer.threshold = _bound(scores) or 1.0
    novel = (
        sum(int(scorer.novelty(b.inputs, b.missing).any(1).sum()) for b in batches) if scorer.novelty else 0
    )
    return {
        "scale": np.array([scorer.scale]),
        "threshold": np.array([scorer.threshold]),
        "false_alarms": np.array([min(1, FALSE_ALARMS + novel / len(scores))]),
        "val_scores": np.quantile(scores, _LEVELS),
    } | (_tested(scorer, dataset, heartbeat) if has_both_kinds(dataset) else {})


def _tested(scorer: Scorer, dataset: Dataset, heartbeat: Heartbeat) -> Arrays:
    test, blocks = dataset.split("test"), []
    for block in test.blocks():
        heartbeat()
        blocks.append(scorer(test.take(block)).sum(1))
    scores, labels = np.nan_to_num(np.concatenate(blocks)), np.asarray(test.labels)
    normal, anomalous = scores[labels == 0], scores[labels == 1]
    normal_scores = np.quantile(normal, _LEVELS, method="higher")
    caught = [(anomalous > score).mean() for score in normal_scores[::-1]]
    return {
        **{f"test/{name}": np.array([value]) for name, value in judge(scores, labels).items()},
        "normal_scores": normal_scores,
        "anomaly_scores": np.quantile(anomalous, _LEVELS, method="higher"),
        "roc": np.array([[0.0, *_LEVELS, 1.0], [0.0, *caught, 1.0]]),
    }
