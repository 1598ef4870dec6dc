"""Raw series as recordings, and as the windows that the verbs of every model read."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from aesweep.data.codec import Codec, Piece, Raw, Schema
from aesweep.data.dataset import Array, Arrays, Description, slices
from aesweep.data.gaps import Imputer
from aesweep.data.series.preparation import Preparation
from aesweep.data.series.recording import Layout, Recording, read, runs
from aesweep.data.series.source import table_files
from aesweep.data.series.split import windows
from aesweep.data.tables.cells import exact
from aesweep.data.tables.opening import open_table
from aesweep.data.tables.writing import write_table
from aesweep.errors import DataError


@dataclass(frozen=True)
class Origin:
    ids: dict[str, Array]
    expected: Array
    """What was taken out of each row's values, in their own units."""


class SeriesCodec(Codec):
    def __init__(self, description: Description, arrays: Arrays) -> None:
        def group(name: str) -> Arrays:
            return {
                key.partition("/")[2]: array for key, array in arrays.items() if key.startswith(f"{name}/")
            }

        self.shape, self.layout, self.imputer = (
            description.shape,
            Layout(**description.codec),
            Imputer(**group("imputer")),
        )
        stored = group("preparation")
        self.preparation = Preparation(**stored | {"level_rows": stored["level_rows"].item()})  # type: ignore[arg-type]
        self.parts = tuple(self.layout.sensors)
        self.owners = np.tile(np.arange(len(self.parts)), self.shape[0])

    def schema(self, rows: Array) -> Schema:
        names = (*self.layout.time, *filter(None, [self.layout.group]), *self.parts)
        return [(name if self.layout.named else None, False) for name in names]

    def recordings(self, raw: Raw) -> Iterator[tuple[Path | None, Recording]]:
        """With each file of a folder."""
        layout, is_folder = self.layout, isinstance(raw, str | Path) and Path(raw).expanduser().is_dir()
        if isinstance(raw, np.ndarray) and raw.ndim == 1 and len(self.parts) > 1:
            raw = raw[None]
        elif isinstance(raw, pd.DataFrame) and isinstance(raw.index, pd.DatetimeIndex):
            raw = _with_its_index(raw, layout)
        for each in table_files(str(raw)) if is_folder else [raw]:
            recording = read(
                open_table(each, layout.header, layout.sheet, only_sheet_will_do=True), replace(layout)
            )
            if len(self.preparation.cycle) and np.isnan(recording.clock[0]):
                raise DataError(
                    f"The model follows a daily or weekly cycle, so it needs the column '{layout.time[0]}'."
                )
            yield Path(str(each)).relative_to(Path(str(raw)).expanduser()) if is_folder else None, recording

    def read(self, raw: Raw) -> Iterator[Piece]:
        for _, recording in self.recordings(raw):
            spans, places = runs(recording.starts), np.argsort(recording.order)
            prepared = np.concatenate(
                [self.preparation.apply(recording.values[s], recording.clock[s]) for s in spans]
            )
            expected = recording.values - prepared * self.preparation.scale
            expected = pd.DataFrame(expected).ffill().fillna(pd.Series(self.preparation.centre)).to_numpy()
            prepared, firsts = (
                self.imputer.fill(prepared),
                np.repeat([s.start for s in spans], [s.stop - s.start for s in spans]),
            )
            for block in slices(len(places), len(self.owners)):
                ids = {name: exact(cells[block]) for name, cells in recording.ids.items()}
                origin = Origin(ids, expected[places[block]] + np.array(self.layout.origins))
                yield Piece(windows(prepared, firsts, places[block], self.shape[0]), origin)

    def ids(self, piece: Piece) -> dict[str, Array]:
        return dict(piece.origin.ids if piece.origin else piece.ids)

    def restore(self, piece: Piece) -> pd.DataFrame:
        """Each window's last row."""
        if piece.origin is None or piece.kept is not None:
            raise DataError("A model of series can encode, reconstruct and score its rows, and no more.")
        values = piece.rows[:, -len(self.parts) :] * self.preparation.scale + piece.origin.expected
        return pd.DataFrame(piece.origin.ids | dict(zip(self.parts, values.T, strict=True)))

    def write(self, pieces: Iterable[Piece], path: Path) -> None:
        write_table(map(self.restore, pieces), path)


def _with_its_index(frame: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    if len(layout.time) != 1 or layout.time[0] in frame:
        return frame
    return frame.reset_index(names=layout.time[0])
