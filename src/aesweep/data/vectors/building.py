"""Decoding vectors into the cache in two passes, so that they never have to fit in memory."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from aesweep.data.dataset import SPLITS, Description, open_split, row_hashes
from aesweep.data.splitting import TRAIN, some, split_sizes
from aesweep.data.vectors.reading import Vectors, read
from aesweep.data.vectors.source import VectorSource
from aesweep.errors import DataError

MOST_HELD_OUT, MOST_VALUES = 25_000, 65_536


def _blocks(source: VectorSource, first: Vectors) -> Iterator[tuple[int, Vectors]]:
    for split, path in source.paths().items():
        yield from ((split, each) for each in read(path, source.key, first.values.shape[1], first.columns))


def build(source: VectorSource, folder: Path) -> Description:
    first, name = next(read(source.paths()[TRAIN], source.key)), source.paths()[TRAIN].resolve().name
    if (width := first.values.shape[1]) > MOST_VALUES:
        raise DataError(f"{name} has vectors of {width:,} values, and at most {MOST_VALUES:,} are taken.")
    origins, hashes, total, squares, halves = [], [], np.zeros(width), 0.0, True
    for split, block in _blocks(source, first):
        origins.append(np.full(len(block.values), split, np.int8))
        hashes.append(row_hashes(block.values))
        halves &= block.values.dtype == np.float16
        if split == TRAIN:
            shifted = np.subtract(block.values, first.values[0], dtype=float)
            total, squares = total + shifted.sum(0), squares + float(np.vdot(shifted, shifted))
    rows = int(((origin := np.concatenate(origins)) == TRAIN).sum())
    if not (variance := (squares - total @ total / rows) / rows / width) > 0:
        raise DataError(f"The vectors in {name} are all the same.")
    val, test = (min(each, MOST_HELD_OUT / rows) for each in (source.val_fraction, source.test_fraction))
    splits = replace(source, val_fraction=val, test_fraction=test).assign(
        origin, hashes=np.concatenate(hashes)
    )
    stored = [
        open_split(folder, own, (int((splits == n).sum()), width), np.float16 if halves else np.float32, None)
        for n, own in enumerate(SPLITS)
    ]
    done, filled = 0, [0] * len(SPLITS)
    for _, block in _blocks(source, first):
        where = splits[done : (done := done + len(block.values))]
        for split, target in enumerate(stored):
            own = block.values[where == split]
            target[filled[split] : filled[split] + len(own)] = own
            filled[split] += len(own)
    note = f"{len(splits):,} vectors of {width:,} values, on one scale ({split_sizes(splits)})."
    note += f" Kept beside them: {some(list(first.beside))}." * bool(first.beside)
    codec = {"key": source.key, "columns": list(first.columns)}
    return Description(name, "vectors", (width,), float(np.float32(variance**0.5)), note=note, codec=codec)
