"""A bundle's networks and extras, run on prepared rows in blocks that stay in the processor's cache."""

from collections.abc import Callable
from dataclasses import asdict
from functools import cached_property
from typing import cast

import numpy as np
import torch
from torch import Tensor

from aesweep import own_code
from aesweep.data.codec import Codec, codec_for
from aesweep.data.dataset import BLOCK_VALUES, Array, Arrays, Dataset, fit_imputer, slices
from aesweep.data.gaps import Imputer
from aesweep.errors import AesweepError, ConfigError, suggest
from aesweep.jobs import Heartbeat
from aesweep.models.autoencoder import Autoencoder
from aesweep.models.weights import restore
from aesweep.store.bundle import Bundle
from aesweep.tasks.choice import function_named, task_named
from aesweep.tasks.registry import shipped

STEP_VALUES, STEP_ROWS = 1 << 18, 1024


def imputer(trained: Trained, dataset: Dataset, heartbeat: Heartbeat) -> Arrays:
    return asdict(fit_imputer(dataset.split("train"), dataset.domain))


class Trained:
    """What every verb is given. Rows are float32 [N, F] with NaN for a missing value, and codes [N, W]."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle, self.task = bundle, task_named(bundle.card.task, bundle.code)
        self.tasks = [*shipped().values(), self.task]
        """Those whose verbs and extras it has."""
        self.model = self._member(0)
        self._step = min(STEP_ROWS, max(1, STEP_VALUES // self.model.domain.features))
        self._shared: dict[object, object] = {}

    def _member(self, index: int) -> Autoencoder:
        weights = self.bundle.group(f"member{index}")
        with own_code.imported(self.bundle.code):
            return restore([self.bundle.specs[index]], self.bundle.domain, [weights]).requires_grad_(False)

    @cached_property
    def members(self) -> list[Autoencoder]:
        return [self.model, *map(self._member, range(1, len(self.bundle.specs)))]

    @cached_property
    def codec(self) -> Codec:
        return codec_for(self.bundle.card.data.description, self.bundle.group("data"))

    def shared[T](self, make: Callable[[Trained], T]) -> T:
        """What a task builds on this model, built once."""
        if make not in self._shared:
            self._shared[make] = make(self)
        return cast(T, self._shared[make])

    @torch.no_grad()
    def fit(self, name: str, dataset: Dataset, heartbeat: Heartbeat = lambda: None) -> Arrays:
        arrays: Arrays = function_named(self._fitter(name), self.bundle.code)(self, dataset, heartbeat)
        return arrays

    def _fitter(self, name: str) -> str:
        extras = {extra: function for task in self.tasks for extra, function in task.extras.items()}
        if name not in extras:
            raise ConfigError(f"There is no extra '{name}'. {suggest(name, extras)}")
        return extras[name]

    def extra(self, name: str) -> Arrays:
        """Fitted now, and kept, if the model lacks it and is still beside its data."""
        bundle = self.bundle
        if not bundle.group(name):
            self._fitter(name)  # An unknown name is refused before any advice on how to fit it.
            if bundle.dataset is None:
                raise AesweepError(
                    f"This copy of {bundle.label} has no {name}. Where the sweep is, run: "
                    f"aesweep export {bundle.label} -o FOLDER --with {name}"
                )
            if not bundle.dataset.exists():
                raise AesweepError(
                    f"{bundle.label} has no {name}, and the decoded data that it is fitted to is gone from "
                    "outputs/.data. Run the sweep's command again: it trains nothing twice."
                )
            bundle.keep(name, self.fit(name, Dataset(bundle.dataset, bundle.specs[0].window)))
        return bundle.group(name)

    def replace_extra(self, name: str, arrays: Arrays) -> None:
        self.bundle.replace_extra(name, arrays)
        self._shared.clear()

    @torch.no_grad()
    def blockwise(self, function: Callable[..., Tensor], width: int, *arrays: Array) -> Array:
        result = torch.empty(len(arrays[0]), width)
        for block in slices(len(result), width, self._step):
            result[block] = function(*(torch.tensor(array[block]) for array in arrays))
        return result.numpy()

    @cached_property
    def imputer(self) -> Imputer | None:
        return Imputer(**arrays) if (arrays := self.bundle.group("imputer")) else None

    def fill(self, rows: Array) -> Array:
        """The rows as the networks read them."""
        return self.imputer.fill(rows) if self.imputer else np.nan_to_num(rows)

    def require_code(self, verb: str) -> None:
        if not self.model.network.compresses:
            raise AesweepError(
                f"Cannot {verb} with {self.bundle.label}: its skips carry the input past the code, so the "
                "code does not stand for a sample. It can reconstruct, denoise and score."
            )

    def encode(self, rows: Array) -> Array:
        model = self.model
        return self.blockwise(lambda x: model.encode(x[None])[0].centre[0], model.width, self.fill(rows))

    def decode(self, codes: Array) -> Array:
        return self.blockwise(
            lambda code: self.model.decode(code[None])[0], self.model.domain.features, codes
        )

    def reconstruct(self, rows: Array) -> Array:
        """A gap keeps what was filled in, which passing through the code could only blur."""
        filled = self.fill(rows)
        outputs = self.blockwise(lambda x: self.model(x[None])[0], rows.shape[1], filled)
        return np.where(np.isnan(rows), filled, outputs) if self.imputer and filled is not rows else outputs

    @property
    def piece_rows(self) -> int:
        """How many rows, or codes, to hold at once."""
        return max(1, BLOCK_VALUES // max(self.model.domain.features, self.model.width))
