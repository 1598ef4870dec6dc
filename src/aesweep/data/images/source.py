"""`data=images`."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from aesweep.data.dataset import Description, digest
from aesweep.data.splitting import TRAIN, FileSource


@dataclass(frozen=True, kw_only=True)
class ImageSource(FileSource):
    """A flat folder, one folder a class, or a NumPy file of images."""

    size: int | tuple[int, int] | None = None
    """A square's side, or height and width. Unset, the commonest size, made smaller if it is large."""
    color: Literal["auto", "grey", "gray", "rgb"] = "auto"
    background: Literal["white", "black"] = "white"
    """What shows through transparent pixels."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("size", low=1, high=4096)

    def contents(self) -> list[str]:
        return [_folder_digest(path) if path.is_dir() else digest(path) for path in self.paths().values()]

    def write(self, folder: Path) -> Description:
        from aesweep.data.images.building import from_arrays, from_folders

        return (from_folders if self.paths()[TRAIN].is_dir() else from_arrays)(self, folder)


def _folder_digest(folder: Path) -> str:
    from aesweep.data.images.files import find_images

    paths = find_images(folder)
    names = hashlib.sha256(b"\0".join(map(os.fsencode, paths))).hexdigest()
    return names + digest(*paths)
