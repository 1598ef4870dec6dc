"""A trained model's verbs, on raw inputs: files, folders of images, arrays and DataFrames.

Given an `output`, a verb streams to that file and returns nothing. Otherwise it returns its result.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from aesweep.data.arrays import ARRAY_SUFFIXES, write_array
from aesweep.data.codec import Codec, Piece, Raw, codec_for
from aesweep.data.dataset import Array
from aesweep.data.tables.writing import write_table
from aesweep.errors import ConfigError, DataError
from aesweep.inference import compression, scoring
from aesweep.inference.bundle import Bundle
from aesweep.inference.engine import Engine
from aesweep.inference.outputs import Target, with_ids, writing

if TYPE_CHECKING:
    from aesweep.inference.ratings import Recommender

Restored = pd.DataFrame | Array
MOST_SAMPLES = 100_000_000


class Model:
    """What `aesweep.load` returns."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle, self.engine = bundle, Engine(bundle)

    def __repr__(self) -> str:
        return f"<aesweep model {self.bundle.label}, trained on {self.bundle.card['data']['name']}>"

    @cached_property
    def codec(self) -> Codec:
        return codec_for(self.bundle.card["data"])

    @property
    def threshold(self) -> float:
        """The anomaly score above which a sample is flagged."""
        return self.engine.threshold

    def encode(self, raw: Raw, output: Target | None = None) -> Array | None:
        """Each sample's code, [N, units]. A table written to `output` begins with the samples' ids."""
        self.engine.require_code("encode")
        coded = ((piece, self.engine.encode(piece.rows)) for piece in self.codec.read(raw))
        if output is None:
            return np.concatenate([codes for _, codes in coded])
        names = [f"code_{unit}" for unit in range(self.engine.model.width)]
        _write_rows(
            raw,
            output,
            arrays=(codes for _, codes in coded),
            tables=(with_ids(pd.DataFrame(c, columns=names), self.codec.ids(p)) for p, c in coded),
        )
        return None

    def reconstruct(self, raw: Raw, output: Target | None = None, *, fill: bool = False) -> Restored | None:
        """The samples as the model rebuilds them, in their own form and units, with missing values filled.

        With `fill`, every value that is not missing stays exactly as it was.
        """
        pieces = (
            replace(
                piece, rows=self.engine.reconstruct(piece.rows), kept=~np.isnan(piece.rows) if fill else None
            )
            for piece in self.codec.read(raw)
        )
        return self._deliver(pieces, raw, output)

    def denoise(self, raw: Raw, output: Target | None = None) -> Restored | None:
        """The reconstruction of samples that are already noisy. No noise is added."""
        return self.reconstruct(raw, output)

    def sample(
        self, count: int = 16, output: Target | None = None, *, seed: int = 0, mixture: bool = False
    ) -> Restored | None:
        """New samples, from a variational model's prior or else a mixture fitted to the training codes."""
        if not 0 < count <= MOST_SAMPLES or seed < 0:
            raise ConfigError(f"The count must be from 1 to {MOST_SAMPLES:,}, and the seed at least 0.")
        return self._deliver(map(Piece, self.engine.sample_rows(count, seed, mixture)), None, output)

    def score(self, raw: Raw, output: Target | None = None, *, parts: bool = False) -> pd.DataFrame | None:
        """Each sample's ids, anomaly `score` and `flag`, and the three columns or pixels most to blame.

        `parts` adds every column's or pixel's share of the score. An array file gets the scores alone.
        """
        scored = ((piece, self.engine.errors(piece.rows)) for piece in self.codec.read(raw))
        tables = (
            with_ids(scoring.table(errors, self.codec, self.threshold, parts), self.codec.ids(piece))
            for piece, errors in scored
        )
        if output is None:
            return pd.DataFrame(_join(tables, raw))
        if parts and Path(output).suffix.lower() in ARRAY_SUFFIXES:
            raise ConfigError("An array file holds the scores alone. For their parts, write a .csv file.")
        _write_rows(raw, output, arrays=(errors.sum(1) for _, errors in scored), tables=tables)
        return None

    def compress(self, raw: Raw, output: Target, *, coarseness: float = 1.0) -> compression.Compressed:
        """Write the samples' quantised, entropy-coded codes. Coarser is smaller and less exact."""
        with writing(output, raw) as path:
            return compression.compress(self.engine, self.codec, raw, path, coarseness)

    def decompress(self, compressed: Target, output: Target | None = None) -> Restored | None:
        """The samples in a file that `compress` wrote with this same model."""
        return self._deliver(
            compression.decompress(self.engine, self.codec, Path(compressed)), compressed, output
        )

    def export(self, output: Target) -> None:
        """Write a folder that `aesweep.load` reads anywhere or, for a name ending in `.onnx`, that file."""
        with writing(output) as path:
            if path.suffix.lower() == ".onnx":
                from aesweep.inference.onnx_graph import export

                export(self.engine, self.codec, path)
            elif path.exists() and (path.is_file() or any(path.iterdir())):
                raise DataError(f"{path} exists. Remove it, or export to a new folder.")
            else:
                self.bundle.save(path)

    def recommend(self, user: Any, top: int = 10) -> pd.DataFrame:
        """The items that `user` has not rated, the highest predicted rating first."""
        return self._recommender.recommend(user, top)

    def predict(self, raw: Raw, output: Target | None = None) -> Array | None:
        """The rating of each user and item pair."""
        if output is None:
            return self._recommender.predict(raw)
        with writing(output, raw) as path:
            return self._recommender.predict(raw, path)

    @cached_property
    def _recommender(self) -> Recommender:
        from aesweep.inference.ratings import Recommender

        if self.bundle.card["data"]["kind"] != "ratings":
            raise DataError(f"{self.bundle.label} was not trained on ratings. See: aesweep sweep recommend")
        return Recommender(self.bundle.card["data"], self.engine.reconstruct)

    def _deliver(self, pieces: Iterator[Piece], raw: Raw | None, output: Target | None) -> Restored | None:
        if output is None:
            return _join(map(self.codec.restore, pieces), raw)
        with writing(output, raw) as path:
            self.codec.write(pieces, path)
        return None


def _join(parts: Iterable[Any], raw: Raw | None) -> Restored:
    """One result, which lines up with a DataFrame that it came from."""
    parts = list(parts)
    if not isinstance(parts[0], pd.DataFrame):
        return np.concatenate(parts)
    table: pd.DataFrame = pd.concat(parts, ignore_index=True)
    return table.set_axis(raw.index) if isinstance(raw, pd.DataFrame) else table


def _write_rows(raw: Raw, output: Target, arrays: Iterable[Array], tables: Iterable[pd.DataFrame]) -> None:
    """Consume whichever form the suffix asks for."""
    with writing(output, raw) as path:
        if path.suffix.lower() in ARRAY_SUFFIXES:
            write_array(arrays, path)
        else:
            write_table(tables, path)
