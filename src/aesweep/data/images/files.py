"""Finding image files, and decoding each as a viewer would show it."""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from aesweep.data.dataset import Array
from aesweep.errors import DataError

SUFFIXES = (
    ".png",
    ".jpg",
    ".jpeg",
    ".jfif",
    ".bmp",
    ".gif",
    ".tif",
    ".tiff",
    ".webp",
    ".avif",
    ".pgm",
    ".ppm",
)
MASKS = "ground_truth"
"""In MVTec's layout, the folder beside `test` that holds masks and not samples."""
BACKGROUNDS = {"white": 255, "black": 0}
_THREADED_BYTES = 20_000
"""Below this size, a file's time goes to Python, and threads only wait for each other."""


def find_images(folder: Path) -> list[Path]:
    """The image files below `folder` that are not hidden, in natural order, so 2.png is before 10.png."""
    found: list[Path] = []
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:
            folders.clear()
            continue
        visited.add(real)
        skipped = ("__MACOSX", MASKS) if "test" in folders else ("__MACOSX",)
        folders[:] = sorted((n for n in folders if not n.startswith(".") and n not in skipped), key=natural)
        wanted = (name for name in names if not name.startswith(".") and name.lower().endswith(SUFFIXES))
        found += [Path(parent, name) for name in sorted(wanted, key=natural)]
    if not found:
        raise DataError(f"{folder} holds no images. These endings are read: {', '.join(SUFFIXES)}.")
    return found


def natural(name: str) -> tuple[list[int | str], str]:
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", name.lower()))], name


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            yield image
    except (OSError, SyntaxError, ValueError, EOFError, Image.DecompressionBombError) as error:
        raise DataError(f"{path} is not a whole image ({error}). Replace it or delete it.") from None


@dataclass(frozen=True)
class Header:
    size: tuple[int, int]
    """Height and width, upright."""
    colored: bool
    deep: bool
    """Whether it has more than 8 bits a pixel."""


def read_header(path: Path) -> Header:
    with _opened(path) as image:
        # The base class's method reads what the header gave; PNG's own would decode the pixels.
        turned = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1) in (5, 6, 7, 8)
        colored = Image.getmodebase(image.mode) != "L"
        if image.mode in ("P", "PA"):
            colored = bool(np.ptp(np.asarray(image.convert("RGBA"))[..., :3], axis=2).any())
        return Header(image.size if turned else image.size[::-1], colored, image.mode[0] in "IF")


def decode(path: Path, shape: Sequence[int], background: str) -> tuple[Array, tuple[int, int]]:
    """float32 [channels, height, width] in [0, 1], and the height and width that the image had."""
    channels, height, width = shape
    with _opened(path) as stored:
        full = stored.size
        stored.draft(None, (2 * max(height, width),) * 2)  # A large JPEG decodes many times faster reduced.
        stored.load()
        turned = stored.getexif().get(ExifTags.Base.Orientation, 1) in (5, 6, 7, 8)
        ImageOps.exif_transpose(stored, in_place=True)
        image, peak = _flattened(stored, "L" if channels == 1 else "RGB", background, path)
        if image.size != (width, height):
            image = image.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=3)
        pixels = np.atleast_3d(np.asarray(image, np.float32) / np.float32(peak)).transpose(2, 0, 1)
    return np.broadcast_to(pixels, shape), full if turned else full[::-1]


def _flattened(image: Image.Image, mode: str, background: str, path: Path) -> tuple[Image.Image, int]:
    """The image without transparency, and the value of its white."""
    if image.mode[0] in "IF":
        values, peak = np.asarray(image, np.float32), 1 if image.mode == "F" else 65535
        if not 0 <= values.min() <= values.max() <= peak:
            raise DataError(
                f"{path} has values outside 0 to {peak}. Save such images together as a .npy file."
            )
        return Image.fromarray(values), peak
    if image.has_transparency_data:
        backdrop = Image.new("RGBA", image.size, (*[BACKGROUNDS[background]] * 3, 255))
        image = Image.alpha_composite(backdrop, image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode), 255


def decode_all(
    paths: Sequence[Path], shape: Sequence[int], background: str
) -> tuple[Array, list[tuple[int, int]]]:
    """float32 [N, F], and each image's own size."""
    with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        apply = pool.map if paths[0].stat().st_size > _THREADED_BYTES else map
        pixels, sizes = zip(*apply(lambda path: decode(path, shape, background), paths), strict=True)
    return np.stack(pixels).reshape(len(paths), -1), list(sizes)


def save(pixels: Array, size: tuple[int, int], deep: bool, path: Path) -> None:
    """`pixels` [channels, height, width] in [0, 1], at the height and width `size`."""
    resized = [
        np.asarray(Image.fromarray(np.ascontiguousarray(plane)).resize(size[::-1], Image.Resampling.BICUBIC))
        for plane in pixels
    ]
    deep = deep and len(pixels) == 1 and path.suffix.lower() in (".png", ".tif", ".tiff", ".pgm")
    kind = np.uint16 if deep else np.uint8
    whole = (np.stack(resized, -1).clip(0, 1) * np.iinfo(kind).max).round().astype(kind)
    options = {"quality": 95} if path.suffix.lower() in (".jpg", ".jpeg", ".jfif", ".webp", ".avif") else {}
    Image.fromarray(whole[..., 0] if len(pixels) == 1 else whole).save(path, None, **options)
