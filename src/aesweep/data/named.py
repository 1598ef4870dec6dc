"""The named data sets: scikit-learn's digits, and torchvision's MNIST, Fashion-MNIST and CIFAR-10."""

import contextlib
import gzip
import io
import socket
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from filelock import FileLock

from aesweep.data.dataset import Array, Description, digest, hold_out, write_split
from aesweep.data.source import Source
from aesweep.errors import DataError

DOWNLOADS = Path("~/.cache/aesweep")
DIGIT_NAMES = tuple("0123456789")
Labelled = tuple[Array, Array]


def _write(source: Source, folder: Path, train: Labelled, test: Labelled) -> None:
    images, labels = train
    kept, held = hold_out(len(images), source.val_fraction, source.split_seed)
    write_split(folder, "train", images[kept], labels[kept])
    write_split(folder, "val", images[held], labels[held])
    write_split(folder, "test", *test)


@dataclass(frozen=True, kw_only=True)
class Digits(Source):
    """1,797 images of 8 x 8 pixels that come with scikit-learn. A fifth is the test split."""

    def contents(self) -> None:
        return None

    def write(self, folder: Path) -> Description:
        from sklearn.datasets import load_digits

        pixels, labels = load_digits(return_X_y=True)
        pixels = pixels.astype(np.uint8)
        kept, held = hold_out(len(pixels), 0.2, self.split_seed)
        _write(self, folder, (pixels[kept], labels[kept]), (pixels[held], labels[held]))
        return Description("digits", "images", (1, 8, 8), divisor=16, classes=DIGIT_NAMES)


@dataclass(frozen=True, kw_only=True)
class Downloadable(Source):
    """A torchvision data set. It is downloaded only if its files are not under `root`."""

    root: str | None = None
    download_timeout: float = 20.0

    name: ClassVar[str]
    torchvision_name: ClassVar[str]
    subfolder: ClassVar[str]
    """Where torchvision puts the files, below the root."""
    file_names: ClassVar[tuple[str, ...]]

    def contents(self) -> str:
        return digest(*self._files())

    def below(self, folder: Path) -> Self:
        return replace(self, root=self.root and str(folder / Path(self.root).expanduser()))

    def _root(self) -> Path:
        return Path(self.root or DOWNLOADS).expanduser()

    def _find(self) -> list[Path] | None:
        folders = [self._root(), self._root() / self.subfolder]
        if self.root is None:
            folders.append(Path("/usr/share/datasets") / self.name.replace("_", "-"))
        for folder in folders:
            found = [
                next((path for path in (folder / name, folder / f"{name}.gz") if path.is_file()), None)
                for name in self.file_names
            ]
            if all(found):
                return [path for path in found if path]
        return None

    def _files(self) -> list[Path]:
        if files := self._find():
            return files
        previous = socket.getdefaulttimeout()
        # torchvision opens its connections without a time-out of its own.
        socket.setdefaulttimeout(self.download_timeout)
        try:
            with FileLock(self._root() / f".{self.name}.lock"), contextlib.redirect_stderr(io.StringIO()):
                self._open(self._root(), download=True)
        except (OSError, RuntimeError) as error:
            reason = str(error).strip().splitlines()[-1]
            raise DataError(
                f"{self.name} is not in {self._root()} and could not be downloaded ({reason}). Put "
                f"{', '.join(self.file_names)} in that folder, or name theirs with data.root=FOLDER."
            ) from error
        finally:
            socket.setdefaulttimeout(previous)
        return self._find() or []

    def _open(self, root: Path, **options: bool) -> Any:
        from torchvision import datasets

        return getattr(datasets, self.torchvision_name)(root, **options)


@dataclass(frozen=True, kw_only=True)
class Mnist(Downloadable):
    name = "mnist"
    torchvision_name = "MNIST"
    subfolder = "MNIST/raw"
    file_names = (
        "train-images-idx3-ubyte",
        "train-labels-idx1-ubyte",
        "t10k-images-idx3-ubyte",
        "t10k-labels-idx1-ubyte",
    )
    classes: ClassVar[tuple[str, ...]] = DIGIT_NAMES

    def write(self, folder: Path) -> Description:
        files = self._files()
        images, labels, test_images, test_labels = map(read_idx, files)
        if (len(images), len(test_images)) != (len(labels), len(test_labels)):
            raise DataError(f"The images and labels in {files[0].parent} differ in number.")
        _write(self, folder, (images, labels), (test_images, test_labels))
        return Description(self.name, "images", (1, *images.shape[1:]), divisor=255, classes=self.classes)


@dataclass(frozen=True, kw_only=True)
class FashionMnist(Mnist):
    name = "fashion_mnist"
    torchvision_name = "FashionMNIST"
    subfolder = "FashionMNIST/raw"
    classes = (
        *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
        *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
    )


@dataclass(frozen=True, kw_only=True)
class Cifar10(Downloadable):
    name = "cifar10"
    torchvision_name = "CIFAR10"
    subfolder = "cifar-10-batches-py"
    file_names = tuple(
        f"cifar-10-batches-py/{name}"
        for name in (*(f"data_batch_{n}" for n in range(1, 6)), "test_batch", "batches.meta")
    )

    def _find(self) -> list[Path] | None:
        files = [self._root() / name for name in self.file_names]
        return files if all(path.is_file() for path in files) else None

    def write(self, folder: Path) -> Description:
        try:  # The files are pickles, so only torchvision opens them, after it has verified their checksums.
            sets = [self._open(self._root(), train=train) for train in (True, False)]
        except RuntimeError as error:
            raise DataError(f"The files in {self._root() / self.subfolder} are not CIFAR-10's.") from error
        _write(self, folder, *[(each.data.transpose(0, 3, 1, 2), np.array(each.targets)) for each in sets])
        return Description(self.name, "images", (3, 32, 32), divisor=255, classes=tuple(sets[0].classes))


def read_idx(path: Path) -> Array:
    """The unsigned bytes of an IDX file, plain or gzipped, in the shape its header gives."""
    try:
        raw = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        if raw[:3] != b"\0\0\x08":
            raise ValueError("it does not start as one")
        shape = np.frombuffer(raw, ">u4", count=raw[3], offset=4)
        return np.frombuffer(raw, np.uint8, offset=4 + shape.nbytes).reshape(shape.tolist())
    except (OSError, EOFError, ValueError, IndexError, zlib.error) as error:
        raise DataError(f"{path} is not a whole IDX file ({error}). Delete it and fetch it again.") from error
