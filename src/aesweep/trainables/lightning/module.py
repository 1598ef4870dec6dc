"""Training a user's LightningModule, on their DataModule or on a prepared data set."""

import inspect
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from aesweep.data.dataset import Dataset, SplitName
from aesweep.errors import ConfigError, suggest
from aesweep.interpolation import revealed
from aesweep.loaders import SplitLoader
from aesweep.parts import PARTIAL, TARGET, build, locate, nested_parts
from aesweep.spec import OwnTraining
from aesweep.trainables.lightning.interception import PACKAGES
from aesweep.trainables.lightning.trial import Trial

BATCH_SIZE = 64
_NOT_LIGHTNINGS = ("steps_per_epoch", "patience", "cuda_graphs", "start_from", "callbacks")


class Rows(torch.utils.data.Dataset[tuple[Tensor, Tensor]]):
    """A split's samples in their own shape, each with its label or -1."""

    def __init__(self, dataset: Dataset, name: SplitName) -> None:
        self.loader, self.shape = SplitLoader(dataset, name), dataset.domain.shape

    def __len__(self) -> int:
        return len(self.loader)

    def __getitems__(self, rows: list[int]) -> tuple[Tensor, Tensor]:
        which, labels = np.array(rows), self.loader.split.labels
        inputs = self.loader.inputs(which).view(-1, *self.shape)
        return inputs, torch.full((len(rows),), -1) if labels is None else torch.tensor(labels[which])


def _is_prepared(own: OwnTraining) -> bool:
    return str(own.config["data"][TARGET]).startswith("aesweep.data.")


def _class_of(own: OwnTraining) -> Any:
    part = own.config["model"]
    return getattr(locate(part), "load", lambda *_: locate(part))(*part.get("_args_", ())[:1])


def _package(own: OwnTraining) -> Any:
    kind = _class_of(own)
    packages = [sys.modules[name] for name in PACKAGES if name in sys.modules]
    for package in packages:
        if isinstance(kind, type) and issubclass(kind, package.LightningModule):
            return package
    raise ConfigError(
        f"model.{TARGET} must name a LightningModule class. For plain modules, use model.network."
    )


def warm(own: OwnTraining, data: Path) -> None:
    os.chdir(own.root)
    for part in nested_parts(own.config):
        locate(part)


def check(own: OwnTraining, data: Path) -> None:
    known = inspect.signature(_package(own).Trainer).parameters.keys() | set(_NOT_LIGHTNINGS)
    for key in own.config["trainer"].keys() - known:
        raise ConfigError(f"There is no key 'trainer.{key}'. {suggest(key, known)}")
    names = inspect.signature(_class_of(own)).parameters
    if not any(each.kind == each.VAR_KEYWORD for each in names.values()):
        for key in (key for key in own.config["model"] if not key.startswith("_") and key not in names):
            raise ConfigError(f"{_class_of(own).__name__} has no setting '{key}'. {suggest(key, names)}")
    if not _is_prepared(own):
        build(revealed(own.config, "data") | {PARTIAL: True})


def _trainer(own: OwnTraining, trial: Trial) -> Any:
    package, settings = _package(own), revealed(own.config, "trainer")
    callbacks = list(map(build, settings["callbacks"].values()))
    if settings["patience"]:
        key, _, mode = own.config["sweep"]["objectives"][0].rpartition(":")
        callbacks += [
            package.callbacks.EarlyStopping(key, patience=settings["patience"], mode=mode),
            package.callbacks.ModelCheckpoint(monitor=key, mode=mode),
        ]
    ours = {
        "callbacks": callbacks,
        "limit_train_batches": settings["steps_per_epoch"],
        "default_root_dir": trial.files,
        "logger": package.loggers.MLFlowLogger(),
        "enable_progress_bar": False,
        "enable_checkpointing": any(isinstance(each, package.callbacks.Checkpoint) for each in callbacks),
    }
    theirs = {key: value for key, value in settings.items() if key not in _NOT_LIGHTNINGS}
    return build({TARGET: f"{package.__name__}.Trainer"} | ours | theirs)


def run(own: OwnTraining, seed: int, data: Path, trial: Trial) -> None:
    offered: dict[str, object] = {}
    if _is_prepared(own):
        dataset, size = Dataset(data, own.config["data"].get("window")), own.config["data"].get("batch_size")
        size = size if isinstance(size, int) else BATCH_SIZE
        train, val, test = (
            DataLoader(Rows(dataset, name), size, shuffle=name == "train", collate_fn=tuple)
            for name in ("train", "val", "test")
        )
        fitting, testing = {"train_dataloaders": train, "val_dataloaders": val}, {"dataloaders": test}
        offered = {"shape": dataset.domain.shape, "features": dataset.domain.features}
        offered["classes"] = len(dataset.description.classes)
    else:
        fitting = testing = {"datamodule": build(revealed(own.config, "data"))}
    names = inspect.signature(_class_of(own)).parameters
    module = build(
        {key: value for key, value in offered.items() if key in names} | revealed(own.config, "model")
    )
    trainer = _trainer(own, trial)
    trainer.fit(module, **fitting)
    overrides = _package(own).utilities.model_helpers.is_overridden
    if overrides("test_step", module) and (
        _is_prepared(own) or overrides("test_dataloader", testing["datamodule"])
    ):
        trainer.test(module, **testing, ckpt_path=trial.best_path or None, verbose=False)
