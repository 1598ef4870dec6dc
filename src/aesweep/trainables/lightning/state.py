"""What Lightning's checkpoint leaves out, and a resumed trial needs to end where an unbroken one would."""

import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric

MOST_ITEMS = 10_000
"""A longer list is data, which the user's code makes again."""
_LIBRARIES = ("lightning.", "pytorch_lightning.", "torch.", "torchmetrics.")


def _is_plain(value: object, tensors: bool) -> bool:
    if type(value) in (list, tuple, dict):
        assert isinstance(value, list | tuple | dict)
        items = value.values() if isinstance(value, dict) else value
        return len(value) <= MOST_ITEMS and all(_is_plain(item, tensors) for item in items)
    if type(value) is Tensor:
        return tensors and not value.requires_grad and value.numel() <= MOST_ITEMS
    return value is None or isinstance(value, bool | int | float | np.number)


def _attributes(owner: object) -> dict[str, Any]:
    """Counters, best values so far and the like, which users seldom think to put in a checkpoint."""
    if type(owner).__module__.startswith(_LIBRARIES):
        return {}
    library = next((kind for kind in type(owner).__mro__ if kind.__module__.startswith(_LIBRARIES)), object)
    theirs = (
        vars(library()) if library.__name__ in ("Module", "LightningModule", "LightningDataModule") else {}
    )
    tensors = not hasattr(owner, "train_dataloader") or isinstance(owner, torch.nn.Module)
    return {
        k: v for k, v in vars(owner).items() if k not in theirs and k != "training" and _is_plain(v, tensors)
    }


def _owners(trainer: Any) -> dict[str, object]:
    owners = {f"module.{name}": each for name, each in trainer.lightning_module.named_modules()}
    owners |= {f"callback.{n}": callback for n, callback in enumerate(trainer.callbacks)}
    return owners | ({"data": trainer.datamodule} if trainer.datamodule else {})


def _generators(trainer: Any) -> Iterator[Any]:
    loaders = trainer.train_dataloader
    loaders = (
        loaders.values() if isinstance(loaders, dict) else loaders if isinstance(loaders, list) else [loaders]
    )
    parts = [getattr(loader, name, None) for loader in loaders for name in ("sampler", "dataset")]
    for owner in (*_owners(trainer).values(), *loaders, *parts):
        for value in getattr(owner, "__dict__", {}).values():
            if isinstance(
                value, torch.Generator | np.random.Generator | np.random.RandomState | random.Random
            ):
                yield value


def _state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    return generator.get_state() if hasattr(generator, "get_state") else generator.getstate()


def _set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    else:
        (generator.set_state if hasattr(generator, "set_state") else generator.setstate)(state)


def capture(trainer: Any) -> dict[str, Any]:
    owners = _owners(trainer)
    return {
        "attributes": {name: _attributes(owner) for name, owner in owners.items()},
        "metrics": {
            name: owner.metric_state | {"_update_count": owner.update_count}
            for name, owner in owners.items()
            if isinstance(owner, Metric)
        },
        "generators": list(map(_state, (random, np.random, torch.default_generator, *_generators(trainer)))),
        "cuda": torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else [],
        "logged": dict(trainer.callback_metrics),
        "should_stop": trainer.should_stop,
    }


def restore(trainer: Any, state: dict[str, Any]) -> None:
    for name, owner in _owners(trainer).items():
        vars(owner).update(state["attributes"].get(name, {}) | state["metrics"].get(name, {}))
    generators = (random, np.random, torch.default_generator, *_generators(trainer))
    for generator, own in zip(generators, state["generators"], strict=False):
        _set_state(generator, own)
    if state["cuda"] and torch.cuda.is_initialized():
        torch.cuda.set_rng_state_all(state["cuda"])
    trainer.callback_metrics.update(state["logged"])
    trainer.should_stop = state["should_stop"]


def hold_files(paths: list[str], folder: Path) -> None:
    """A segment that is then lost may have deleted the best checkpoint so far, in favour of a later one."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, path in enumerate(map(Path, paths)):
        (held := folder / str(number)).unlink(missing_ok=True)
        if path.is_file():
            _link(path, held)


def restore_files(paths: list[str], folder: Path) -> None:
    for number, path in enumerate(map(Path, paths)):
        if not path.exists() and (held := folder / str(number)).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            _link(held, path)


def _link(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except OSError:  # They lie on different file systems.
        source.copy(target)
