"""A model as one ONNX graph, from raw values to its reconstruction, code and anomaly score."""

import json
import warnings
from dataclasses import astuple
from pathlib import Path
from pkgutil import resolve_name

import torch
from torch import Tensor, nn

from aesweep.data.gaps import STEPS, Imputer
from aesweep.data.graph import CodecGraph
from aesweep.data.kinds import kinds
from aesweep.environment import quiet_loggers
from aesweep.errors import AesweepError, require
from aesweep.files import atomic
from aesweep.tasks.anomalies.scorer import Scorer
from aesweep.tasks.choice import function_named
from aesweep.tasks.graph import Graph
from aesweep.tasks.trained import Trained

FORMAT = 1


class _Graph(nn.Module):
    def __init__(self, trained: Trained, units: CodecGraph) -> None:
        super().__init__()
        self.trained, self.units, self.members = trained, units, nn.ModuleList(trained.members)
        self.scorer = trained.shared(Scorer.calibrated)
        self.imputer = trained.imputer and Imputer(*map(torch.tensor, astuple(trained.imputer)))
        self.names = ["reconstruction", "score", *["code"] * trained.model.network.compresses]

    def forward(self, raw: Tensor) -> tuple[Tensor, ...]:
        rows, model = self.units.to_rows(raw), self.trained.model
        missing, inputs = rows.isnan(), rows.nan_to_num()
        if self.imputer:
            steps = min(STEPS, rows.shape[1])
            inputs = self.imputer.solve(inputs.double(), missing.double(), steps, torch).float()
        code, hidden = model.encode(inputs[None])
        outputs = model.decode(code.centre, hidden)[0]
        rebuilt = self.units.to_raw(torch.where(missing, inputs, outputs) if self.imputer else outputs)
        scores = self.scorer.score_shares(inputs, missing).sum(1)
        return (rebuilt, scores, code.centre[0])[: len(self.names)]


def of_samples(trained: Trained) -> Graph:
    kind = kinds()[trained.bundle.card.data.description.kind]
    if kind.graph is None:
        raise AesweepError(f"A model trained on {kind.name} cannot be written as ONNX. Export a folder.")
    units: CodecGraph = resolve_name(kind.graph)(trained.codec)
    module, example = _Graph(trained, units), torch.zeros(3, *units.shape, dtype=units.dtype)
    return Graph(
        module, {"input": example}, module.names, {"threshold": module.scorer.threshold, **units.notes}
    )


def export(trained: Trained, path: Path) -> None:
    require("onnxscript", "Exporting to ONNX", "aesweep[onnx]")
    graph: Graph = function_named(trained.task.graph, trained.bundle.code)(trained)
    notes, samples = (
        {"format": FORMAT, "model": trained.bundle.label, **graph.notes},
        torch.export.Dim("samples"),
    )
    try:
        with warnings.catch_warnings(action="ignore"), quiet_loggers("torch.onnx"):
            program = torch.onnx.export(
                graph.module.eval(),
                tuple(graph.inputs.values()),
                input_names=list(graph.inputs),
                output_names=graph.outputs,
                dynamic_shapes=[{0: samples} for _ in graph.inputs],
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
    program.model.metadata_props.update({k: json.dumps(v) for k, v in notes.items()})
    with atomic(path) as partial:
        program.save(partial, external_data=False)
