"""Fitting to the data what a model needs beyond its weights."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from aesweep.data.dataset import ANOMALY_CLASSES, Array, Dataset, fit_imputer
from aesweep.inference.bundle import Bundle
from aesweep.inference.engine import Engine
from aesweep.inference.mixture import fit_mixture
from aesweep.models.anomaly import Detector
from aesweep.models.batch import Batch
from aesweep.models.quantiser import MOST_UNITS, Coder, Quantiser
from aesweep.training import coding, detection
from aesweep.training.feed import Feed

FALSE_ALARMS = 0.01
CALIBRATION_ROWS = 20_000
COARSENESS = (0.25, 0.5, 1.0, 2.0, 4.0)
MIXTURE_AXES = 64
_LEVELS = np.linspace(0, 1, 201)
Beat = Callable[[], None]


@torch.no_grad()
def calibrate(bundle: Bundle, data: Path, beat: Beat) -> Bundle:
    dataset, engine = Dataset(data), Engine(bundle)
    train, val, test = (
        Feed(dataset, name, torch.device("cpu"), torch.float32) for name in ("train", "val", "test")
    )
    findings = bundle.card["findings"]
    bundle.add("imputer", asdict(fit_imputer(train.split)))
    if bundle.card["task"] == "anomaly":
        detector = Detector.fit(engine.members, torch.tensor(dataset.mean), list(_sample(train, beat)))
        bundle.add("whitened", {"mean": detector.mean.numpy(), "whitening": detector.whitening.numpy()})
    findings |= _threshold(engine, val, beat)
    if dataset.description.classes == ANOMALY_CLASSES:
        findings |= _tested(engine, test, beat)
    model = engine.model
    if model.network.compresses and model.width <= MOST_UNITS:
        (fitted,) = coding.fit_quantisers(model, train, beat)
        assert fitted, "A complete trial's outputs are finite."
        quantiser, codes = fitted
        bundle.add("quantiser", asdict(quantiser))
        bundle.add("mixture", _mixture(quantiser, codes))
        if bundle.card["task"] == "compression":
            findings["rate_distortion"] = [_rate(engine, quantiser, each, val, beat) for each in COARSENESS]
    findings["model_bytes"] = sum(array.nbytes for array in bundle.arrays.values())
    return bundle


def _sample(feed: Feed, beat: Beat) -> Iterator[Batch]:
    for batch in coding.even_sample(feed, CALIBRATION_ROWS, 1):
        beat()
        yield batch


def _bound(scores: Array) -> float:
    """What a new score like these stays under, but for the false alarms. Copies count once.

    Given 99 scores this is the conformal rank's. Fewer are extended by Student's prediction interval.
    """
    count, rank = len(np.unique(scores)), int(np.ceil((len(scores) + 1) * (1 - FALSE_ALARMS)))
    bound = float(np.sort(scores)[min(rank, len(scores)) - 1])
    if count >= 1 / FALSE_ALARMS - 1 or count < 2:
        return bound
    from scipy.special import stdtrit

    roots = np.cbrt(np.unique(scores))  # Those of a sum of squares are nearly normal (Wilson and Hilferty).
    margin = stdtrit(count - 1, 1 - FALSE_ALARMS) * roots.std(ddof=1) * (1 + 1 / count) ** 0.5
    return max(bound, float(roots.mean() + margin) ** 3)


def _threshold(engine: Engine, val: Feed, beat: Beat) -> dict[str, Any]:
    """Scale the score to a median of 1 on the validation rows, and set the threshold there."""
    batches = list(_sample(val, beat))
    scores = torch.cat([engine.surprise(b.inputs, b.missing).sum(1)[~b.missing.all(1)] for b in batches])
    scale = 1 / (np.median(scores) or 1)
    scores = scores.double().numpy() * scale
    threshold = _bound(scores) or 1.0
    engine.bundle.add("detector", {"scale": np.array([scale]), "threshold": np.array([threshold])})
    novel = (
        sum(int(engine.novelty(b.inputs, b.missing).any(1).sum()) for b in batches) if engine.novelty else 0
    )
    return {
        "threshold": threshold,
        "false_alarms": min(1, FALSE_ALARMS + novel / len(scores)),
        "val_scores": np.quantile(scores, _LEVELS).tolist(),
    }


def _tested(engine: Engine, test: Feed, beat: Beat) -> dict[str, Any]:
    if not detection.has_both_kinds(test.dataset):
        return {}
    blocks = []
    for block in test.split.blocks():
        beat()
        blocks.append(engine.errors(test.split.take(block)).sum(1))
    scores, labels = np.concatenate(blocks), np.asarray(test.split.labels)
    scores = np.nan_to_num(scores)
    normal, anomalous = scores[labels == 0], scores[labels == 1]
    normal_scores = np.quantile(normal, _LEVELS, method="higher")
    caught = [float((anomalous > score).mean()) for score in normal_scores[::-1]]
    return {
        **{f"test/{name}": value for name, value in detection.judge(scores, labels).items()},
        "normal_scores": normal_scores.tolist(),
        "anomaly_scores": np.quantile(anomalous, _LEVELS, method="higher").tolist(),
        "roc": [[0.0, *_LEVELS.tolist(), 1.0], [0.0, *caught, 1.0]],
    }


def _mixture(quantiser: Quantiser, codes: Array) -> dict[str, Array]:
    """Gaussians over the leading axes, with the range of each unit, outside which no code was seen."""
    fitted = fit_mixture(quantiser.to_axes(codes)[:, :MIXTURE_AXES])
    return fitted | {"range": np.stack([codes.min(0), codes.max(0)])}


def _rate(engine: Engine, quantiser: Quantiser, coarseness: float, val: Feed, beat: Beat) -> dict[str, float]:
    batches = coding.even_sample(val, coding.FITTED_ROWS, 1)
    measured = coding.measure(engine.model, [Coder(quantiser, coarseness)], batches, beat)
    if not engine.model.domain.is_image:
        del measured["coded_psnr"]
    return {"coarseness": coarseness} | {k.removeprefix("coded_"): v.item() for k, v in measured.items()}
