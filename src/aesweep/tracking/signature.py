"""What the winner's MLflow model takes and gives."""

from typing import Any

import numpy as np
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema, TensorSpec
from mlflow.types.schema import AnyType

from aesweep.data.codec import codec_for
from aesweep.errors import DataError
from aesweep.store.bundle import Bundle
from aesweep.store.folder import SweepFolder
from aesweep.tasks.choice import task_named
from aesweep.tasks.registry import verbs_with

MOST_COLUMNS, MOST_PIXELS = 100, 4096
"""Larger inputs are left to the model's own checks: MLflow's take a quarter of a millisecond a column, and
would refuse an image's file."""
_LOOKED_AT = 256
_FLOAT = np.dtype(np.float32)


def signature(bundle: Bundle, folder: SweepFolder) -> ModelSignature:
    """The outputs are those of the default `output`."""
    task = task_named(bundle.card.task, bundle.code)
    gives = verbs_with(task)[task.served[0]].gives
    inputs = _inputs(bundle, folder)
    if isinstance(gives, str):
        outputs = inputs if gives == "samples" else [TensorSpec(_FLOAT, (-1,))]
    else:
        outputs = [ColSpec(kind, name) for name, kind in gives.items()]
    parameters = ParamSchema([ParamSpec("output", "string", task.served[0])])
    if len(inputs) > MOST_COLUMNS or (bundle.domain.is_image and bundle.domain.features > MOST_PIXELS):
        return ModelSignature(None, Schema(outputs), parameters)
    return ModelSignature(Schema(inputs), Schema(outputs), parameters)


def _inputs(bundle: Bundle, folder: SweepFolder) -> list[Any]:
    """MLflow refuses integers for a `double` and NaN for a `long`, so only fractions have a type."""
    try:
        rows = folder.dataset().split("train").take(slice(_LOOKED_AT))
    except DataError:  # The cache was deleted, and any column may be whole.
        rows = np.empty((0, bundle.domain.features))
    schema = codec_for(bundle.card.data.description, bundle.group("data")).schema(rows)
    if isinstance(schema, tuple):
        return [TensorSpec(_FLOAT, (-1, *schema))]
    return [ColSpec("double" if fractional else AnyType(), name) for name, fractional in schema]
