"""What a task gives to be written as ONNX."""

from dataclasses import dataclass

from torch import Tensor, nn


@dataclass(frozen=True)
class Graph:
    module: nn.Module
    inputs: dict[str, Tensor]
    """An example of each, by name. The first axis may have any length."""
    outputs: list[str]
    notes: dict[str, object]
