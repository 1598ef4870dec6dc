"""Samples into a compressed file, and back."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aesweep.data.codec import Codec, Piece, Raw
from aesweep.data.dataset import Array
from aesweep.errors import ConfigError
from aesweep.inference import archive
from aesweep.inference.engine import Engine
from aesweep.models.quantiser import Coder

COARSEST = 1000.0


@dataclass(frozen=True)
class Compressed:
    samples: int
    bytes: int
    """The whole file's. The model that reads it is not among them."""
    mse: float
    """Of what `decompress` will give, on the scale of `val/mse`."""


def _fingerprint(engine: Engine) -> str:
    return engine.bundle.fingerprint("member0", "quantiser")


def compress(engine: Engine, codec: Codec, raw: Raw, path: Path, coarseness: float) -> Compressed:
    engine.require_code("compress")
    least = max(engine.quantiser.finest, 1 / COARSEST)
    if not least <= coarseness <= COARSEST:
        raise ConfigError(f"For this model the coarseness must be from {least * 1.05:.2g} to {COARSEST:g}.")
    coder = Coder(engine.quantiser, coarseness)
    samples, values, error = 0, 0, 0.0

    def block(rows: Array, ids: dict[str, Array]) -> archive.Block:
        nonlocal samples, values, error
        symbols = coder.round(np.nan_to_num(engine.encode(rows)))
        errors, seen = np.square(engine.decode(coder.codes(symbols)) - rows), ~np.isnan(rows)
        samples, values = samples + len(rows), values + int(seen.sum())
        error += float(errors.sum(where=seen, dtype=np.float64))
        return archive.Block(len(rows), coder.pack(symbols), {name: v.tolist() for name, v in ids.items()})

    def blocks() -> Iterator[archive.Block]:
        for piece in codec.read(raw):
            ids = codec.ids(piece)
            for start in range(0, len(piece.rows), engine.piece_rows):
                span = slice(start, start + engine.piece_rows)
                yield block(piece.rows[span], {name: column[span] for name, column in ids.items()})

    archive.write(path, _fingerprint(engine), coarseness, blocks())
    return Compressed(samples, path.stat().st_size, error / max(1, values))


def decompress(engine: Engine, codec: Codec, path: Path) -> Iterator[Piece]:
    engine.require_code("decompress")
    file = archive.Archive(path, _fingerprint(engine))
    coder = Coder(engine.quantiser, file.coarseness)
    for block in file.blocks(engine.piece_rows):
        rows = engine.decode(coder.codes(coder.unpack(block.packed, block.rows)))
        ids = {name: np.array(column, object) for name, column in block.ids.items()}
        yield codec.identified(rows, ids)
