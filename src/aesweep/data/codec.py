"""Turning a user's raw input into the rows that a model reads, and rows back into the user's own terms."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import numpy as np

from aesweep.data.dataset import Array, Arrays, Description
from aesweep.data.kinds import kinds

if TYPE_CHECKING:
    import pandas as pd

type Raw = str | Path | Array | pd.DataFrame
"""A file, a folder of images, an array or a DataFrame."""


type Schema = list[tuple[str | None, bool]] | tuple[int, ...]
"""Columns, each with its name if it has one and whether it holds fractions; or one sample's shape."""


@dataclass(frozen=True)
class Piece:
    """Consecutive samples of one input. `replace(piece, rows=...)` gives their reconstruction."""

    rows: Array
    """float32 [N, F], scaled as in training, with NaN for a missing value."""
    origin: Any = None
    """What the codec keeps of the raw samples to give results in their form. None for generated rows."""
    ids: Mapping[str, Array] = field(default_factory=dict)
    """For rows without an origin, what `Codec.ids` once gave for them."""
    kept: Array | None = None
    """[N, F], the values that are to be restored from the origin, untouched."""


class Codec(ABC):
    """Built from a data set's stored description and arrays, so it needs neither the data nor the cache."""

    shape: tuple[int, ...]
    """One sample's, whose product is F."""
    parts: tuple[str, ...]
    """What a reconstruction error can be laid on: the table's columns, or the pixels as `ROW,COLUMN`."""
    owners: Array
    """[F], each feature's index in `parts`."""

    @abstractmethod
    def __init__(self, description: Description, arrays: Arrays) -> None: ...

    @abstractmethod
    def schema(self, rows: Array) -> Schema:
        """What a served model takes, judged by some training rows, or by none."""

    @abstractmethod
    def read(self, raw: Raw) -> Iterator[Piece]:
        """Every sample in order, a few million values at a time. There is at least one, or this raises."""

    @abstractmethod
    def ids(self, piece: Piece) -> dict[str, Array]:
        """The columns that tell the samples apart, such as ids or file names. There may be none."""

    @abstractmethod
    def restore(self, piece: Piece) -> pd.DataFrame | Array:
        """The rows in the user's units: an array shaped as the one that was read, else a DataFrame for a
        table, with the columns that the model does not read as they were, and an array for images."""

    @abstractmethod
    def write(self, pieces: Iterable[Piece], path: Path) -> None:
        """Store the restored rows whole or not at all, as the kind of file that the suffix names.

        For images a path without a suffix is a new folder, which keeps the input's file names.
        """

    @property
    def units(self) -> Array | float:
        """What a step of 1 in each feature is in the user's own units."""
        return 1.0

    @property
    def zeros(self) -> Array | float:
        """What 0 in each feature is in the user's own units."""
        return 0.0

    def by_part(self, values: Array) -> Array:
        """[N, F] -> [N, parts], summed over each part's features. NaN counts as zero."""
        order = np.argsort(self.owners, kind="stable")
        starts = np.searchsorted(self.owners[order], np.arange(len(self.parts)))
        sums: Array = np.add.reduceat(np.nan_to_num(values[:, order]), starts, axis=1)
        return sums


def codec_for(description: Description, arrays: Arrays | None = None) -> Codec:
    kind: type[Codec] = resolve_name(kinds()[description.kind].codec)
    return kind(description, arrays or {})
