"""What a ratings model knows of its data, and the pairs of user and item that it takes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NoReturn

from aesweep.data.codec import Codec, Piece, Raw, Schema
from aesweep.data.dataset import Array, Arrays, Description
from aesweep.errors import DataError

SIDES = ("user", "item")


@dataclass(frozen=True)
class RatingsFormat:
    by: Literal["item", "user"]
    columns: dict[str, str]
    named: bool
    range: list[float]
    ids: dict[str, list[str]]
    sheet: str | int | None = None
    format: int = 2


class PairCodec(Codec):
    """A row is all of one item's ratings, which no user's input is. So only the ratings' own verbs apply."""

    def __init__(self, description: Description, arrays: Arrays) -> None:
        self.stored = RatingsFormat(**description.codec)

    def schema(self, rows: Array) -> Schema:
        return [(side, False) for side in SIDES]

    def read(self, raw: Raw) -> Iterator[Piece]:
        _refuse()

    def ids(self, piece: Piece) -> dict[str, Array]:
        _refuse()

    def restore(self, piece: Piece) -> Array:
        _refuse()

    def write(self, pieces: Iterable[Piece], path: Path) -> None:
        _refuse()


def _refuse() -> NoReturn:
    raise DataError("This model was trained on ratings. Use it with recommend or predict.")
