"""A monitor as ONNX: from windows of raw rows to the score of each one's last."""

import numpy as np
import torch
from torch import Tensor, nn

from aesweep.data.graph import precision
from aesweep.tasks.graph import Graph
from aesweep.tasks.monitoring.monitor import Monitor
from aesweep.tasks.trained import Trained


class _LastRow(nn.Module):
    def __init__(self, monitor: Monitor) -> None:
        super().__init__()
        self.monitor, self.origins = monitor, torch.tensor(monitor.codec.layout.origins, dtype=torch.float64)

    def forward(self, raw: Tensor, clock: Tensor | None = None) -> tuple[Tensor, Tensor]:
        shares = self.monitor((raw.double() - self.origins).float(), clock)[:, -1]
        return shares.sum(1), shares


def of_windows(trained: Trained) -> Graph:
    monitor = trained.shared(Monitor.of)
    codec = monitor.codec
    kind = precision(np.abs(codec.layout.origins) / codec.preparation.scale)
    inputs = {"input": torch.zeros(3, monitor.memory, len(codec.parts), dtype=kind)}
    if len(codec.preparation.cycle):
        inputs["time"] = torch.zeros(3, monitor.memory, dtype=torch.float64)
    return Graph(
        _LastRow(monitor),
        inputs,
        ["score", "shares"],
        {"columns": codec.parts, "threshold": monitor.threshold},
    )
