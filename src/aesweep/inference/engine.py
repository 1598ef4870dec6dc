"""A bundle's networks, run on prepared rows in blocks that stay in the processor's cache."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from aesweep import own_code
from aesweep.data.dataset import BLOCK_VALUES, Array, slices
from aesweep.data.gaps import Imputer
from aesweep.errors import AesweepError
from aesweep.inference.bundle import CODE, Bundle
from aesweep.models.anomaly import Detector, Novelty, surprise
from aesweep.models.autoencoder import Autoencoder
from aesweep.models.quantiser import MOST_UNITS, Quantiser
from aesweep.models.weights import restore
from aesweep.parts import TARGET, locate, nested_parts

STEP_VALUES, STEP_ROWS = 1 << 18, 1024
NOVEL = 2
"""A changed constant or an unseen category adds this many times the threshold to the score."""


class Engine:
    """Rows are float32 [N, F] with NaN for a missing value, and codes [N, W]."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.model = self._member(0)
        self._step = min(STEP_ROWS, max(1, STEP_VALUES // self.model.domain.features))

    def _member(self, index: int) -> Autoencoder:
        weights = self.bundle.group(f"member{index}")
        with own_code.imported(self.bundle.code):
            return restore([self.bundle.specs[index]], self.bundle.domain, [weights]).requires_grad_(False)

    @cached_property
    def members(self) -> list[Autoencoder]:
        return [self.model, *map(self._member, range(1, len(self.bundle.specs)))]

    @torch.no_grad()
    def _blockwise(self, function: Callable[..., Tensor], width: int, *arrays: Array) -> Array:
        result = torch.empty(len(arrays[0]), width)
        for block in slices(len(result), width, self._step):
            result[block] = function(*(torch.tensor(array[block]) for array in arrays))
        return result.numpy()

    @cached_property
    def imputer(self) -> Imputer | None:
        return Imputer(**arrays) if (arrays := self.bundle.group("imputer")) else None

    def fill(self, rows: Array) -> Array:
        """The rows as the networks read them."""
        if self.imputer is None:
            return np.nan_to_num(rows)
        return self.imputer.fill(rows)

    def require_code(self, verb: str) -> None:
        if not self.model.network.compresses:
            raise AesweepError(
                f"Cannot {verb} with {self.bundle.label}: its skips carry the input past the code, so the "
                "code does not stand for a sample. It can reconstruct, denoise and score."
            )

    def encode(self, rows: Array) -> Array:
        self.require_code("encode")
        model = self.model
        return self._blockwise(lambda x: model.encode(x[None])[0].centre[0], model.width, self.fill(rows))

    def decode(self, codes: Array) -> Array:
        return self._blockwise(
            lambda code: self.model.decode(code[None])[0], self.model.domain.features, codes
        )

    def reconstruct(self, rows: Array) -> Array:
        """A gap keeps what was filled in, which passing through the code could only blur."""
        filled = self.fill(rows)
        outputs = self._blockwise(lambda x: self.model(x[None])[0], rows.shape[1], filled)
        return np.where(np.isnan(rows), filled, outputs) if self.imputer and filled is not rows else outputs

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
    def surprise(self) -> Callable[[Tensor, Tensor], Tensor]:
        """Rows to each value's share of the score, before that is scaled."""
        fitted = self.bundle.group("whitened")
        if not fitted:
            return lambda inputs, missing: surprise(self.model, inputs, missing)[0]
        tensors = map(torch.tensor, (fitted["mean"], fitted["whitening"]))
        return Detector(self.members, next(tensors), next(tensors), filled=bool(self.imputer)).surprise

    @cached_property
    def _scale(self) -> float:
        return float(self.fitted("detector")["scale"][0])

    @cached_property
    def novelty(self) -> Novelty | None:
        sums = self.bundle.card["data"].get("fixed_sums")
        return Novelty(sums, self.model.domain.features) if sums else None

    def scaled_surprise(self, inputs: Tensor, missing: Tensor) -> Tensor:
        # NaN comes only from a value so large that it overflows.
        shares = (self._scale * self.surprise(inputs, missing)).nan_to_num(nan=torch.inf, posinf=torch.inf)
        if self.novelty:
            shares = shares + NOVEL * self.threshold * self.novelty(inputs, missing)
        return torch.where(missing.all(1, keepdim=True), torch.nan, shares)

    def errors(self, rows: Array) -> Array:
        """[N, F], each value's share of its row's anomaly score. A row with no value has none."""
        return self._blockwise(self.scaled_surprise, rows.shape[1], self.fill(rows), np.isnan(rows))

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


def require_known_code(bundle: Bundle) -> None:
    """A model from elsewhere is data: it may name PyTorch modules and the user's own code, no more."""
    if bundle.code and not own_code.is_trusted(bundle.code):
        raise AesweepError(
            f"The model carries code that this account has not trained with: {', '.join(bundle.code)}. "
            f"Read it in the model's folder {CODE}, and if you trust it, put that folder on PYTHONPATH."
        )
    with own_code.imported(bundle.code):
        for part in nested_parts(bundle.card["members"]):
            target = locate(part)
            own = getattr(target, "__module__", None) in own_code.modules(bundle.code)
            if not (own or (isinstance(target, type) and issubclass(target, nn.Module))):
                raise AesweepError(f"The model names {part[TARGET]}, which is not a PyTorch module class.")
