"""A user's own LightningDataModule as a source."""

import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from aesweep.data.dataset import Array, Description, SplitName, hold_out, row_hashes, write_split
from aesweep.data.source import Source
from aesweep.errors import DataError
from aesweep.parts import TARGET, Part, build

Samples = tuple[Array, Array | None]


@dataclass(frozen=True, kw_only=True)
class FromDataModule(Source):
    """Reads each loader once. Batches are inputs, or (inputs, integer labels, ...).

    A split that the module has no loader for is held out of the training samples.
    """

    module: Part

    def contents(self) -> str:
        return uuid.uuid4().hex  # Code can yield anything, so only reading it again tells.

    def write(self, folder: Path) -> Description:
        import torch

        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(self.split_seed)
            module = build(self.module)
            module.prepare_data()
            module.setup("fit")
            inputs, labels = _drain(module.train_dataloader())
            name: SplitName
            for name in ("test", "val"):
                if _defines(module, f"{name}_dataloader"):
                    if name == "test":
                        write_split(folder, name, *_test_samples(module))
                    else:
                        write_split(folder, name, *_drain(module.val_dataloader()))
                    continue
                kept, held = hold_out(len(inputs), self.val_fraction, self.split_seed, row_hashes(inputs))
                write_split(folder, name, inputs[held], None if labels is None else labels[held])
                inputs, labels = inputs[kept], None if labels is None else labels[kept]
        write_split(folder, "train", inputs, labels)
        classes = () if labels is None else tuple(map(str, range(labels.max() + 1)))
        shape = inputs.shape[1:]
        kind = "images" if len(shape) == 3 else "table"
        return Description(self.module[TARGET].rpartition(".")[2], kind, shape, classes=classes)


def _test_samples(module: Any) -> Samples:
    import torch

    with torch.random.fork_rng(devices=[]):  # Or what it draws would change the validation rows.
        torch.manual_seed(int(torch.randint(2**31, ())))
        module.setup("test")
        return _drain(module.test_dataloader())


def _defines(module: object, method: str) -> bool:
    """Whether the method is the user's own, under either of Lightning's two package names."""
    owner = getattr(getattr(module, method, None), "__module__", "lightning")
    return method in vars(module) or owner.partition(".")[0] not in ("lightning", "pytorch_lightning")


def _drain(loader: Any) -> Samples:
    batches = [batch if isinstance(batch, list | tuple) else [batch] for batch in loader]
    if not batches or isinstance(batches[0][0], dict):
        raise DataError("A data module's loaders must yield tensors, or tuples that start with one.")
    inputs = np.concatenate([np.asarray(batch[0], np.float32) for batch in batches])
    if len(batches[0]) == 1:
        return inputs, None
    labels = np.concatenate([np.asarray(batch[1]) for batch in batches])
    return inputs, labels if labels.ndim == 1 and labels.dtype.kind in "iub" else None
