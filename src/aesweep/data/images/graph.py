"""Images in and out of an ONNX graph."""

import numpy as np
from torch import Tensor

from aesweep.data.graph import CodecGraph, precision
from aesweep.data.images.codec import ImageCodec


class Pixels(CodecGraph):
    """[N, H, W] or [N, H, W, C], in the units that trained."""

    def __init__(self, codec: ImageCodec) -> None:
        super().__init__()
        self.codec, self.shape = codec, codec.layout
        self.dtype = precision(np.abs(codec.low) / codec.span)
        self.notes = {"black": codec.low, "white": codec.low + codec.span}

    def to_rows(self, raw: Tensor) -> Tensor:
        planes = raw.permute(0, 3, 1, 2) if len(self.shape) == 3 else raw
        rows: Tensor = (planes.flatten(1) - self.codec.low) / self.codec.span
        return rows.float()

    def to_raw(self, rows: Tensor) -> Tensor:
        planes: Tensor = (rows.to(self.dtype) * self.codec.span + self.codec.low).unflatten(
            1, self.codec.shape
        )
        return planes.permute(0, 2, 3, 1) if len(self.shape) == 3 else planes[:, 0]
