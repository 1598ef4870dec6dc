"""`score`, and the table that it gives."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from aesweep.data.arrays import ARRAY_SUFFIXES
from aesweep.data.codec import Codec, Raw
from aesweep.data.dataset import Array
from aesweep.errors import ConfigError
from aesweep.tasks.anomalies.scorer import Scorer
from aesweep.tasks.anomalies.section import promise
from aesweep.tasks.outputs import Target, join, with_ids, write_rows
from aesweep.tasks.trained import Trained

CAUSES = 3


def threshold(trained: Trained) -> float:
    """The anomaly score above which a sample is flagged."""
    return trained.shared(Scorer.calibrated).threshold


def score(
    trained: Trained, raw: Raw, output: Target | None = None, *, parts: bool = False
) -> pd.DataFrame | None:
    """Each sample's ids, anomaly `score` and `flag`, and the three columns or pixels most to blame.

    `parts` adds every column's or pixel's share of the score. An array file gets the scores alone.
    """
    codec = trained.codec
    scored = ((piece, trained.shared(Scorer.calibrated)(piece.rows)) for piece in codec.read(raw))
    tables = (
        with_ids(
            score_table(_by_part(errors, codec), codec.parts, threshold(trained), parts), codec.ids(piece)
        )
        for piece, errors in scored
    )
    if output is None:
        return pd.DataFrame(join(tables, raw))
    if parts and Path(output).suffix.lower() in ARRAY_SUFFIXES:
        raise ConfigError("An array file holds the scores alone. For their parts, write a .csv file.")
    write_rows(raw, output, (errors.sum(1) for _, errors in scored), tables)
    return None


def remark(trained: Trained, result: None) -> None:
    print(promise(trained.extra("detector")))


def _by_part(errors: Array, codec: Codec) -> Array:
    if np.array_equal(codec.owners, np.arange(len(codec.parts))):
        return errors
    return np.where(np.isnan(errors[:, :1]), np.nan, codec.by_part(errors))


def score_table(by_part: Array, names: Sequence[str], threshold: float, parts: bool) -> pd.DataFrame:
    """by_part [N, names], each one's share of its row's score."""
    scores = by_part.sum(1)
    largest, which = torch.from_numpy(by_part).topk(min(CAUSES, len(names)))
    which[torch.from_numpy(np.isnan(scores))] = -1
    shares = (largest / torch.from_numpy(scores)[:, None]).nan_to_num_().round_(decimals=3).numpy()
    columns: dict[str, object] = {"score": scores, "flag": (scores > threshold).astype(np.int8)}
    for rank in range(which.shape[1]):
        columns[f"cause_{rank + 1}"] = pd.Categorical.from_codes(which[:, rank].numpy(), pd.Index(names))
        columns[f"share_{rank + 1}"] = shares[:, rank]
    if not parts:
        return pd.DataFrame(columns)
    each = pd.DataFrame(by_part, columns=[f"score:{name}" for name in names])
    return pd.concat([pd.DataFrame(columns), each], axis=1)
