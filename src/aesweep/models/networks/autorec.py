"""AutoRec (Sedhain et al., 2015), for the residuals that user and item biases leave of ratings."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from aesweep.errors import ConfigError
from aesweep.models.batch import Batch, Cells
from aesweep.models.losses import Loss
from aesweep.models.matmul import affine
from aesweep.models.networks.base import Layout, Network
from aesweep.spec import Domain

FEW = 4
"""Added to a row's number of ratings, so that a row with hardly any has a weak code."""
DENSE_SHARE = 0.03
"""With more of a batch observed than this, products of whole rows beat gathering each rating's weights."""


def _spread(domain: Domain) -> float:
    """About one standard deviation of the residuals, which frees every setting from the rating scale."""
    return (domain.high - domain.low) / 9 or 1.0


def _small(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.randn(shape) * 0.01)


class AutoRec(Network):
    """One layer each way. An input of zero is an unknown rating.

    As in SVD++ (Koren, 2008), the code also reads which ratings exist, and its sums are divided by the root
    of their number, so that one weight decay suits rows with five ratings and with five thousand.
    """

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        if layout.spec.hidden or layout.spec.tied:
            raise ConfigError("AutoRec has only its code, so model.hidden and model.tied do not apply.")
        members, features, units = layout.members, layout.domain.features, layout.width * layout.heads
        self.spread = _spread(layout.domain)
        self.by_rating, self.by_presence = _small(members, features, units), _small(members, features, units)
        self.code_bias = nn.Parameter(torch.full((members, 1, units), layout.code_offset))
        self.decoder = _small(members, features, layout.width)
        self.output_bias = nn.Parameter(torch.zeros(members, 1, features))

    def encode(self, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        present, none = x.detach().sign().abs_(), torch.zeros_like(self.code_bias)
        sums = affine(x, self.by_rating, none) / self.spread + affine(present, self.by_presence, none)
        return self._head(sums, present.sum(-1, keepdim=True)), []

    def _head(self, sums: Tensor, counts: Tensor) -> Tensor:
        return torch.addcmul(self.code_bias, sums, (counts + FEW).rsqrt(), value=FEW)

    def decode(self, code: Tensor, hidden: list[Tensor]) -> Tensor:
        return affine(code * self.spread, self.decoder.mT, self.output_bias * self.spread)

    def prefers_cells(self, batch: Batch) -> bool:
        # A GPU is faster on whole rows, whose fixed shapes also let it replay a step.
        observed = batch.observed
        return observed is not None and observed.is_cpu and bool(observed.mean() < DENSE_SHARE)

    def encode_cells(self, x: Tensor, cells: Cells) -> tuple[Tensor, list[Tensor]]:
        rows, columns, count = cells
        starts = torch.searchsorted(rows, torch.arange(count))
        values = x[:, 0].expand(len(self.code_bias), -1)
        present = values.sign().abs()

        def summed(weights: Tensor, factors: Tensor) -> Tensor:
            pairs = zip(weights, factors, strict=True)
            return torch.stack(
                [F.embedding_bag(columns, w, starts, mode="sum", per_sample_weights=f) for w, f in pairs]
            )

        sums = summed(self.by_rating, values / self.spread) + summed(self.by_presence, present)
        counts = present.new_zeros(len(present), count).index_add_(1, rows, present)
        return self._head(sums, counts[..., None]), []

    def decode_cells(self, code: Tensor, cells: Cells) -> Tensor:
        rows, columns, _ = cells
        products = (code.index_select(1, rows) * self.decoder.index_select(1, columns)).sum(-1)
        return (products[:, None] + self.output_bias.index_select(2, columns)) * self.spread


class RatingError(Loss):
    """The squared error in units of the residuals' spread."""

    nats_per_unit = 0.5

    def __init__(self, domain: Domain, output_activation: str) -> None:
        super().__init__()
        if output_activation != "linear":
            raise ConfigError("This loss needs model.output_activation=linear.")
        self.spread = _spread(domain)
        self.nats_offset = 0.5 * math.log(2 * math.pi * self.spread**2)

    def forward(self, logits: Tensor, targets: Tensor) -> Tensor:
        return F.mse_loss(logits, targets, reduction="none").div_(self.spread**2)
