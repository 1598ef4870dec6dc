"""The compressed file: a header, blocks of range-coded rows, and a SHA-256 of all that."""

import hashlib
import json
import struct
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aesweep.errors import DataError
from aesweep.files import atomic

MAGIC, FORMAT = b"AESZ", 1
_HEADER = struct.Struct("<4sH16sd")
"""The magic, the format, the model's fingerprint and the coarseness."""
_BLOCK = struct.Struct("<III")
"""Rows, then the lengths of their codes and of their ids."""
_CHECKSUM = 16
_CHUNK = 1 << 20


@dataclass(frozen=True)
class Block:
    rows: int
    packed: bytes
    ids: dict[str, list[Any]]
    """Id columns or file names, kept without loss."""


def write(path: Path, fingerprint: str, coarseness: float, blocks: Iterable[Block]) -> None:
    digest = hashlib.sha256()
    with atomic(path) as partial, partial.open("wb") as file:

        def put(content: bytes) -> None:
            digest.update(content)
            file.write(content)

        put(_HEADER.pack(MAGIC, FORMAT, bytes.fromhex(fingerprint), coarseness))
        for block in blocks:
            ids = zlib.compress(json.dumps(block.ids, default=str).encode()) if block.ids else b""
            put(_BLOCK.pack(block.rows, len(block.packed), len(ids)) + block.packed + ids)
        file.write(digest.digest()[:_CHECKSUM])


class Archive:
    """Opening one checks the whole file, before anything is decoded."""

    def __init__(self, path: Path, fingerprint: str) -> None:
        self.path, digest = path, hashlib.sha256()
        if not path.is_file():
            raise DataError(f"There is no file {path}.")
        self._end = path.stat().st_size - _CHECKSUM
        with path.open("rb") as file:
            header = file.read(_HEADER.size)
            if len(header) < _HEADER.size or not header.startswith(MAGIC):
                raise DataError(f"{path} was not written by aesweep compress.")
            _, version, model, self.coarseness = _HEADER.unpack(header)
            if version != FORMAT:
                raise DataError(f"{path} has format {version}; this aesweep reads format {FORMAT}.")
            file.seek(0)
            for start in range(0, self._end, _CHUNK):
                digest.update(file.read(min(_CHUNK, self._end - start)))
            if file.read() != digest.digest()[:_CHECKSUM]:
                raise DataError(f"{path} is damaged or cut short: its checksum does not match.")
        if model.hex() != fingerprint:
            raise DataError(
                f"{path} was compressed with another model (fingerprint {model.hex()}; this one's is "
                f"{fingerprint}). If the sweep has a new winner since, name the earlier one as NAME/TRIAL."
            )

    def blocks(self, most_rows: int) -> Iterator[Block]:
        with self.path.open("rb") as file:
            file.seek(_HEADER.size)
            while file.tell() < self._end:
                rows, packed, ids = _BLOCK.unpack(file.read(_BLOCK.size))
                if not 0 < rows <= most_rows or file.tell() + packed + ids > self._end:
                    raise DataError(f"{self.path} is damaged: a block does not fit it.")
                yield Block(
                    rows, file.read(packed), json.loads(zlib.decompress(file.read(ids))) if ids else {}
                )
