"""What every verb's output has in common."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from aesweep.data.dataset import Array
from aesweep.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

Target = str | Path


@contextmanager
def writing(output: Target, raw: object = None) -> Iterator[Path]:
    """Yield the path to write, which is neither the input, nor inside it, nor a folder around it."""
    path = Path(output).expanduser()
    try:
        if isinstance(raw, str | Path) and (source := Path(raw).expanduser()).exists():
            ours, theirs = path.resolve(), source.resolve()
            nested = ours.is_relative_to(theirs) or theirs.is_relative_to(ours)
            if nested or (path.exists() and path.samefile(source)):
                raise DataError(f"Writing {path} would change the input, {source}. Choose another output.")
        yield path
    except OSError as error:
        raise DataError(f"Cannot write {path}: {error.strerror or error}.") from error


def with_ids(table: pd.DataFrame, ids: Mapping[str, Array]) -> pd.DataFrame:
    """The table with the samples' ids in front. Its own columns keep their names."""
    for position, (name, values) in enumerate(ids.items()):
        table.insert(position, f"input_{name}" if name in table else name, values)
    return table


def image_layout(shape: tuple[int, ...]) -> tuple[int, ...]:
    """(channels, height, width) as a served or ONNX model takes an image: channels last, if several."""
    return shape[1:] if shape[0] == 1 else (*shape[1:], shape[0])
