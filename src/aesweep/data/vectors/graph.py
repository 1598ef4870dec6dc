"""Vectors in and out of an ONNX graph."""

import torch
from torch import Tensor

from aesweep.data.graph import CodecGraph
from aesweep.data.vectors.codec import VectorCodec


class Scaled(CodecGraph):
    def __init__(self, codec: VectorCodec) -> None:
        super().__init__()
        self.scale, self.shape, self.dtype, self.notes = codec.scale, codec.shape, torch.float32, {}

    def to_rows(self, raw: Tensor) -> Tensor:
        return raw / self.scale

    def to_raw(self, rows: Tensor) -> Tensor:
        return rows * self.scale
