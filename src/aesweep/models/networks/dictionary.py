"""One layer each way, whose decoder is a set of unit directions: a sparse autoencoder's dictionary."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from aesweep.errors import ConfigError
from aesweep.models.networks.base import Layout, Network
from aesweep.models.sparse_products import analyse, synthesise


class Dictionary(Network):
    """The encoder starts as the decoder's transpose, scaled down so that all the units together do not
    overshoot, and with no bias: a bias of 1 would keep every unit on."""

    revives = True
    centre: Tensor
    idle: Tensor

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        spec, members, features = layout.spec, layout.members, layout.domain.features
        if spec.hidden or spec.tied or layout.heads > 1 or spec.code_activation != "relu":
            raise ConfigError("A dictionary has a ReLU code, no hidden layer and no tied weights.")
        directions = F.normalize(torch.randn(members, layout.width, features), dim=2)
        self.directions, self.detectors = (
            nn.Parameter(directions),
            nn.Parameter(directions * min(0.25, 2 * features / layout.width)),
        )
        self.reach = features**0.5
        """The code's bias is stored as the weight of an input as long as a row, so that it learns as fast."""
        self.code_bias = nn.Parameter(torch.zeros(members, 1, layout.width))
        self.bias = nn.Parameter(torch.zeros(members, 1, features))
        self.register_buffer("centre", torch.zeros(members, 1, features))
        self.register_buffer("idle", torch.zeros(members, 1, layout.width))
        """For how many training rows each unit has been silent."""

    def encode(self, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        return analyse(x - self.centre[:1], self.detectors).add_(self.code_bias, alpha=self.reach), []

    def decode(self, code: Tensor, hidden: list[Tensor]) -> Tensor:
        if self.training and torch.is_grad_enabled():
            self.idle.add_(code.shape[1]).mul_(code.detach().amax(1, keepdim=True) == 0)
        return synthesise(code, self.directions) + self.bias

    def gains(self, probes: Tensor) -> Tensor:
        return torch.ones_like(self.idle)

    def start_at(self, mean: Tensor, output: Tensor) -> None:
        self.centre.copy_(mean)
        self.bias.copy_(output)

    def constrain(self) -> None:
        self.directions.div_(torch.linalg.vector_norm(self.directions, dim=2, keepdim=True).clamp_(min=1e-12))

    def silent_units(self, rows: Tensor) -> Tensor:
        return self.idle[:, 0] >= rows

    def revive(self, silent: Tensor, residuals: Tensor) -> None:
        """Each takes the direction of what is missing from one of the worst rows."""
        for member, (own, missing) in enumerate(zip(silent, residuals, strict=True)):
            units = own.nonzero()[: len(missing) // 2, 0]
            directions = F.normalize(missing[missing.norm(dim=1).topk(len(units)).indices], dim=1)
            living = self.detectors[member, ~own & self.directions[member].any(1)]
            length = living.norm(dim=1).median().nan_to_num(1)
            self.directions[member, units], self.detectors[member, units] = directions, length * directions
            self.code_bias[member, 0, units] = self.idle[member, 0, units] = 0
