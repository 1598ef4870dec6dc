"""`data=series`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from aesweep.data.arrays import existing, files_below
from aesweep.data.dataset import digest
from aesweep.data.tables.source import Name, Names, TabularSource, listed
from aesweep.errors import DataError

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".gz", ".parquet", ".pq", ".xlsx", ".npy", ".npz")


def table_files(path: str | Path) -> list[Path]:
    """The file, or those below the folder that are not hidden."""
    if not (top := existing(path)).is_dir():
        return [top]
    if found := files_below(top, SUFFIXES):
        return sorted(found)
    raise DataError(f"{top} holds no table.")


@dataclass(frozen=True, kw_only=True)
class SeriesSource(TabularSource):
    path: str | tuple[str, ...] | None = None  # type: ignore[assignment]
    label: Name | None = None
    group: Name | None = None
    numeric: Names = ()
    ignore: Names = ()
    train_rows: float | None = None
    """How many rows of each series, or what share of them, train and validate. The rest test."""

    builder = "aesweep.data.series.building.build"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("train_rows", low=0, above=True)
        if self.all_rows or self.val_path or self.normal is not None:
            raise ValueError(
                "all_rows, data.val_path and data.normal do not apply to series, which split by time"
            )

    def _named(self) -> list[str]:
        """On the command line a list arrives as it was typed."""
        if isinstance(self.path, str) and self.path.startswith("[") and self.path.endswith("]"):
            return [name.strip(" '\"") for name in self.path[1:-1].split(",")]
        return listed(self.path)

    def below(self, folder: Path) -> Self:
        paths = tuple(str(folder / Path(name).expanduser()) for name in self._named())
        return replace(
            self, path=paths, test_path=self.test_path and str(folder / Path(self.test_path).expanduser())
        )

    def files(self) -> list[Path]:
        return [file for name in self._named() for file in table_files(name)]

    def test_files(self) -> list[Path]:
        return table_files(self.test_path) if self.test_path else []

    @property
    def name(self) -> str:
        first, *others = self._named()
        return Path(first).name + f" and {len(others)} more" * bool(others)

    def contents(self) -> list[str]:
        return [digest(*self.files()), digest(*self.test_files())]
