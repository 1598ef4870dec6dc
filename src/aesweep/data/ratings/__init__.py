"""Ratings of items by users, kept sparse, as what is left once user and item biases are taken out."""

from aesweep.data.kinds import DataKind

KIND = DataKind(
    "ratings",
    f"{__name__}.codec.PairCodec",
    split=f"{__name__}.split.SparseSplit",
    holds_raw_data=True,
    recognises=f"{__name__}.reading.holds_ratings",
)
