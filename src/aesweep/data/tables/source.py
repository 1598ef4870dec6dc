"""`data=table`."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, Self, cast

from aesweep.data.arrays import ARRAY_SUFFIXES, load_array
from aesweep.data.dataset import Description
from aesweep.data.splitting import TRAIN, FileSource

Name = str | int
Names = tuple[Name, ...] | Name


@dataclass(frozen=True, kw_only=True)
class TabularSource(FileSource):
    """How to read a file of rows, where its content does not tell."""

    header: bool | None = None
    sheet: Name | None = None
    decimal: Literal["point", "comma"] | None = None
    missing: tuple[str | int | float, ...] | str | int | float = ()
    """Cells that mean a missing value, beyond the usual ones."""
    time: Name | None = None
    """The column to split by: the latest rows test."""
    time_format: str | None = None

    @property
    def mark(self) -> str | None:
        return self.decimal and {"point": ".", "comma": ","}[self.decimal]

    @property
    def markers(self) -> list[str]:
        return listed(self.missing)


def listed(values: object) -> list[str]:
    """A key that takes a list also takes one item without brackets."""
    return [str(value) for value in (values if isinstance(values, tuple) else (values,))]


@dataclass(frozen=True, kw_only=True)
class TableSource(TabularSource):
    label: Name | None = None
    """A column kept out of the inputs."""
    group: Name | None = None
    """A column whose equal values stay in one split."""
    numeric: Names = ()
    categorical: Names = ()
    ignore: Names = ()
    scale: Literal["standard", "minmax", "none"] = "standard"
    earlier: tuple[dict[str, Any], ...] = field(default=(), repr=False)
    """The fitted columns of a model that trains on."""

    builder = "aesweep.data.tables.building.build"

    def like(self, earlier: Description) -> Self:
        return (
            replace(self, earlier=tuple(earlier.codec.get("columns", ())))
            if earlier.kind == "table"
            else self
        )

    def contents(self) -> list[str]:
        return [*super().contents(), *map(repr, self.earlier)]

    def write(self, folder: Path) -> Description:
        """An array whose samples have rows and columns holds images."""
        if (path := self.paths()[TRAIN]).suffix.lower() in ARRAY_SUFFIXES and load_array(path)[0].ndim > 2:
            return cast(Description, resolve_name("aesweep.data.images.building.from_arrays")(self, folder))
        return super().write(folder)
