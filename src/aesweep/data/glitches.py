"""Telling a few absurd values from a long tail: nothing lies between them and the rest."""

import numpy as np

from aesweep.data.dataset import Array

FEW = 3
"""This many values may be glitches, however few there are in all."""
RULES = ((0.01, 12), (0.05, 1e6))
"""Up to this share of the values are glitches if they lie this many times as far out as the rest."""
JUMP = 4
"""The nearest glitch is also this many times as far out as the value before it."""


def sane_range(values: Array) -> tuple[float, float]:
    """The lowest and highest value that is no glitch, judged by these, which are one sensor's."""
    values = values[~np.isnan(values)].astype(float)
    centre = float(np.median(values)) if len(values) else 0.0
    distances = np.sort(np.abs(values[values != centre] - centre))
    if len(distances) <= 2 * FEW:  # A sensor that sits still has no spread to go by.
        reach = 1e6 * max(1, abs(centre))
    else:
        reach = min(_reach(distances, share, factor) for share, factor in RULES)
    return centre - reach, centre + reach


def _reach(distances: Array, share: float, factor: float) -> float:
    tail = distances[-1 - max(FEW, int(share * len(distances))) :]
    reaches = np.maximum(factor * tail[0], JUMP * tail)
    return float(reaches[np.append(tail[1:] > reaches[:-1], True).argmax()])


def are_few(glitches: Array | int, values: Array | int) -> Array:
    """Many values out of range in a held-out split are a change that it should show, and are left alone."""
    return np.less_equal(glitches, np.maximum(FEW, RULES[-1][0] * values))
