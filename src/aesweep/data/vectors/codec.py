"""Raw vectors as rows, and back."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from aesweep.data.arrays import ARRAY_SUFFIXES, write_array
from aesweep.data.codec import Codec, Piece, Raw, Schema
from aesweep.data.dataset import Array, Arrays, Description
from aesweep.data.tables.reading import PARQUET_SUFFIXES
from aesweep.data.tables.writing import write_table
from aesweep.data.vectors.reading import read


class VectorCodec(Codec):
    def __init__(self, description: Description, arrays: Arrays) -> None:
        self.shape, self.scale, self.owners = (
            description.shape,
            description.divisor,
            np.arange(description.shape[0]),
        )
        self.key, self.columns = description.codec["key"], description.codec["columns"]
        self.parts = tuple(self.columns or map(str, self.owners))

    @property
    def units(self) -> float:
        return self.scale

    def schema(self, rows: Array) -> Schema:
        return self.shape

    def read(self, raw: Raw) -> Iterator[Piece]:
        for block in read(raw, self.key, self.shape[0], self.columns):
            yield Piece(np.divide(block.values, np.float32(self.scale), dtype=np.float32), block.beside)

    def ids(self, piece: Piece) -> dict[str, Array]:
        return dict(piece.origin or piece.ids)

    def restore(self, piece: Piece) -> Array:
        return piece.rows * np.float32(self.scale)

    def write(self, pieces: Iterable[Piece], path: Path) -> None:
        def table(piece: Piece) -> pa.Table | pd.DataFrame:
            values = self.restore(piece)
            if self.columns or path.suffix.lower() not in PARQUET_SUFFIXES:
                return pd.DataFrame(self.ids(piece) | dict(zip(self.parts, values.T, strict=True)))
            lists = pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
            return pa.table(self.ids(piece) | {self.key or "vector": lists})

        if path.suffix.lower() in ARRAY_SUFFIXES:
            write_array(map(self.restore, pieces), path)
        else:
            write_table(map(table, pieces), path)
