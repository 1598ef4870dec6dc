"""NumPy files, read without unpickling and written in pieces."""

import math
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from aesweep.data.dataset import Array
from aesweep.errors import DataError
from aesweep.files import atomic

ARRAY_SUFFIXES = (".npy", ".npz")


def existing(path: str | Path) -> Path:
    path = Path(path).expanduser()
    if not path.exists():
        raise DataError(f"There is no file or folder {path}.")
    return path


def files_below(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """Those with these endings that are neither hidden nor an office program's locks, in no order."""
    found = (file for file in folder.rglob("*") if file.suffix.lower() in suffixes and file.is_file())
    return [f for f in found if not any(part.startswith((".", "~$")) for part in f.relative_to(folder).parts)]


def load_array(path: Path) -> tuple[Array, Array | None]:
    """The samples and, if an archive has `y`, their labels. A `.npy` file is mapped, not loaded."""
    try:
        stored = np.load(path, mmap_mode="r")
        if isinstance(stored, np.ndarray):
            return stored, None
        with stored:
            keys = {key.lower(): key for key in stored.files}
            if "x" not in keys and len(keys) != 1:
                raise DataError(f"{path} must hold the samples under X. It has: {', '.join(stored.files)}.")
            samples = stored[keys.get("x", stored.files[0])]
            labels = stored[keys["y"]].reshape(-1) if {"x", "y"} <= keys.keys() else None
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        reason = "it holds Python objects, or is no NumPy file" if "pickle" in str(error) else error
        raise DataError(f"Cannot read {path} as an array: {reason}.") from None
    if labels is not None and labels.shape != samples.shape[:1]:
        raise DataError(f"{path} has X of shape {samples.shape}, but {len(labels)} values in y.")
    return samples, labels


def checked(samples: Array, name: str) -> Array:
    """Refuses what cannot be samples. Masked values become NaN."""
    if samples.dtype.kind not in "biuf":
        raise DataError(f"{name} must hold real numbers, not values of type {samples.dtype}.")
    if not samples.size or not samples.ndim:
        raise DataError(f"{name} holds no samples: its shape is {samples.shape}.")
    return np.ma.filled(samples.astype(float), np.nan) if isinstance(samples, np.ma.MaskedArray) else samples


def write_array(pieces: Iterable[Array], path: Path) -> None:
    """Join the pieces along their first axis in a `.npy` file, or under `X` in a `.npz` file."""
    with atomic(path) as partial, tempfile.TemporaryFile(dir=path.parent) as body, ExitStack() as stack:
        size = 0
        for piece in pieces:
            body.write(np.ascontiguousarray(piece).data)
            size += piece.size
        shape = (size // math.prod(piece.shape[1:]), *piece.shape[1:])
        if path.suffix.lower() == ".npz":
            archive = stack.enter_context(zipfile.ZipFile(partial, "w"))
            file = stack.enter_context(archive.open("X.npy", "w", force_zip64=True))
        else:
            file = stack.enter_context(partial.open("wb"))
        header = {"descr": piece.dtype.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        body.seek(0)
        shutil.copyfileobj(body, file)
