"""Turning codes into few bytes: rotate, round to a grid, and range-code each axis with its own table."""

from dataclasses import dataclass

import numpy as np

from aesweep.data.dataset import Array
from aesweep.errors import require

ADDED_ERROR = 0.2
"""The default step is the one at which rounding adds this share to the model's own squared error."""
REACH = 2048
"""Symbols run from -REACH to REACH."""
MOST_UNITS = 2048
_LEVELS = np.linspace(0, 1, 257)
_TAIL = 1e-4


@dataclass(frozen=True)
class Quantiser:
    """On its axes the codes are uncorrelated, and a move of one length changes the output equally on each.

    One step therefore suits them all, and an axis that varies less than the step costs next to nothing.
    """

    centre: Array
    """[W]"""
    forward: Array
    """[W, W], from a centred code to the axes, the widest first."""
    backward: Array
    """[W, W]"""
    quantiles: Array
    """[W, levels] of the training codes on each axis, from which any step's tables follow."""
    step: Array
    """[1]"""

    @classmethod
    def fit(cls, codes: Array, sensitivity: Array, error: float) -> Quantiser:
        """codes [N, W]; sensitivity [W, W], the mean of J'J for the decoder's Jacobian J; a row's `error`."""
        gains, directions = np.linalg.eigh(sensitivity.astype(np.float64))
        gains = np.sqrt(np.maximum(gains, max(gains[-1] * 1e-6, 1e-12)))
        centre = codes.mean(0, dtype=np.float64)
        even = (codes - centre) @ (directions * gains)
        variances, rotation = np.linalg.eigh(even.T @ even / len(even))
        variances, rotation = variances.clip(0), rotation[:, ::-1]
        quantiles = np.quantile(even @ rotation, _LEVELS, axis=0).T
        # Rounding costs an axis a twelfth of the squared step, or its whole variance if that is less.
        costs = np.cumsum(variances) + variances * np.arange(len(variances))[::-1]
        noise = np.interp(ADDED_ERROR * error, [0, *costs], [0, *variances])
        step = max(np.sqrt(12 * noise), 4 * np.abs(quantiles).max() / REACH, 1e-9)
        forward, backward = (directions * gains) @ rotation, rotation.T @ (directions / gains).T
        return cls(centre, forward, backward, quantiles, np.array([step]))

    def to_axes(self, codes: Array) -> Array:
        positions: Array = (codes - self.centre) @ self.forward
        return positions

    def from_axes(self, positions: Array) -> Array:
        """positions [N, the leading axes] -> float32 codes [N, W]"""
        codes: Array = positions @ self.backward[: positions.shape[1]] + self.centre
        return codes.astype(np.float32)

    @property
    def finest(self) -> float:
        """The least coarseness at which the symbols still span the training codes."""
        return float(np.abs(self.quantiles).max() / (REACH * self.step[0]))


class Coder:
    """A quantiser at `coarseness` times its step."""

    def __init__(self, quantiser: Quantiser, coarseness: float = 1.0) -> None:
        require("constriction", "Compression")
        from constriction import stream

        self.quantiser, self.step = quantiser, float(quantiser.step[0]) * coarseness
        self._queue = stream.queue
        edges = (np.arange(-REACH, REACH + 2) - 0.5) * self.step
        tail = _TAIL / (1 + np.arange(-REACH, REACH + 1) ** 2)
        # Whole numbers, so that the last bit of a float cannot give another machine other tables.
        counts = (
            np.rint((np.diff(np.interp(edges, q, _LEVELS)) + tail) * 2**20) for q in quantiser.quantiles
        )
        self._tables = [stream.model.Categorical(each, perfect=False) for each in counts]

    def round(self, codes: Array) -> Array:
        """codes [N, W] -> symbols [W, N]"""
        symbols: Array = np.rint(self.quantiser.to_axes(codes) / self.step).clip(-REACH, REACH)
        return np.ascontiguousarray(symbols.T, np.int32)

    def codes(self, symbols: Array) -> Array:
        return self.quantiser.from_axes(symbols.T * self.step)

    def pack(self, symbols: Array) -> bytes:
        encoder = self._queue.RangeEncoder()
        for axis, table in zip(symbols, self._tables, strict=True):
            encoder.encode(axis + REACH, table)
        return bytes(encoder.get_compressed().astype("<u4").tobytes())

    def unpack(self, packed: bytes, rows: int) -> Array:
        decoder = self._queue.RangeDecoder(np.frombuffer(packed, "<u4").astype(np.uint32))
        symbols: Array = np.stack([decoder.decode(table, rows) for table in self._tables])
        return symbols - REACH
