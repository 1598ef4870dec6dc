"""Fitting a detector's whitening and threshold, and testing it."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy.special import stdtrit

from aesweep.data.codec import Raw
from aesweep.data.dataset import Array, Arrays, Dataset
from aesweep.errors import AesweepError, ConfigError, DataError
from aesweep.jobs import Heartbeat
from aesweep.loaders import SplitLoader
from aesweep.models.batch import Batch
from aesweep.tasks.anomalies.detector import Detector
from aesweep.tasks.anomalies.measures import has_both_kinds, judge
from aesweep.tasks.anomalies.scorer import Scorer
from aesweep.tasks.trained import Trained

FALSE_ALARMS = 0.01
CALIBRATION_ROWS, LEAST_ROWS = 20_000, 5
_LEVELS = np.linspace(0, 1, 201)


def fit_whitening(trained: Trained, dataset: Dataset, heartbeat: Heartbeat) -> Arrays:
    blocks = list(_sample(SplitLoader(dataset, "train"), heartbeat))
    detector = Detector.fit(trained.members, torch.tensor(dataset.mean), blocks)
    return {"mean": detector.mean.numpy(), "whitening": detector.whitening.numpy()}


def _sample(loader: SplitLoader, heartbeat: Heartbeat) -> Iterator[Batch]:
    for batch in loader.sample(CALIBRATION_ROWS):
        heartbeat()
        yield batch


def bound(scores: Array, rate: float) -> float:
    """What a new score like these stays under, but for this `rate` of false alarms. Copies count once.

    Given 1 / rate scores this is the conformal rank's. Fewer are extended by Student's prediction interval.
    """
    count, rank = len(np.unique(scores)), int(np.ceil((len(scores) + 1) * (1 - rate)))
    ranked = float(np.sort(scores)[min(rank, len(scores)) - 1])
    if count >= 1 / rate - 1 or count < 2:
        return ranked
    roots = np.cbrt(np.unique(scores))  # Those of a sum of squares are nearly normal (Wilson and Hilferty).
    margin = stdtrit(count - 1, 1 - rate) * roots.std(ddof=1) * (1 + 1 / count) ** 0.5
    return max(ranked, float(roots.mean() + margin) ** 3)


def fit(trained: Trained, dataset: Dataset, heartbeat: Heartbeat) -> Arrays:
    """Scale the score to a median of 1 on the validation rows, and set the threshold there."""
    batches = _sample(SplitLoader(dataset, "val"), heartbeat)
    return _fitted(Scorer(trained), batches, FALSE_ALARMS, dataset, heartbeat, rescale=True)


def calibrate(trained: Trained, raw: Raw | None = None, *, rate: float) -> float:
    """Set the share of normal samples that are flagged, on these or else on the validation rows.

    The scores keep their scale. The model's folder keeps the new threshold, which is returned.
    """
    check_rate(rate)
    home, scorer = trained.bundle.dataset, Scorer.calibrated(trained)
    dataset = Dataset(home) if home and home.exists() else None
    if raw is not None:
        batches: Iterator[Batch] = (_batch(trained, piece.rows) for piece in trained.codec.read(raw))
    elif dataset:
        batches = SplitLoader(dataset, "val").in_order(1)
    else:
        raise AesweepError(
            f"{trained.bundle.label} no longer has its validation rows. Give it some normal ones."
        )
    with torch.no_grad():
        trained.replace_extra(
            "detector", _fitted(scorer, batches, rate, dataset, lambda: None, rescale=False)
        )
    return scorer.threshold


def check_rate(rate: float) -> None:
    if not 0 < rate <= 0.5:
        raise ConfigError(
            f"The rate is a share above 0 and at most 0.5, such as 0.001 for 0.1%. It is {rate}."
        )


def _batch(trained: Trained, rows: Array) -> Batch:
    inputs = torch.tensor(trained.fill(rows))
    return Batch.predicting(inputs, inputs, torch.tensor(~np.isnan(rows)).float(), 1, (0,))


def _fitted(
    scorer: Scorer,
    batches: Iterator[Batch],
    rate: float,
    dataset: Dataset | None,
    heartbeat: Heartbeat,
    rescale: bool,
) -> Arrays:
    pieces, novel = [], 0
    for batch in batches:
        pieces.append(scorer.error_shares(batch.inputs, batch.missing).sum(1)[~batch.missing.all(1)])
        novel += int(scorer.novelty(batch.inputs, batch.missing).any(1).sum()) if scorer.novelty else 0
    errors = torch.cat(pieces).double().numpy()
    if len(errors) < (1 if rescale else LEAST_ROWS):
        raise DataError(
            f"A threshold needs at least {LEAST_ROWS} rows with values, and there are {len(errors)}."
        )
    scorer.scale = float(1 / (np.median(errors) or 1)) if rescale else scorer.scale
    scores = errors * scorer.scale
    scorer.threshold = bound(scores, rate) or 1.0
    return {
        "rows": np.array([len(scores)]),
        "scale": np.array([scorer.scale]),
        "threshold": np.array([scorer.threshold]),
        "false_alarms": np.array([min(1, rate + novel / len(scores))]),
        "val_scores": np.quantile(scores, _LEVELS),
    } | (_tested(scorer, dataset, heartbeat) if dataset and has_both_kinds(dataset) else {})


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
        "counts": np.array([[(each > scorer.threshold).sum(), len(each)] for each in (anomalous, normal)]),
        "normal_scores": normal_scores,
        "anomaly_scores": np.quantile(anomalous, _LEVELS, method="higher"),
        "roc": np.array([[0.0, *_LEVELS, 1.0], [0.0, *caught, 1.0]]),
    }
