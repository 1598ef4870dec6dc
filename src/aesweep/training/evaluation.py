"""Choosing which metrics apply, and scoring a cohort on a split."""

from collections.abc import Callable, Sequence

import torch

from aesweep.data.dataset import Dataset, SplitName
from aesweep.metrics import CODE_SIZE, METRICS, Metric, bare
from aesweep.models.autoencoder import Autoencoder
from aesweep.models.quantiser import MOST_UNITS
from aesweep.models.weights import Arrays, restore
from aesweep.spec import EvaluationSpec, TrialSpec
from aesweep.training.detection import has_both_kinds
from aesweep.training.feed import Feed
from aesweep.training.jobs import Place, Scores, Test
from aesweep.training.runtime import settle
from aesweep.training.scores import Scoring


def obstacle(metric: Metric, model: Autoencoder, dataset: Dataset, split: SplitName = "val") -> str | None:
    """Why the metric cannot be measured, if it cannot."""
    conditions = {
        "images": (dataset.domain.is_image, "the data is not images"),
        "labels": (len(dataset.description.classes) > 1, "the data has no class labels"),
        "code": (model.network.compresses, "a U-Net's skips bypass its code, so the code measures nothing"),
        "posterior": (model.bottleneck.has_posterior, "the model is not variational"),
        "narrow": (model.width <= MOST_UNITS, f"a code of over {MOST_UNITS} units is not quantised"),
        "anomalies": (
            split == "test" and has_both_kinds(dataset),
            "labelled anomalies are kept for the test split. Rank by val/separation, which needs none",
        ),
    }
    return next((conditions[need][1] for need in metric.needs if not conditions[need][0]), None)


def wanted_metrics(
    spec: TrialSpec, model: Autoencoder, dataset: Dataset, everything: bool, split: SplitName = "val"
) -> list[str]:
    """The standard metrics that apply and, for `everything`, those the spec asks for."""
    asked = {bare(key) for key in spec.evaluation.metrics} if everything else set()
    return [
        name
        for name, metric in METRICS.items()
        if (metric.standard or name in asked) and not obstacle(metric, model, dataset, split)
    ]


@torch.no_grad()
def evaluate(
    model: Autoencoder, feed: Feed, spec: EvaluationSpec, names: Sequence[str], beat: Callable[[], None]
) -> list[Scores]:
    """Each member's scores, under `SPLIT/NAME`, and its code size."""
    scoring = Scoring(model, feed, spec.noise_factor, names, beat)
    columns = {f"{feed.name}/{name}": scoring.score(name).tolist() for name in names}
    if model.network.compresses:
        columns[CODE_SIZE] = model.sizes
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def score_weights(
    spec: TrialSpec, weights: Arrays, dataset: Dataset, split: SplitName, place: Place
) -> Scores:
    device = settle(place, spec.trainer.accelerator)
    model = restore([spec.model], dataset.domain, [weights]).to(device)
    names = wanted_metrics(spec, model, dataset, everything=True, split=split)
    return evaluate(model, Feed(dataset, split, device, torch.float32), spec.evaluation, names, place.beat)[0]


def test(job: Test, place: Place) -> list[Scores]:
    return [score_weights(job.spec, weights, Dataset(job.data), "test", place) for weights in job.weights]
