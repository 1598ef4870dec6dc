"""`reconstruct` and `denoise`."""

import sys
from dataclasses import replace

import numpy as np

from aesweep.data.codec import Raw
from aesweep.tasks.outputs import Restored, Target, deliver
from aesweep.tasks.trained import Trained


def reconstruct(
    trained: Trained, raw: Raw, output: Target | None = None, *, fill: bool = False
) -> Restored | None:
    """The samples as the model rebuilds them, in their own form and units, with missing values filled.

    With `fill`, every value that is not missing stays exactly as it was.
    """
    pieces = (
        replace(piece, rows=trained.reconstruct(piece.rows), kept=~np.isnan(piece.rows) if fill else None)
        for piece in trained.codec.read(raw)
    )
    return deliver(trained.codec, pieces, raw, output)


def denoise(trained: Trained, raw: Raw, output: Target | None = None) -> Restored | None:
    """The reconstruction of samples that are already noisy. No noise is added."""
    return reconstruct(trained, raw, output)


def remark(trained: Trained, result: None) -> None:
    if not trained.model.corrupts:
        print(
            "This model trained without noise. One with model.noise_factor denoises better.", file=sys.stderr
        )
