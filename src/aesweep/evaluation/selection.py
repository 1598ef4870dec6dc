"""Choosing which metrics apply, and scoring a cohort on a split."""

from collections.abc import Sequence
from pkgutil import resolve_name

import torch

from aesweep.data.dataset import Dataset, SplitName
from aesweep.evaluation.scoring import Scoring
from aesweep.jobs import Heartbeat, JobContext
from aesweep.loaders import SplitLoader
from aesweep.metrics import CODE_SIZE, METRICS, Metric, Scores, bare, describe
from aesweep.models.autoencoder import Autoencoder
from aesweep.models.weights import Arrays, restore
from aesweep.runtime import set_up_worker
from aesweep.spec import TrialSpec


def why_unavailable(
    metric: Metric, model: Autoencoder, dataset: Dataset, split: SplitName = "val"
) -> str | None:
    """Why the metric cannot be measured, if it cannot."""
    conditions = {
        "images": (dataset.domain.is_image, "the data is not images"),
        "labels": (len(dataset.description.classes) > 1, "the data has no class labels"),
        "code": (model.network.compresses, "its skips bypass its code, so the code measures nothing"),
        "posterior": (model.bottleneck.has_posterior, "the model is not variational"),
    }
    unmet = next((conditions[need][1] for need in metric.needs if not conditions[need][0]), None)
    return unmet or (resolve_name(metric.condition)(model, dataset, split) if metric.condition else None)


def wanted_metrics(
    spec: TrialSpec, model: Autoencoder, dataset: Dataset, everything: bool, split: SplitName = "val"
) -> list[str]:
    """The standard metrics that apply and, for `everything`, those the spec asks for."""
    asked = {bare(key) for key in spec.evaluation.metrics} if everything else set()
    return [
        name
        for name, metric in (METRICS | spec.metrics).items()
        if (metric.standard or name in asked) and not why_unavailable(metric, model, dataset, split)
    ]


@torch.no_grad()
def evaluate(
    model: Autoencoder,
    loader: SplitLoader,
    spec: TrialSpec,
    names: Sequence[str],
    heartbeat: Heartbeat,
) -> list[Scores]:
    """Each member's scores, under `SPLIT/NAME`, and its code size."""
    scoring = Scoring(model, loader, spec.evaluation.noise_factor, names, heartbeat)
    columns = {
        f"{loader.name}/{name}": scoring.score(name, describe(name, spec.metrics)).tolist() for name in names
    }
    if model.network.compresses:
        columns[CODE_SIZE] = model.sizes
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def score_weights(
    spec: TrialSpec, weights: Arrays, dataset: Dataset, split: SplitName, context: JobContext
) -> Scores:
    device = set_up_worker(context, spec.trainer.accelerator)
    model = restore([spec.model], dataset.domain, [weights]).to(device)
    names = wanted_metrics(spec, model, dataset, everything=True, split=split)
    return evaluate(
        model, SplitLoader(dataset, split, device, torch.float32), spec, names, context.heartbeat
    )[0]
