"""A row's score, sensor by sensor, from the rows up to it.

Two signals are watched: each prepared sensor, and what the network leaves of it. Both are averaged over a few
spans of time, and the score is the sum of those averages' squares, each in units of its own usual spread.
"""

from collections.abc import Iterator
from dataclasses import astuple
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from aesweep.data.dataset import Array, Arrays, slices
from aesweep.data.gaps import STEPS, Imputer
from aesweep.data.series.codec import SeriesCodec
from aesweep.data.series.preparation import Preparation, trailing_sum
from aesweep.errors import DataError
from aesweep.models.layers import ACTIVATIONS
from aesweep.tasks.trained import Trained

SPANS = (1, 8, 64)
STUCK = 2
"""A stuck sensor adds this many times the threshold."""
BLOCK_VALUES, LEAST_BLOCK = 1 << 17, 4
"""Rows are scored in blocks that stay in the cache, and are at least so many times the memory that leads
them."""


class Monitor(nn.Module):
    """Tensors are [N, T, sensors] and clocks [N, T]. Each of the N is a run, or the latest rows of one."""

    def __init__(self, trained: Trained, fitted: Arrays) -> None:
        """Until it is `fitted`, it gives only the signals."""
        super().__init__()
        if not isinstance(codec := trained.codec, SeriesCodec):
            raise DataError(f"{trained.bundle.label} was not trained on series. See: aesweep sweep monitor")
        self.model, self.codec, self.window = trained.model, codec, codec.shape[0]
        *arrays, level_rows = astuple(codec.preparation)
        self.preparation = Preparation(*map(torch.tensor, arrays), level_rows)  # type: ignore[arg-type, call-arg]
        self.stuck_lengths = sorted(set(codec.preparation.stuck_rows.tolist()) - {0})
        self.imputer = Imputer(*map(torch.tensor, astuple(codec.imputer)))
        self.centres, self.weights = (torch.tensor(fitted.get(name, ())) for name in ("centres", "weights"))
        self.spans = SPANS[: self.weights.shape[1]] if fitted else SPANS
        self.threshold = float(fitted["threshold"].item()) if "threshold" in fitted else 0.0
        self.memory: int = max(level_rows + self.window + self.spans[-1] - 2, codec.preparation.memory)
        """How many rows, its own included, a row's score depends on."""

    @classmethod
    def of(cls, trained: Trained) -> Monitor:
        return cls(trained, trained.extra("monitor") if isinstance(trained.codec, SeriesCodec) else {})

    def signals(self, values: Tensor, clock: Tensor) -> tuple[Tensor, Tensor | None]:
        """[2, N, T, sensors], the prepared values and the network's residuals; and which values are
        missing."""
        prepared, missing = self.preparation.apply(values, clock, torch), None
        if torch.compiler.is_exporting():
            missing, flat = prepared.isnan(), prepared.nan_to_num().flatten(0, 1).double()
            steps = min(STEPS, flat.shape[1])
            prepared = (
                self.imputer.solve(flat, missing.flatten(0, 1).double(), steps, torch)
                .float()
                .view_as(prepared)
            )
        elif prepared.sum().isnan():
            missing = prepared.isnan()
            prepared = torch.from_numpy(self.codec.imputer.fill(prepared.flatten(0, 1).numpy())).view_as(
                prepared
            )
        padded = torch.cat([prepared[:, :1].expand(-1, self.window - 1, -1), prepared], 1)
        head, hidden = self.model.network.encode_along(padded, self.window)
        code = self.model.bottleneck(head, self.model.mask, None).centre
        output = ACTIVATIONS[self.model.output_activation](
            self.model.network.decode_last(code, hidden, prepared.shape[2])
        )
        return torch.stack([prepared, prepared - output.view_as(prepared)]), missing

    def sums(self, signals: Tensor) -> Iterator[Tensor]:
        """Over each span. Where a run is shorter they have fewer terms, and so alarm less."""
        done = 1
        for span in self.spans:
            signals, done = trailing_sum(signals, span, torch, done), span
            yield signals

    def forward(self, values: Tensor, clock: Tensor) -> Tensor:
        return self.shares_of(values, *self.signals(values, clock))

    def shares_of(self, values: Tensor, signals: Tensor, missing: Tensor | None) -> Tensor:
        """Each sensor's share of each row's score. A row with no values has none."""
        total = torch.zeros_like(signals)
        for span, sums in enumerate(self.sums(signals - self.centres[:, None, None])):
            total = total.addcmul(sums.square(), self.weights[:, span, None, None])
        shares = total[0] + total[1]
        if self.stuck_lengths and (torch.compiler.is_exporting() or (values[:, 1:] == values[:, :-1]).any()):
            shares = shares + STUCK * self.threshold * self.preparation.stuck(
                values, self.stuck_lengths, torch
            )
        return (
            shares
            if missing is None
            else torch.where(missing.all(2, keepdim=True), torch.nan, shares * ~missing)
        )

    def blocks(self, values: Array, clock: Array) -> Iterator[tuple[int, Tensor, Tensor]]:
        """One run in pieces, each after how many rows that only lead up to it."""
        size = max(BLOCK_VALUES // values.shape[1], LEAST_BLOCK * self.memory)
        for block in slices(len(values), 1, size):
            led = slice(max(0, block.start - self.memory + 1), block.stop)
            yield block.start - led.start, torch.tensor(values[led])[None], torch.tensor(clock[led])[None]

    @torch.no_grad()
    def shares(self, values: Array, clock: Array) -> Array:
        """[T, sensors], of one run."""
        return cast(
            Array,
            np.concatenate([self(*block)[0, lead:].numpy() for lead, *block in self.blocks(values, clock)]),
        )
