"""`encode` and `sample`."""

import numpy as np
import pandas as pd

from aesweep.data.codec import Piece, Raw
from aesweep.data.dataset import Array
from aesweep.errors import ConfigError
from aesweep.tasks.codes.sampling import sample_rows
from aesweep.tasks.outputs import Restored, Target, deliver, with_ids, write_rows
from aesweep.tasks.trained import Trained

MOST_SAMPLES = 100_000_000


def encode(trained: Trained, raw: Raw, output: Target | None = None) -> Array | None:
    """Each sample's code, [N, units]. A table written to `output` begins with the samples' ids."""
    trained.require_code("encode")
    coded = ((piece, trained.encode(piece.rows)) for piece in trained.codec.read(raw))
    if output is None:
        return np.concatenate([codes for _, codes in coded])
    names = [f"code_{unit}" for unit in range(trained.model.width)]
    tables = (
        with_ids(pd.DataFrame(codes, columns=names), trained.codec.ids(piece)) for piece, codes in coded
    )
    write_rows(raw, output, (codes for _, codes in coded), tables)
    return None


def sample(
    trained: Trained, count: int = 16, output: Target | None = None, *, seed: int = 0, mixture: bool = False
) -> Restored | None:
    """New samples, from a variational model's prior or else a mixture fitted to the training codes."""
    if not 0 < count <= MOST_SAMPLES or seed < 0:
        raise ConfigError(f"The count must be from 1 to {MOST_SAMPLES:,}, and the seed at least 0.")
    return deliver(trained.codec, map(Piece, sample_rows(trained, count, seed, mixture)), None, output)
