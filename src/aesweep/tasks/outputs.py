"""What every verb's output has in common. Given an `output`, a verb streams to it and returns nothing."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from aesweep.data.arrays import ARRAY_SUFFIXES, write_array
from aesweep.data.codec import Codec, Piece, Raw
from aesweep.data.dataset import Array
from aesweep.data.tables.writing import write_table
from aesweep.errors import DataError

type Target = str | Path
type Restored = pd.DataFrame | Array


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


def deliver(codec: Codec, pieces: Iterable[Piece], raw: Raw | None, output: Target | None) -> Restored | None:
    """Samples, in the form and units of the input."""
    if output is None:
        return join(map(codec.restore, pieces), raw)
    with writing(output, raw) as path:
        codec.write(pieces, path)
    return None


def join(parts: Iterable[Restored], raw: Raw | None) -> Restored:
    """One result, which lines up with a DataFrame that it came from."""
    parts = list(parts)
    if not (frames := [part for part in parts if isinstance(part, pd.DataFrame)]):
        return np.concatenate(parts)
    table = pd.concat(frames, ignore_index=True)
    return table.set_axis(raw.index) if isinstance(raw, pd.DataFrame) else table


def write_rows(raw: Raw, output: Target, arrays: Iterable[Array], tables: Iterable[pd.DataFrame]) -> None:
    """Consume whichever form the suffix asks for."""
    with writing(output, raw) as path:
        if path.suffix.lower() in ARRAY_SUFFIXES:
            write_array(arrays, path)
        else:
            write_table(tables, path)
