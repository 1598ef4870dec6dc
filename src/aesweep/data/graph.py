"""A codec's conversions as a PyTorch module, which ONNX can hold."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from aesweep.data.dataset import Array


class CodecGraph(nn.Module, ABC):
    """Built from the kind's codec."""

    shape: tuple[int, ...]
    dtype: torch.dtype
    """Of one raw sample."""
    notes: Mapping[str, object]
    """What a reader of the file must be told of its input."""

    @abstractmethod
    def to_rows(self, raw: Tensor) -> Tensor: ...

    @abstractmethod
    def to_raw(self, rows: Tensor) -> Tensor: ...


def precision(offsets: float | Array) -> torch.dtype:
    """Float32, unless values lie so many spreads from zero that it would round their differences away."""
    return torch.float64 if np.max(offsets) > 1e4 else torch.float32
