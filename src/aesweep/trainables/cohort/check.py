"""Refusing, before anything trains, a model that cannot work."""

from collections.abc import Sequence
from itertools import pairwise

import torch

from aesweep.data.dataset import Dataset
from aesweep.errors import ConfigError
from aesweep.evaluation.selection import why_unavailable
from aesweep.loaders import evaluation_rows
from aesweep.metrics import describe
from aesweep.models.autoencoder import Autoencoder
from aesweep.parts import TARGET, locate
from aesweep.spec import TrialSpec
from aesweep.trainables.base import HOST_BYTES_PER_WEIGHT, Footprint
from aesweep.trainables.cohort.callbacks import build_callbacks
from aesweep.trainables.cohort.datamodule import chunk_steps
from aesweep.trainables.cohort.optimizer import build_optimizer
from aesweep.trainables.cohort.schedules import build_scheduler

MOST_PARAMETERS = 1_000_000_000
COPIES = 4
"""Of each activation, alive at once."""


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


def footprint(spec: TrialSpec, dataset: Dataset, required: Sequence[str], memory: int | None) -> Footprint:
    features = dataset.domain.features
    widths = (features, *spec.model.hidden, spec.model.units(features))
    _require_room(spec, 2 * sum(a * b for a, b in pairwise(widths)), sum(widths), dataset, memory)
    activations = 2 * spec.batch_size * sum(widths)
    try:
        with torch.random.fork_rng(devices=[]):
            model = Autoencoder([spec.model], dataset.domain)
        build_callbacks(spec.trainer)
        if spec.automatic:
            build_scheduler(spec, build_optimizer(spec.optimizer, model), 1)
    except ConfigError:
        raise
    except Exception as error:  # A user's own module that raises for some values fails only those trials.
        if isinstance(error, MemoryError) or "allocate memory" in str(error):
            raise ConfigError(f"model={spec.model.family} does not fit in memory at these sizes.") from None
        return Footprint(0, False, activations)
    if spec.trainer.devices > 1 and (model.network.revives or model.bottleneck.adapts):
        raise ConfigError(
            f"model={spec.model.family} learns from whole batches, so it needs trainer.devices=1."
        )
    for key in dict.fromkeys([*required, *spec.evaluation.metrics]):
        metric = describe(key, spec.metrics)
        if metric.function:
            locate({TARGET: metric.function})
        if (reason := why_unavailable(metric, model, dataset)) and key in required:
            raise ConfigError(f"model={spec.model.family} cannot be ranked by {key}: {reason}.")
    parameters = sum(tensor.numel() for tensor in model.state_dict().values())
    _require_room(spec, parameters, sum(widths) + model.network.map_values, dataset, memory)
    activations += 2 * spec.batch_size * model.network.map_values
    return Footprint(parameters, model.network.fuses and not spec.automatic, activations)
