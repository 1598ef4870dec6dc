"""Refusing, before anything trains, a model that cannot work."""

from itertools import pairwise

import torch

from aesweep.data.dataset import Dataset
from aesweep.errors import ConfigError, require
from aesweep.metrics import describe
from aesweep.models.autoencoder import Autoencoder
from aesweep.spec import TrialSpec
from aesweep.training.callbacks import build_callbacks
from aesweep.training.evaluation import obstacle
from aesweep.training.jobs import Check, Footprint

MOST_PARAMETERS = 1_000_000_000


def check(job: Check) -> list[Footprint]:
    dataset = Dataset(job.data)
    for key in {key for spec in job.specs for key in spec.evaluation.metrics}:
        if "narrow" in describe(key).needs:
            require("constriction", key)
    return [_footprint(spec, job.required, dataset) for spec in job.specs]


def _footprint(spec: TrialSpec, required: tuple[str, ...], dataset: Dataset) -> Footprint:
    features = dataset.domain.features
    widths = (features, *spec.model.hidden, spec.model.units(features))
    if 2 * sum(a * b for a, b in pairwise(widths)) > MOST_PARAMETERS:
        raise ConfigError(f"Layers of {list(widths)} units would have over {MOST_PARAMETERS:,} weights.")
    activations = 2 * spec.batch_size * sum(widths)
    try:
        with torch.random.fork_rng(devices=[]):
            model = Autoencoder([spec.model], dataset.domain)
        build_callbacks(spec.trainer)
    except ConfigError:
        raise
    except Exception:  # A user's own module that raises for some values fails those trials, not the sweep.
        return Footprint(0, False, activations)
    for key in required:
        if reason := obstacle(describe(key), model, dataset):
            raise ConfigError(f"model={spec.model.family} cannot be ranked by {key}: {reason}.")
    parameters = sum(parameter.numel() for parameter in model.parameters())
    activations += 2 * spec.batch_size * model.network.map_values
    return Footprint(parameters, model.network.fuses and not spec.trainer.callbacks, activations)
