"""Decoding folders or arrays of images into the cache."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from aesweep.data.arrays import ARRAY_SUFFIXES, checked, load_array
from aesweep.data.dataset import BLOCK_VALUES, SPLITS, Array, Description, open_split, row_hashes, slices
from aesweep.data.glitches import are_few, sane_range
from aesweep.data.images.codec import ImageFormat
from aesweep.data.images.files import Header, decode_all, find_images, natural, read_header
from aesweep.data.images.source import ImageSource
from aesweep.data.splitting import TEST, TRAIN, VAL, FileSource, some, split_sizes
from aesweep.errors import ConfigError, DataError

LONGEST_SIDE = 128
"""Unless a size is given, larger images are reduced to this."""
_SPLIT_FOLDERS = {"train": 0, "training": 0, "val": 1, "valid": 1, "validation": 1, "test": 2, "testing": 2}


def build(source: ImageSource, folder: Path) -> Description:
    return (from_folders if source.paths()[TRAIN].is_dir() else from_arrays)(source, folder)


def _with_split_folders(source: ImageSource) -> ImageSource:
    """The source with the folders below its path as its splits, if that is what they are."""
    root = source.paths()[TRAIN]
    tops = {path.relative_to(root).parts[:-1][:2] for path in find_images(root)}
    names = {top[0] if top else "" for top in tops}
    if all(name.lower() in _SPLIT_FOLDERS for name in names) and len(names) > 1:
        paths = {_SPLIT_FOLDERS[name.lower()]: str(root / name) for name in names}
        if TRAIN in paths:
            val, test = source.val_path or paths.get(VAL), source.test_path or paths.get(TEST)
            return replace(source, path=paths[TRAIN], val_path=val, test_path=test)
    if nested := sorted(top[0] for top in tops if top[1:] == ("train",) and (top[0], "test") in tops):
        raise DataError(f"{root} holds whole data sets. Name one of them: data.path={root / nested[0]}")
    return source


def from_folders(source: ImageSource, folder: Path) -> Description:
    if file := next((root for root in source.paths().values() if not root.is_dir()), None):
        raise DataError(f"{file} must be a folder, as data.path is.")
    name, source = source.paths()[TRAIN].resolve().name, _with_split_folders(source)
    found = [
        (split, path, path.relative_to(root).parts)
        for split, root in source.paths().items()
        for path in find_images(root)
    ]
    origins, paths = np.array([split for split, *_ in found]), [path for _, path, _ in found]
    names = [parts[0] if len(parts) > 1 else None for *_, parts in found]
    classes = tuple(sorted({name for name in names if name}, key=natural))
    numbers = {name: number for number, name in enumerate(classes)}
    labels = source.relabel(np.array([numbers[name] if name else -1 for name in names]), classes, origins)
    hashes = np.array([hash(path.read_bytes()) for path in paths])
    splits = source.assign(origins, labels.anomalous, hashes=hashes)

    headers = [read_header(path) for path in paths]
    training = [header for header, split in zip(headers, splits, strict=True) if split == TRAIN]
    shape = _shape(source, training)
    kind = np.uint16 if any(header.deep for header in training) else np.uint8
    peak = np.iinfo(kind).max

    def read(chosen: Array) -> Array:
        return (decode_all([paths[n] for n in chosen], shape, source.background)[0] * peak).round()

    _write(source, folder, splits, labels.numbers, shape, kind, read)
    resized = sum(header.size != shape[1:] for header in headers)
    summary = (
        f"{len(paths):,} images{f' in {len(classes)} classes' * (len(classes) > 1)} ({split_sizes(splits)}), "
        f"read as {shape[1]} x {shape[2]} {'grey' if shape[0] == 1 else 'RGB'}"
        f"{f'; {resized:,} resized' * bool(resized)}."
    )
    codec = vars(ImageFormat(0, peak, source.background))
    return Description(
        name, "images", shape, peak, labels.classes, (), " ".join([summary, *labels.notes]), codec
    )


def _shape(source: ImageSource, headers: list[Header]) -> tuple[int, int, int]:
    colored = any(header.colored for header in headers) if source.color == "auto" else source.color == "rgb"
    size = (source.size, source.size) if isinstance(source.size, int) else source.size
    if size is None:
        height, width = Counter(header.size for header in headers).most_common(1)[0][0]
        share = min(1, LONGEST_SIDE / max(height, width))
        size = max(1, round(height * share)), max(1, round(width * share))
    return (3 if colored else 1, *size)


def _write(
    source: FileSource,
    folder: Path,
    splits: Array,
    labels: Array | None,
    shape: tuple[int, ...],
    kind: type,
    read: Callable[[Array], Array],
) -> None:
    width = int(np.prod(shape))
    for split, name in enumerate(SPLITS):
        # Shuffled, so that the first few, which pictures show, are not all of one class.
        chosen = np.random.default_rng(source.split_seed).permutation(np.flatnonzero(splits == split))
        stored = open_split(
            folder, name, (len(chosen), width), kind, None if labels is None else labels[chosen]
        )
        for rows in slices(len(chosen), width):
            stored[rows] = read(chosen[rows])


def channels_first(images: Array, name: str) -> Array:
    """A view [N, channels, height, width] of images with one plane, or with their channels first or last."""
    if images.ndim not in (3, 4):
        raise DataError(
            f"{name} has the shape {images.shape}. Images are [N, H, W], [N, H, W, C] or [N, C, H, W]."
        )
    if images.ndim == 3:
        return images[:, None]
    return images.transpose(0, 3, 1, 2) if images.shape[3] < min(images.shape[1], 5) else images


def from_arrays(source: FileSource, folder: Path) -> Description:
    paths = source.paths()
    if wrong := next((path for path in paths.values() if path.suffix.lower() not in ARRAY_SUFFIXES), None):
        raise DataError(f"{wrong} must be a folder of images, or a .npy or .npz file.")
    if isinstance(source, ImageSource) and (source.size or source.color != "auto"):
        raise ConfigError("data.size and data.color apply to folders. An array's images keep their shape.")
    loaded = {split: load_array(path) for split, path in paths.items()}
    arrays = [channels_first(checked(x, str(paths[s])), str(paths[s])) for s, (x, _) in loaded.items()]
    if len({(each.shape[1:], each.dtype) for each in arrays}) > 1:
        raise DataError(f"The images in {' and '.join(map(str, paths.values()))} differ in shape or type.")
    shape, counts = arrays[0].shape[1:], list(map(len, arrays))
    origins, starts = np.repeat(list(loaded), counts), np.cumsum([0, *counts])
    labels = source.relabel(*_numbered([y for _, y in loaded.values()], counts), origins)
    splits = source.assign(origins, labels.anomalous, hashes=np.concatenate(list(map(row_hashes, arrays))))

    def take(chosen: Array) -> Array:
        rows = np.empty((len(chosen), *shape), arrays[0].dtype)
        for array, start in zip(arrays, starts, strict=False):
            own = (chosen >= start) & (chosen < start + len(array))
            rows[own] = array[chosen[own] - start]
        return rows.reshape(len(chosen), -1)

    train = np.flatnonzero(splits == TRAIN)
    width, as_bytes = arrays[0][0].size, arrays[0].dtype == np.uint8
    sample = take(train[:: -(-len(train) * width // BLOCK_VALUES)])
    least, most = (-np.inf, np.inf) if as_bytes else sane_range(sample.ravel())
    anomalous, glitches = labels.anomalous, set[int]()

    def sane(chosen: Array) -> Array:
        values = take(chosen).astype(float)
        absurd = ((values < least) | (values > most)) & np.isfinite(values)
        if anomalous is not None:  # An anomaly is tested as it is.
            absurd[anomalous[chosen]] = False
        absurd[~are_few(absurd.sum(1), width)] = False
        glitches.update(chosen[absurd.any(1)].tolist())
        return np.where(absurd, np.nan, values)

    blocks = ((take if as_bytes else sane)(train[rows]) for rows in slices(len(train), width))
    ends = np.array([(np.fmin.reduce(block, None), np.fmax.reduce(block, None)) for block in blocks], float)
    low, span = _range(np.fmin.reduce(ends, None).item(), np.fmax.reduce(ends, None).item(), arrays[0].dtype)
    read = take if as_bytes else lambda chosen: (sane(chosen) - low) / span
    _write(source, folder, splits, labels.numbers, shape, np.uint8 if as_bytes else np.float32, read)
    notes = [
        f"{len(splits):,} images of {shape[1]} x {shape[2]} with {shape[0]} channel{'s' * (shape[0] > 1)} "
        f"({split_sizes(splits)}); {low:g} is black and {low + span:g} white.",
        *labels.notes,
    ]
    if glitches:
        notes.append(f"Glitches read as missing in images {some([str(n + 1) for n in sorted(glitches)])}.")
    codec, divisor = vars(ImageFormat(low, span)), span if as_bytes else 1
    return Description(
        paths[TRAIN].name, "images", shape, divisor, labels.classes, (), " ".join(notes), codec
    )


def _range(low: float, high: float, kind: np.dtype) -> tuple[float, float]:
    """Black, and the distance to white: the usual ones where the training values fit them."""
    if not np.isfinite([low, high]).all():
        raise DataError("The images hold infinite values, or none at all.")
    if low >= 0 and high <= 1:
        return 0, 1
    if kind == np.uint8 or (low >= 0 and 128 < high <= 255):
        return 0, 255
    return low, (high - low) or 1


def _numbered(given: list[Array | None], counts: list[int]) -> tuple[Array, tuple[str, ...]]:
    known = [labels for labels in given if labels is not None]
    values = np.unique(np.concatenate(known)) if known else np.empty(0)
    labels = [
        np.full(n, -1) if y is None else np.searchsorted(values, y)
        for y, n in zip(given, counts, strict=True)
    ]
    return np.concatenate(labels), tuple(str(value).removesuffix(".0") for value in values.tolist())
