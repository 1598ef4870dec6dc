"""A user's Lightning callbacks: building them, keeping their state between segments, and their metrics."""

import io
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from pytorch_lightning import callbacks
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins.io import TorchCheckpointIO

from aesweep.data.dataset import Array
from aesweep.errors import ConfigError
from aesweep.parts import TARGET, build
from aesweep.spec import TrainerSpec

REFUSED = {
    callbacks.BatchSizeFinder: "search data.batch_size instead",
    callbacks.LearningRateFinder: "search optimizer.lr instead",
    callbacks.BasePredictionWriter: "a trial predicts nothing; use aesweep encode or reconstruct",
    callbacks.BackboneFinetuning: "the model has no backbone",
    callbacks.ModelPruning: "it renames the weights, which could then not be saved",
}
IN_MEMORY = "segment.ckpt"


def build_callbacks(spec: TrainerSpec) -> list[pl.Callback]:
    built = []
    for name, part in spec.callbacks.items():
        # Lightning ships the same callbacks under two package names, whose classes do not mix.
        target = re.sub(r"^lightning\.pytorch\.", "pytorch_lightning.", str(part.get(TARGET)))
        callback = build(part | {TARGET: target} if TARGET in part else part)
        reason = next((why for kind, why in REFUSED.items() if isinstance(callback, kind)), None)
        if not isinstance(callback, pl.Callback):
            reason = "it does not derive from pytorch_lightning.Callback"
        if reason:
            raise ConfigError(f"trainer.callbacks.{name}: {part[TARGET]} cannot be used: {reason}.")
        built.append(callback)
    return built


def separate_files(built: list[pl.Callback], folder: Path, alone: bool) -> None:
    """Checkpoints go to the trial's `folder`, or below a `dirpath` that other trials have too."""
    for callback in built:
        if isinstance(callback, callbacks.ModelCheckpoint) and not (alone and callback.dirpath):
            callback.dirpath = str(Path(callback.dirpath, folder.name) if callback.dirpath else folder)


class SegmentState(TorchCheckpointIO):
    """Lightning's checkpoint, as bytes that travel with the member's.

    `saver` must be the first callback, so that it runs before others change the weights for the end.
    """

    def __init__(self, state: Array | None) -> None:
        self.state, self.wanted = state, False
        self.saver = callbacks.LambdaCallback(on_train_end=self._save)

    def _save(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if self.wanted:
            trainer.save_checkpoint(IN_MEMORY)

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        if path != IN_MEMORY:
            return super().save_checkpoint(checkpoint, path, storage_options)
        torch.save(checkpoint, buffer := io.BytesIO())
        self.state = np.frombuffer(buffer.getvalue(), np.uint8)
        return None

    def load_checkpoint(self, path: object, *_: object, **__: object) -> dict[str, Any]:
        assert self.state is not None
        return dict(torch.load(io.BytesIO(self.state.tobytes()), "cpu", weights_only=True))


class LatestMetrics(Logger):
    """The last value of all that callbacks log, under `train/`, to join the epoch's scores."""

    name, version = "", ""

    def __init__(self) -> None:
        super().__init__()
        self.latest: dict[str, float] = {}

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        for key, value in metrics.items():
            if key != "epoch" and math.isfinite(value):
                self.latest["train/" + re.sub(r"[^\w\- ]", "_", key.removeprefix("train/"))] = float(value)

    def log_hyperparams(self, *_: object, **__: object) -> None:
        """The trial's config holds them."""
