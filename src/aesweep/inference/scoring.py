"""The table that `score` gives."""

from typing import Any

import numpy as np
import pandas as pd
import torch

from aesweep.data.codec import Codec
from aesweep.data.dataset import Array

CAUSES = 3


def table(errors: Array, codec: Codec, threshold: float, parts: bool) -> pd.DataFrame:
    """errors [N, F], each value's share of its row's score."""
    scores = errors.sum(1)
    one_each = np.array_equal(codec.owners, np.arange(len(codec.parts)))
    by_part = errors if one_each else codec.by_part(errors)
    largest, which = torch.from_numpy(by_part).topk(min(CAUSES, len(codec.parts)))
    which[torch.from_numpy(np.isnan(scores))] = -1
    shares = (largest / torch.from_numpy(scores)[:, None]).nan_to_num_().round_(decimals=3).numpy()
    columns: dict[str, Any] = {"score": scores, "flag": (scores > threshold).astype(np.int8)}
    for rank in range(which.shape[1]):
        columns[f"cause_{rank + 1}"] = pd.Categorical.from_codes(
            which[:, rank].numpy(), pd.Index(codec.parts)
        )
        columns[f"share_{rank + 1}"] = shares[:, rank]
    if not parts:
        return pd.DataFrame(columns)
    each = pd.DataFrame(by_part, columns=[f"score:{name}" for name in codec.parts])
    return pd.concat([pd.DataFrame(columns), each], axis=1)
