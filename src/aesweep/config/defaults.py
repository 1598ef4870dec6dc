"""What `auto` means for each key that has it, given the rest of the trial and the size of the data."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aesweep.data.dataset import Dataset
from aesweep.parts import TARGET
from aesweep.spec import ModelSpec, TrialSpec

DEFAULTS = 2
"""Goes up when `auto`, or a shipped sweep file, would train otherwise. A sweep keeps the one it began
with."""
FORMER_FILES = Path(__file__).with_name("defaults_1")
"""The shipped sweep files that were otherwise under version 1."""
AUTO = "auto"
PLAIN: dict[str, Any] = {
    "model.activation": "relu",
    "model.linear_path": False,
    "model.l1_scaled": False,
    "model.vary_noise": False,
    "optimizer.name": "adam",
    "optimizer.lr": 1e-3,
    "optimizer.schedule": "constant",
    "data.batch_size": 64,
}
"""The keys that may be `auto`, with what they are under version 1, and where nothing better applies."""

SOAP_RATE, RATE_FEATURES, RATE_WIDTH = 0.01, 1024, 128
"""Beyond this many inputs, or hidden units, the rate falls with the root of their number."""
STEPS_PER_EPOCH, LARGEST_BATCH, BATCH_VALUES = 200, 512, 1 << 19
DIRECTION_RATE = 0.08
"""For a dictionary, as a share of a unit direction's usual entry."""
_SHIPPED = ModelSpec()


@dataclass(frozen=True)
class Size:
    """Of the training split. The defaults stand in until the data has been read."""

    rows: int = 1
    features: int = 784

    @classmethod
    def of(cls, dataset: Dataset) -> Size:
        return cls(len(dataset.split("train")), dataset.domain.features)


def decided(spec: TrialSpec, undecided: set[str], size: Size, may_copy: bool) -> dict[str, Any]:
    """A value for each `undecided` key, which has its plain one in `spec`.

    `may_copy` is whether the model may begin by passing its input on, as far as its code allows.
    """
    model, optimizer = spec.model, spec.optimizer
    ours = _is_shipped(model.network) and not optimizer.own and spec.trainer.accelerator != "mps"
    soap = ours if "optimizer.name" in undecided else optimizer.name == "soap" and not optimizer.own
    crowding = max(1, size.features / RATE_FEATURES, max(model.hidden, default=0) / RATE_WIDTH)
    rate = SOAP_RATE / math.sqrt(crowding) if soap else None
    if str(model.network.get(TARGET)).endswith("dictionary.Dictionary"):
        rate = DIRECTION_RATE / math.sqrt(size.features)
    better = {
        "model.activation": "silu" if model.l1_layer == "code" else None,  # Only a ReLU gives exact zeros.
        "model.linear_path": may_copy and _suits_a_linear_path(model),
        "model.l1_scaled": True,
        "model.vary_noise": _is_shipped(model.corruption),
        "optimizer.name": "soap" if soap else None,
        "optimizer.lr": rate and float(f"{rate:.2g}"),
        "optimizer.schedule": "linear" if soap else None,
        "data.batch_size": batch_size(size),
    }
    return {key: better[key] or PLAIN[key] for key in undecided}


def _is_shipped(part: dict[str, Any]) -> bool:
    target = str(part.get(TARGET))
    return target.startswith("aesweep.") and not target.endswith(".Custom")


def _suits_a_linear_path(model: ModelSpec) -> bool:
    """PCA is the best linear answer to a dense code under squared error, and to no other."""
    parts = ("network", "bottleneck", "loss")
    return (
        all(getattr(model, part).get(TARGET) == getattr(_SHIPPED, part)[TARGET] for part in parts)
        and model.code_activation in ("linear", "relu")
        and model.output_activation in ("auto", "linear")
        and not (model.tied or model.pretraining)
    )


def batch_size(size: Size) -> int:
    wanted = min(size.rows // STEPS_PER_EPOCH, LARGEST_BATCH, BATCH_VALUES // size.features)
    return max(int(PLAIN["data.batch_size"]), 1 << max(0, wanted.bit_length() - 1))
