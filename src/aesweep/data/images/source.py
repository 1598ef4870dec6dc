"""`data=images`."""

import hashlib
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

from aesweep.data.dataset import Description, digest
from aesweep.data.images.files import find_images
from aesweep.data.splitting import TRAIN, FileSource


@dataclass(frozen=True, kw_only=True)
class ImageSource(FileSource):
    """A flat folder, one folder a class, or a NumPy file of images."""

    size: int | tuple[int, int] | None = None
    """A square's side, or height and width. Unset, the commonest size, made smaller if it is large."""
    color: Literal["auto", "grey", "gray", "rgb"] = "auto"
    background: Literal["white", "black"] = "white"
    """What shows through transparent pixels."""

    builder = "aesweep.data.images.building.build"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("size", low=1, high=4096)

    def like(self, earlier: Description) -> Self:
        if len(earlier.shape) != 3 or not self.paths()[TRAIN].is_dir():
            return self
        colours, height, width = earlier.shape
        return replace(self, size=(height, width), color="grey" if colours == 1 else "rgb")

    def contents(self) -> list[str]:
        return [_folder_digest(path) if path.is_dir() else digest(path) for path in self.paths().values()]


def _folder_digest(folder: Path) -> str:
    paths = find_images(folder)
    names = hashlib.sha256(b"\0".join(map(os.fsencode, paths))).hexdigest()
    return names + digest(*paths)
