"""Image files and arrays as a model's rows, and back."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, count
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from aesweep.data.arrays import ARRAY_SUFFIXES, checked, existing, load_array, write_array
from aesweep.data.codec import Codec, Piece, Raw, Schema
from aesweep.data.dataset import Array, Arrays, Description, slices
from aesweep.data.images import files
from aesweep.data.tables.codec import TableCodec
from aesweep.data.tables.writing import SUFFIXES as TABLE_SUFFIXES
from aesweep.errors import DataError
from aesweep.files import atomic

FILE = "file"


@dataclass(frozen=True)
class FromFiles:
    names: list[str]
    sizes: list[tuple[int, int]]


@dataclass(frozen=True)
class FromArray:
    shape: tuple[int, ...]
    """One sample's, as it was given."""
    channels_last: bool
    kind: np.dtype[Any]
    low: float
    span: float
    images: Array | None = None


@dataclass(frozen=True)
class ImageFormat:
    low: float
    span: float
    """Black, and the distance from it to white."""
    background: str = "white"
    format: int = 1


class ImageCodec(Codec):
    def __init__(self, description: Description, arrays: Arrays) -> None:
        channels, height, width = self.shape = description.shape
        self.parts = tuple(f"{row},{column}" for row in range(height) for column in range(width))
        self.owners = np.tile(np.arange(height * width), channels)
        self.from_files = bool(description.codec)
        """Or from a named data set or a DataModule."""
        self.stored = (
            ImageFormat(**description.codec) if self.from_files else ImageFormat(0, description.divisor)
        )
        self.low, self.span = self.stored.low, self.stored.span
        self.layout = (height, width) if channels == 1 else (height, width, channels)
        """How a served or ONNX model takes an image."""

    @property
    def units(self) -> float:
        return self.span

    @property
    def zeros(self) -> float:
        return self.low

    def schema(self, rows: Array) -> Schema:
        return self.layout

    @cached_property
    def _as_table(self) -> Codec:
        """For images given as a table, with a column a pixel."""
        columns = [{"name": str(n), "centre": self.low, "scale": self.span} for n in range(len(self.owners))]
        return TableCodec(Description("", "table", (len(columns),), codec={"columns": columns}), {})

    def read(self, raw: Raw) -> Iterator[Piece]:
        if not isinstance(raw, str | Path):
            return self._as_table.read(raw) if hasattr(raw, "iloc") else self._read_array(raw, "The array")
        path = existing(raw)
        if path.is_dir():
            return self._read_files(files.find_images(path), path)
        if path.suffix.lower() in files.SUFFIXES:
            return self._read_files([path], path.parent)
        if path.suffix.lower() in ARRAY_SUFFIXES:
            return self._read_array(load_array(path)[0], str(path))
        return self._as_table.read(path)

    def _read_files(self, paths: list[Path], root: Path) -> Iterator[Piece]:
        self._require_pictures()
        for rows in slices(len(paths), len(self.owners)):
            pixels, sizes = files.decode_all(paths[rows], self.shape, self.stored.background)
            yield Piece(pixels, FromFiles([path.relative_to(root).as_posix() for path in paths[rows]], sizes))

    def _require_pictures(self) -> None:
        if self.shape[0] not in (1, 3):
            raise DataError(f"No image file has this model's {self.shape[0]} channels. Use a .npy file.")

    def _read_array(self, raw: object, name: str) -> Iterator[Piece]:
        images = checked(np.asanyarray(raw), name)
        channels, *plane = self.shape
        last = (*plane, channels)
        forms = [self.shape, last, (len(self.owners),), *[tuple(plane)] * (channels == 1)]
        if images.shape[1:] not in forms:
            if images.shape not in forms:
                raise DataError(
                    f"{name} has the shape {images.shape}, and the model reads images of {self.shape}."
                )
            images = images[None]
        own = images.shape[1:]
        origin = FromArray(own, own != self.shape and own == last, images.dtype, *self._units(images))
        for rows in slices(len(images), len(self.owners)):
            part = images[rows].transpose(0, 3, 1, 2) if origin.channels_last else images[rows]
            exact = np.float64 if origin.low else np.float32
            values = np.subtract(part, origin.low, dtype=exact, order="C").reshape(len(part), -1)
            values = values.astype(np.float32, copy=False)
            if np.isinf(values).any():
                number = rows.start + np.isinf(values).any(1).argmax() + 1
                raise DataError(f"{name} has an infinite value in image {number}.")
            yield Piece(
                np.divide(values, np.float32(origin.span), out=values), replace(origin, images=images[rows])
            )

    def _units(self, images: Array) -> tuple[float, float]:
        """Black and the distance to white. Pixels come as whole numbers or in [0, 1], whichever trained."""
        if self.low != 0 or (self.span == 1 and not self.from_files):
            return self.low, self.span
        if images.dtype == np.uint8 and (self.span == 65535 or (self.span == 1 and images.max() > 1)):
            return 0, 255
        usual = self.span in (255, 65535) or not self.from_files
        if (
            usual
            and images.dtype.kind in "fb"
            and np.fmax.reduce(images, None) <= min(math.sqrt(self.span), 8)
        ):
            return 0, 1
        return 0, self.span

    def ids(self, piece: Piece) -> dict[str, Array]:
        if isinstance(piece.origin, FromFiles):
            return {FILE: np.array(piece.origin.names, object)}
        return dict(piece.ids)

    def _refuse_filling_files(self, piece: Piece) -> None:
        if piece.kept is not None and isinstance(piece.origin, FromFiles):
            raise DataError(
                "An image file has no missing values to fill. Give an array with NaN in the gaps."
            )

    def _from_table(self, piece: Piece) -> bool:
        return not isinstance(piece.origin, FromFiles | FromArray | None)

    def restore(self, piece: Piece) -> Any:
        """Without an array to follow: [N, H, W] or [N, H, W, C], in the units that trained."""
        self._refuse_filling_files(piece)
        if self._from_table(piece):
            return self._as_table.restore(piece)
        origin, (channels, *plane) = piece.origin, self.shape
        if not isinstance(origin, FromArray):
            kind: np.dtype = np.dtype({255.0: np.uint8, 65535.0: np.uint16}.get(self.span, np.float32))
            origin = FromArray(
                (*plane, channels)[: 2 + (channels > 1)], channels > 1, kind, self.low, self.span
            )
        images = piece.rows.reshape(-1, *self.shape) * np.float32(origin.span)
        images = images + np.float64(origin.low) if origin.low else images
        images = (images.transpose(0, 2, 3, 1) if origin.channels_last else images).reshape(-1, *origin.shape)
        if piece.kept is not None and origin.images is not None:
            images = np.where(np.isnan(origin.images), images, origin.images)
        if origin.kind.kind in "iu" and origin.span > 1:
            limits = np.iinfo(origin.kind)
            return images.round().clip(limits.min, limits.max).astype(origin.kind)
        return images.astype(origin.kind if origin.kind.kind == "f" else np.float32, copy=False)

    def write(self, pieces: Iterable[Piece], path: Path) -> None:
        suffix, rest = path.suffix.lower(), iter(pieces)
        first = next(rest)
        self._refuse_filling_files(first)
        pieces = chain([first], rest)
        if suffix in ARRAY_SUFFIXES and not self._from_table(first):
            write_array(map(self.restore, pieces), path)
        elif suffix in TABLE_SUFFIXES:
            plain = (p if self._from_table(p) else replace(p, origin=None, ids=self.ids(p)) for p in pieces)
            self._as_table.write(plain, path)
        elif suffix in files.SUFFIXES:
            if len(first.rows) > 1 or next(rest, None):
                raise DataError(
                    f"There are several images, and {path} can hold one. Name a folder or a .npy file."
                )
            with atomic(path) as partial:
                self._save(first, 0, partial)
        else:
            self._write_folder(pieces, path)

    def _write_folder(self, pieces: Iterable[Piece], path: Path) -> None:
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            raise DataError(f"{path} exists already. Images are written to a new or empty folder.")
        numbers = count()
        with atomic(path) as partial:
            for piece in pieces:
                names = self.ids(piece).get(FILE)
                for row in range(len(piece.rows)):
                    name = f"{next(numbers):05}.png" if names is None else str(names[row])
                    if not _stays_inside(name):
                        raise DataError(f"'{name}' cannot name an image inside {path}.")
                    (partial / name).parent.mkdir(parents=True, exist_ok=True)
                    self._save(piece, row, partial / name)

    def _save(self, piece: Piece, row: int, path: Path) -> None:
        self._require_pictures()
        size = (
            piece.origin.sizes[row] if isinstance(piece.origin, FromFiles) else (self.shape[1], self.shape[2])
        )
        files.save(np.nan_to_num(piece.rows[row]).reshape(self.shape), size, self.span == 65535, path)


def _stays_inside(name: str) -> bool:
    """Names can come from a compressed file, which anyone may have written."""
    path = PurePosixPath(name.replace("\\", "/"))
    escapes = path.is_absolute() or Path(name).drive or ".." in path.parts or "\0" in name
    return not escapes and path.suffix.lower() in files.SUFFIXES
