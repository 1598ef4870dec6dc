"""`recommend` and `predict`."""

import sys
from functools import partial

import pandas as pd
import torch
from torch import Tensor

from aesweep.data.codec import Raw
from aesweep.data.dataset import Array
from aesweep.data.ratings.codec import PairCodec
from aesweep.data.tables.writing import write_text
from aesweep.errors import DataError
from aesweep.tasks.outputs import Target, writing
from aesweep.tasks.ratings.recommender import Recommender
from aesweep.tasks.trained import Trained


def _recommender(trained: Trained) -> Recommender:
    if not isinstance(trained.codec, PairCodec):
        raise DataError(f"{trained.bundle.label} was not trained on ratings. See: aesweep sweep recommend")

    def averaged(rows: Tensor) -> Tensor:
        return torch.cat([member(rows[None]) for member in trained.members]).mean(0)

    reconstruct = partial(trained.blockwise, averaged, trained.model.domain.features)
    return Recommender(trained.codec.stored, trained.bundle.group("data"), reconstruct)


def recommend(trained: Trained, user: object, top: int = 10) -> pd.DataFrame:
    """The items that `user` has not rated, the highest predicted rating first.

    `attrs["known_user"]` is false for a new user, who gets the items that people like most.
    """
    table = trained.shared(_recommender).recommend(user, top)
    table.attrs["user"] = user
    return table


def remark(trained: Trained, table: pd.DataFrame) -> None:
    if not table.attrs["known_user"]:
        print(
            f"User '{table.attrs['user']}' has no ratings, so these are the items most liked.",
            file=sys.stderr,
        )
    elif table.empty:
        print(f"User '{table.attrs['user']}' has rated every item.", file=sys.stderr)
    write_text([table.round(3)], sys.stdout.buffer)


def predict(trained: Trained, raw: Raw, output: Target | None = None) -> Array | None:
    """The rating of each user and item pair, in order. An unknown user or item counts as an average one."""
    if output is None:
        return trained.shared(_recommender).predict(raw)
    with writing(output, raw) as path:
        return trained.shared(_recommender).predict(raw, path)
