"""What every network provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from torch import Tensor, nn

from aesweep.models.batch import Batch, Cells
from aesweep.spec import Domain, ModelSpec


@dataclass(frozen=True)
class Layout:
    """The sizes that a network is built to."""

    spec: ModelSpec
    domain: Domain
    members: int
    width: int
    """The largest code in the cohort, W."""
    heads: int
    """How many numbers the bottleneck wants for each code unit."""

    @property
    def code_offset(self) -> float:
        """Added to the code's first bias, so that ReLU units begin well inside their live range."""
        return 1.0 if self.spec.code_activation == "relu" else 0.0


@dataclass(frozen=True)
class Components:
    """The leading principal components of the training rows."""

    axes: Tensor
    """[F, C]"""
    spreads: Tensor
    """[C], the standard deviation along each."""


class Network(nn.Module, ABC):
    has_linear_path = False
    """Whether it can start from PCA, as `model.linear_path` asks."""
    fuses = True
    """Whether members can train as one cohort."""
    map_values = 0
    """How many values of feature maps the encoder holds for one sample."""
    compresses = True
    """Whether everything that the decoder sees passes through the code."""
    revives = False
    """Whether it has the two methods for dead units."""

    @abstractmethod
    def encode(self, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        """x [K or 1, B, F] -> the code's input [K, B, W * heads], and the hidden layers [K, B, ...].

        A unit's heads lie side by side, so that a smaller member's weights are a corner of the cohort's.
        """

    @abstractmethod
    def decode(self, code: Tensor, hidden: list[Tensor]) -> Tensor:
        """code [K, B, W] -> the output before its activation, [K, B, F]."""

    def encode_along(self, rows: Tensor, window: int) -> tuple[Tensor, list[Tensor]]:
        """As `encode` for a cohort of one, of every whole window in rows [N, T, C]."""
        return self.encode(rows.unfold(1, window, 1).mT.flatten(2).flatten(0, 1)[None])

    def decode_last(self, code: Tensor, hidden: list[Tensor], sensors: int) -> Tensor:
        """[1, B, sensors], the last row of each window that `decode` gives."""
        return self.decode(code, hidden)[..., -sensors:]

    def gains(self, probes: Tensor) -> Tensor | None:
        """[K, 1, W], how far each code unit moves the output, if that is known without a backward pass.

        `probes` [N, F] are standard normal.
        """
        return None

    def constrain(self) -> None:
        """Put the weights back where they belong, after an optimiser step."""

    def silent_units(self, rows: Tensor) -> Tensor:
        """[K, W], those that have not fired in so many training rows, [K, 1]."""
        raise NotImplementedError

    def revive(self, silent: Tensor, residuals: Tensor) -> None:
        """Start these units anew, given what is missing from some reconstructions, [K, B, F]."""
        raise NotImplementedError

    def prefers_cells(self, batch: Batch) -> bool:
        """Whether to train on this batch's observed values alone, through the two methods below."""
        return False

    def encode_cells(self, x: Tensor, cells: Cells) -> tuple[Tensor, list[Tensor]]:
        """As `encode`, of the rows that hold x [K or 1, 1, N] at `cells` and zero elsewhere."""
        raise NotImplementedError

    def decode_cells(self, code: Tensor, cells: Cells) -> Tensor:
        """[K, 1, N], what `decode` gives at `cells`."""
        raise NotImplementedError

    def start_at(self, mean: Tensor, output: Tensor) -> None:
        """Fit an untrained network to the mean row [F], which `output` gives before the output activation."""

    def start_from(self, components: Components) -> None:
        """After `start_at`, make a network that has a linear path compute PCA."""
        raise NotImplementedError
