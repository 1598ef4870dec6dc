"""`data=ratings`."""

from dataclasses import dataclass
from typing import Literal

from aesweep.data.dataset import SplitName
from aesweep.data.tables.source import Name, TabularSource


@dataclass(frozen=True, kw_only=True)
class RatingsSource(TabularSource):
    """Rows of user, item and rating. Unless named here, the columns are known by their names or order."""

    user: Name | None = None
    item: Name | None = None
    rating: Name | None = None
    by: Literal["item", "user"] = "item"
    """Whether a sample is one item's ratings by every user, or one user's of every item."""
    min_ratings: int = 5
    """A user (or with `by=user` an item) with fewer gets no weights, and is predicted by the biases alone."""

    builder = "aesweep.data.ratings.building.build"
    has_noisy_inputs = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("min_ratings", low=1)
        if self.normal is not None:
            raise ValueError("normal does not apply to ratings")

    def joining(self) -> list[SplitName]:
        """None, since `write` has done it."""
        return []
