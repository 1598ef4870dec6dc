"""Feeding a GPU without making the host wait for it."""

from functools import lru_cache
from pathlib import Path

import torch
from torch import Tensor

from aesweep.data.dataset import Array, Dataset, Split, SplitName
from aesweep.loaders import SplitLoader

RESIDENT_SHARE = 0.25
"""A split stays on the GPU if it takes no more than this share of the memory that is free."""


def _send(array: Array, device: torch.device) -> Tensor:
    """A copy from ordinary memory would wait for all the steps that are queued on the GPU."""
    tensor = torch.from_numpy(array)
    return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)


@lru_cache(maxsize=2)
def _resident(folder: Path, name: SplitName, device: torch.device) -> Tensor | None:
    """A split as stored, so pixels stay bytes. A worker keeps it from one segment to the next."""
    split = Dataset(folder).split(name)
    if split.stored.nbytes > RESIDENT_SHARE * _free_bytes(device):
        return None
    with torch.inference_mode(False):
        whole = torch.empty(split.stored.shape, dtype=torch.tensor(split.stored[:0]).dtype, device=device)
        for block in split.blocks():
            whole[block] = torch.tensor(split.stored[block])
    return whole


def _free_bytes(device: torch.device) -> int:
    return torch.cuda.mem_get_info(device)[0]


class DeviceLoader(SplitLoader):
    """Rows are gathered on the device if the split fits there, and streamed to it otherwise."""

    def __init__(self, dataset: Dataset, name: SplitName, device: torch.device, dtype: torch.dtype) -> None:
        super().__init__(dataset, name, device, dtype)
        # PyTorch cannot index the wider unsigned types on a GPU.
        gathers = type(self.split) is Split and self.split.stored.dtype not in ("u2", "u4", "u8")
        self.resident = _resident(dataset.folder, name, device) if gathers else None

    def _tensor(self, values: Array) -> Tensor:
        return _send(values, self.device).to(self.dtype)

    def rows(self, which: Array | slice) -> Tensor:
        if self.resident is None:
            return super().rows(which)
        stored = self.resident[which if isinstance(which, slice) else _send(which, self.device)]
        return (stored.float() / self.split.divisor).to(self.dtype)
