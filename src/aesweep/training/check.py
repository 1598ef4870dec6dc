"""Refusing, before anything trains, a model that cannot work."""

from itertools import pairwise

import torch

from aesweep.data.dataset import Dataset
from aesweep.errors import ConfigError, require
from aesweep.metrics import describe
from aesweep.models.autoencoder import Autoencoder
from aesweep.spec import TrialSpec
from aesweep.training.callbacks import build_callbacks
from aesweep.training.datamodule import chunk_steps
from aesweep.training.evaluation import obstacle
from aesweep.training.feed import evaluation_rows
from aesweep.training.jobs import HOST_BYTES_PER_WEIGHT, Check, Footprint

MOST_PARAMETERS = 1_000_000_000
COPIES = 4
"""Of each activation, alive at once."""


def check(job: Check) -> list[Footprint]:
    dataset = Dataset(job.data)
    for key in {key for spec in job.specs for key in spec.evaluation.metrics}:
        if "narrow" in describe(key).needs:
            require("constriction", key)
    return [_footprint(spec, job, dataset) for spec in job.specs]


def _require_room(
    spec: TrialSpec, weights: int, row_values: int, dataset: Dataset, memory: int | None
) -> None:
    """`row_values` is how many activations one row has. Scoring and noise take many rows at once."""
    model, features = spec.model, dataset.domain.features
    layers = f"model.hidden={list(model.hidden)} and model.code_size={model.units(features)}"
    if weights > MOST_PARAMETERS:
        raise ConfigError(f"{layers} would have over {MOST_PARAMETERS:,} weights.")
    batch = min(spec.batch_size, len(dataset.split("train")))
    chunk = min(len(dataset.split("train")), chunk_steps(batch, features) * batch)
    values = COPIES * max(batch, evaluation_rows(features)) * row_values + 2 * chunk * model.units(features)
    if memory and (needed := HOST_BYTES_PER_WEIGHT * weights + 4 * values) > memory:
        raise ConfigError(
            f"{layers} on {features:,} inputs would need about {needed / 2**30:,.1f} GB of memory, where "
            f"there are {memory / 2**30:,.1f}."
        )


def _footprint(spec: TrialSpec, job: Check, dataset: Dataset) -> Footprint:
    features = dataset.domain.features
    widths = (features, *spec.model.hidden, spec.model.units(features))
    _require_room(spec, 2 * sum(a * b for a, b in pairwise(widths)), sum(widths), dataset, job.memory)
    activations = 2 * spec.batch_size * sum(widths)
    try:
        with torch.random.fork_rng(devices=[]):
            model = Autoencoder([spec.model], dataset.domain)
        build_callbacks(spec.trainer)
    except ConfigError:
        raise
    except Exception as error:  # A user's own module that raises for some values fails only those trials.
        if isinstance(error, MemoryError) or "allocate memory" in str(error):
            raise ConfigError(f"model={spec.model.family} does not fit in memory at these sizes.") from None
        return Footprint(0, False, activations)
    for key in job.required:
        if reason := obstacle(describe(key), model, dataset):
            raise ConfigError(f"model={spec.model.family} cannot be ranked by {key}: {reason}.")
    parameters = sum(parameter.numel() for parameter in model.parameters())
    _require_room(spec, parameters, sum(widths) + model.network.map_values, dataset, job.memory)
    activations += 2 * spec.batch_size * model.network.map_values
    return Footprint(parameters, model.network.fuses and not spec.trainer.callbacks, activations)
