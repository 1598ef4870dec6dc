"""What the winner's MLflow model takes and gives."""

from typing import Any

import numpy as np
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema, TensorSpec
from mlflow.types.schema import AnyType

from aesweep.errors import DataError
from aesweep.inference.bundle import Bundle
from aesweep.inference.outputs import image_layout
from aesweep.inference.served import verbs
from aesweep.store.folder import SweepFolder

_LOOKED_AT = 256


def signature(bundle: Bundle, folder: SweepFolder) -> ModelSignature:
    """The outputs are those of the default `output`."""
    kind, default = bundle.card["data"]["kind"], verbs(bundle)[0]
    inputs: Any
    if kind == "ratings":
        inputs = [ColSpec(AnyType(), "user"), ColSpec(AnyType(), "item")]
    elif kind == "images":
        inputs = [TensorSpec(np.dtype(np.float32), (-1, *image_layout(bundle.domain.shape)))]
    else:
        inputs = _columns(bundle, folder)
    outputs: Any = {
        "predict": [TensorSpec(np.dtype(np.float32), (-1,))],
        "score": [ColSpec("float", "score"), ColSpec("integer", "flag"), ColSpec("string", "cause_1")],
    }.get(default, inputs)
    parameters = ParamSchema([ParamSpec("output", "string", default)])
    return ModelSignature(Schema(inputs), Schema(outputs), parameters)


def _columns(bundle: Bundle, folder: SweepFolder) -> list[ColSpec]:
    """MLflow refuses integers for a `double` and NaN for a `long`, so whole numbers are of any type.

    So are categories, which may be numbers or booleans.
    """
    from aesweep.data.tables.codec import TableCodec

    codec = TableCodec(bundle.card["data"])
    try:
        rows = folder.dataset().split("train").take(slice(_LOOKED_AT))
    except DataError:  # The cache was deleted, and any column may be whole.
        rows = np.empty((0, len(codec.owners)))
    values = codec.encoding.decode(rows)
    specs = []
    for column, own in zip(codec.columns, values, strict=True):
        tolerance = 1e-5 * column.scale
        fractional = column.categories is None and (np.abs(own - own.round()) > tolerance).any()
        name = column.name if codec.stored.get("named") else None
        specs.append(ColSpec("double" if fractional else AnyType(), name))
    return specs
