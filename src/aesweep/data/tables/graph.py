"""Tables in and out of an ONNX graph."""

import numpy as np
import torch
from torch import Tensor

from aesweep.data.graph import CodecGraph, precision
from aesweep.data.tables.codec import TableCodec
from aesweep.data.tables.columns import FARTHEST


class Columns(CodecGraph):
    """[N, columns], with a category given by its position in the column's list."""

    def __init__(self, codec: TableCodec) -> None:
        super().__init__()
        encoding, self.shape = codec.encoding, (len(codec.columns),)
        self.notes = {
            "columns": codec.parts,
            "categories": {c.name: c.categories for c in codec.columns if c.categories is not None},
        }
        self.spans = {n: encoding.features_of(n) for n, c in enumerate(codec.columns) if c.categories}
        self.owners, self.firsts = torch.tensor(encoding.owners), torch.tensor(encoding.starts[:-1])
        self.centres, self.scales = (torch.tensor(v).double() for v in (encoding.centres, encoding.scales))
        self.categorical = torch.tensor(np.isin(encoding.owners, list(self.spans)))
        self.positions = (torch.arange(len(self.owners)) - self.firsts[self.owners]).float()
        self.constant, self.slack = torch.tensor(encoding.constant), torch.tensor(encoding.slack)
        self.dtype = precision(np.abs(encoding.centres) / encoding.scales)

    def to_rows(self, raw: Tensor) -> Tensor:
        offsets = raw.double() - self.centres
        changed = (offsets.abs() > self.slack).float()
        scaled = (offsets / self.scales).clamp(-FARTHEST, FARTHEST).float()
        scaled = torch.where(self.constant, changed, scaled)[:, self.owners]
        chosen = (raw.float()[:, self.owners] == self.positions).float()
        gaps = raw.isnan()[:, self.owners]
        return torch.where(gaps, torch.nan, torch.where(self.categorical, chosen, scaled))

    def to_raw(self, rows: Tensor) -> Tensor:
        raw = rows[:, self.firsts].double() * self.scales * ~self.constant + self.centres
        for column, span in self.spans.items():
            chosen = rows[:, int(span.start) : int(span.stop)].argmax(1, keepdim=True).double()
            raw = torch.where(torch.arange(raw.shape[1]) == column, chosen, raw)
        return raw.to(self.dtype)
