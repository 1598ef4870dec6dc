"""A model as one ONNX graph, from raw values to its reconstruction, code and anomaly score."""

import json
import logging
import warnings
from dataclasses import astuple
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from aesweep.data.codec import Codec
from aesweep.data.gaps import STEPS, Imputer
from aesweep.data.images.codec import ImageCodec
from aesweep.data.tables.codec import TableCodec
from aesweep.data.tables.columns import FARTHEST
from aesweep.errors import AesweepError, require
from aesweep.files import atomic
from aesweep.inference.bundle import FORMAT
from aesweep.inference.engine import Engine
from aesweep.inference.outputs import image_layout


def _precision(offsets: Any) -> torch.dtype:
    """Float32, unless values lie so many spreads from zero that it would round their differences away."""
    return torch.float64 if np.max(offsets) > 1e4 else torch.float32


class _Pixels(nn.Module):
    """[N, H, W] or [N, H, W, C], in the units that trained."""

    def __init__(self, codec: ImageCodec) -> None:
        super().__init__()
        self.codec, self.shape = codec, image_layout(codec.shape)
        self.dtype = _precision(np.abs(codec.low) / codec.span)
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


class _Columns(nn.Module):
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
        self.dtype = _precision(np.abs(encoding.centres) / encoding.scales)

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


class _Graph(nn.Module):
    def __init__(self, engine: Engine, units: _Pixels | _Columns) -> None:
        super().__init__()
        self.engine, self.units, self.members = engine, units, nn.ModuleList(engine.members)
        engine.errors(np.zeros((1, engine.model.domain.features), np.float32))  # Builds the detector.
        self.imputer = engine.imputer and Imputer(*map(torch.tensor, astuple(engine.imputer)))
        self.names = ["reconstruction", "score", *["code"] * engine.model.network.compresses]

    def forward(self, raw: Tensor) -> tuple[Tensor, ...]:
        rows, model = self.units.to_rows(raw), self.engine.model
        missing, inputs = rows.isnan(), rows.nan_to_num()
        if self.imputer:
            steps = min(STEPS, rows.shape[1])
            inputs = self.imputer.solve(inputs.double(), missing.double(), steps, torch).float()
        code, hidden = model.encode(inputs[None])
        outputs = model.decode(code.centre, hidden)[0]
        rebuilt = self.units.to_raw(torch.where(missing, inputs, outputs) if self.imputer else outputs)
        scores = self.engine.scaled_surprise(inputs, missing).sum(1)
        return (rebuilt, scores, code.centre[0])[: len(self.names)]


def export(engine: Engine, codec: Codec, path: Path) -> None:
    require("onnxscript", "Exporting to ONNX", "aesweep[onnx]")
    assert isinstance(codec, ImageCodec | TableCodec)
    units = _Pixels(codec) if isinstance(codec, ImageCodec) else _Columns(codec)
    graph = _Graph(engine, units).eval()
    notes: dict[str, Any] = {"format": FORMAT, "model": engine.bundle.label, "threshold": engine.threshold}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                graph,
                (torch.zeros(3, *units.shape, dtype=units.dtype),),
                input_names=["input"],
                output_names=graph.names,
                dynamic_shapes=[{0: torch.export.Dim("samples")}],
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        reason = str(error.__cause__ or error).strip().partition("\n")[0]
        raise AesweepError(
            f"PyTorch cannot write this network as ONNX ({reason}). Export a folder."
        ) from None
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with this machine's paths in them.
    program.model.metadata_props.update({k: json.dumps(v) for k, v in (notes | units.notes).items()})
    with atomic(path) as partial:
        program.save(partial, external_data=False)
