"""Samples into a compressed file, and back."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aesweep.data.codec import Piece, Raw
from aesweep.data.dataset import Array
from aesweep.errors import ConfigError
from aesweep.tasks.compression import archive
from aesweep.tasks.compression.quantiser import Coder, Quantiser
from aesweep.tasks.outputs import Restored, Target, deliver, writing
from aesweep.tasks.trained import Trained

COARSEST = 1000.0


@dataclass(frozen=True)
class Compressed:
    samples: int
    bytes: int
    """The whole file's. The model that reads it is not among them."""
    mse: float
    """Of what `decompress` will give, on the scale of `val/mse`."""


def _fingerprint(trained: Trained) -> str:
    return trained.bundle.fingerprint("member0", "quantiser")


def compress(trained: Trained, raw: Raw, output: Target, *, coarseness: float = 1.0) -> Compressed:
    """Write the samples' quantised, entropy-coded codes. Coarser is smaller and less exact."""
    trained.require_code("compress")
    codec, pieces = trained.codec, trained.codec.read(raw)
    quantiser = Quantiser(**trained.extra("quantiser"))
    least = max(quantiser.finest, 1 / COARSEST)
    if not least <= coarseness <= COARSEST:
        raise ConfigError(f"For this model the coarseness must be from {least * 1.05:.2g} to {COARSEST:g}.")
    coder = Coder(quantiser, coarseness)
    samples, values, error = 0, 0, 0.0

    def block(rows: Array, ids: dict[str, Array]) -> archive.Block:
        nonlocal samples, values, error
        symbols = coder.round(np.nan_to_num(trained.encode(rows)))
        errors, seen = np.square(trained.decode(coder.codes(symbols)) - rows), ~np.isnan(rows)
        samples, values = samples + len(rows), values + int(seen.sum())
        error += float(errors.sum(where=seen, dtype=np.float64))
        return archive.Block(len(rows), coder.pack(symbols), {name: v.tolist() for name, v in ids.items()})

    def blocks() -> Iterator[archive.Block]:
        for piece in pieces:
            ids = codec.ids(piece)
            for start in range(0, len(piece.rows), trained.piece_rows):
                span = slice(start, start + trained.piece_rows)
                yield block(piece.rows[span], {name: column[span] for name, column in ids.items()})

    with writing(output, raw) as path:
        archive.write(path, _fingerprint(trained), coarseness, blocks())
    return Compressed(samples, path.stat().st_size, error / max(1, values))


def remark(trained: Trained, done: Compressed) -> None:
    print(
        f"{done.samples:,} samples in {done.bytes:,} bytes, {done.bytes / done.samples:.3g} each, with "
        f"mean squared error {done.mse:.4g}. Only this model can decompress it."
    )


def decompress(trained: Trained, compressed: Target, output: Target | None = None) -> Restored | None:
    """The samples in a file that `compress` wrote with this same model."""
    trained.require_code("decompress")

    def pieces() -> Iterator[Piece]:
        quantiser = Quantiser(**trained.extra("quantiser"))
        file = archive.Archive(Path(compressed), _fingerprint(trained))
        coder = Coder(quantiser, file.coarseness)
        for block in file.blocks(trained.piece_rows):
            rows = trained.decode(coder.codes(coder.unpack(block.packed, block.rows)))
            yield Piece(rows, ids={name: np.array(column, object) for name, column in block.ids.items()})

    return deliver(trained.codec, pieces(), compressed, output)
