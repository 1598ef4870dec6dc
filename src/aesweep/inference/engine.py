"""A bundle's networks, run on prepared rows in blocks that stay in the processor's cache."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from aesweep.data.dataset import BLOCK_VALUES, Array
from aesweep.errors import AesweepError
from aesweep.inference.bundle import Bundle
from aesweep.models.anomaly import Detector, surprise
from aesweep.models.autoencoder import Autoencoder
from aesweep.models.quantiser import MOST_UNITS, Quantiser
from aesweep.models.weights import restore
from aesweep.parts import TARGET, locate

STEP_VALUES, STEP_ROWS = 1 << 18, 1024


class Engine:
    """Rows are float32 [N, F] with NaN for a missing value, and codes [N, W]."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.model = self._member(0)
        self._step = min(STEP_ROWS, max(1, STEP_VALUES // self.model.domain.features))

    def _member(self, index: int) -> Autoencoder:
        weights = self.bundle.group(f"member{index}")
        return restore([self.bundle.specs[index]], self.bundle.domain, [weights]).requires_grad_(False)

    @cached_property
    def members(self) -> list[Autoencoder]:
        return [self.model, *map(self._member, range(1, len(self.bundle.specs)))]

    @torch.no_grad()
    def _blockwise(self, function: Callable[[Tensor], Tensor], values: Array, width: int) -> Array:
        result = torch.empty(len(values), width)
        for start in range(0, len(values), self._step):
            result[start : start + self._step] = function(torch.tensor(values[start : start + self._step]))
        return result.numpy()

    def require_code(self, verb: str) -> None:
        if not self.model.network.compresses:
            raise AesweepError(
                f"Cannot {verb} with {self.bundle.label}: its skips carry the input past the code, so the "
                "code does not stand for a sample. It can reconstruct, denoise and score."
            )

    def encode(self, rows: Array) -> Array:
        self.require_code("encode")
        model = self.model
        return self._blockwise(lambda x: model.encode(x.nan_to_num_()[None])[0].centre[0], rows, model.width)

    def decode(self, codes: Array) -> Array:
        return self._blockwise(
            lambda code: self.model.decode(code[None])[0], codes, self.model.domain.features
        )

    def reconstruct(self, rows: Array) -> Array:
        return self._blockwise(lambda x: self.model(x.nan_to_num_()[None])[0], rows, rows.shape[1])

    def fitted(self, group: str) -> dict[str, Array]:
        if arrays := self.bundle.group(group):
            return arrays
        if group != "detector" and self.model.width > MOST_UNITS:
            raise AesweepError(
                f"A {group} is fitted to at most {MOST_UNITS} code units, not {self.model.width}."
            )
        raise AesweepError(
            f"{self.bundle.label} has no {group}, and the decoded data that it is fitted to is gone from "
            "outputs/.data. Run the sweep's command again: it trains nothing twice."
        )

    @cached_property
    def threshold(self) -> float:
        return float(self.fitted("detector")["threshold"][0])

    @cached_property
    def quantiser(self) -> Quantiser:
        return Quantiser(**self.fitted("quantiser"))

    @cached_property
    def surprise(self) -> Callable[[Tensor], Tensor]:
        """Rows to each value's share of the score, before that is scaled."""
        fitted = self.bundle.group("whitened")
        if not fitted:
            return lambda rows: surprise(self.model, rows)[0]
        return Detector(
            self.members, **{name: torch.tensor(array) for name, array in fitted.items()}
        ).surprise

    @cached_property
    def _scale(self) -> float:
        return float(self.fitted("detector")["scale"][0])

    def scaled_surprise(self, rows: Tensor) -> Tensor:
        # NaN comes only from a value so large that it overflows.
        return (self._scale * self.surprise(rows)).nan_to_num(nan=torch.inf, posinf=torch.inf)

    def errors(self, rows: Array) -> Array:
        """[N, F], each value's share of its row's anomaly score."""
        return self._blockwise(self.scaled_surprise, rows, rows.shape[1])

    @property
    def piece_rows(self) -> int:
        """How many rows, or codes, to hold at once."""
        return max(1, BLOCK_VALUES // max(self.model.domain.features, self.model.width))

    def sample_rows(self, count: int, seed: int, mixture: bool = False) -> Iterator[Array]:
        """From the prior if the model has one and `mixture` is not asked for."""
        self.require_code("sample")
        random = np.random.default_rng(seed)
        for start in range(0, count, self.piece_rows):
            size = min(self.piece_rows, count - start)
            if self.model.bottleneck.has_posterior and not mixture:
                yield self.decode(random.standard_normal((size, self.model.width), np.float32))
            else:
                yield self.decode(self._mixture_codes(size, random))

    def _mixture_codes(self, count: int, random: np.random.Generator) -> Array:
        mixture = self.fitted("mixture")
        chosen = random.choice(len(mixture["weights"]), count, p=mixture["weights"])
        positions = random.standard_normal((count, mixture["means"].shape[1]))
        for number, (mean, scale) in enumerate(zip(mixture["means"], mixture["scales"], strict=True)):
            positions[chosen == number] = positions[chosen == number] @ scale.T + mean
        codes: Array = self.quantiser.from_axes(positions).clip(*mixture["range"].astype(np.float32))
        return codes


def require_modules(part: Any) -> None:
    """A model from elsewhere is data: it may name PyTorch modules, and no other code to call."""
    if isinstance(part, dict) and TARGET in part:
        target = locate(part)
        if not (isinstance(target, type) and issubclass(target, nn.Module)):
            raise AesweepError(f"The model names {part[TARGET]}, which is not a PyTorch module class.")
    for inner in part.values() if isinstance(part, dict) else part if isinstance(part, list) else ():
        require_modules(inner)
