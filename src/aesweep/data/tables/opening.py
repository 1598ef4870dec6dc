"""Choosing the reader for a table."""

from pathlib import Path

import numpy as np
import pandas as pd

from aesweep.data.arrays import ARRAY_SUFFIXES, existing, load_array
from aesweep.data.tables.delimited import Delimited
from aesweep.data.tables.reading import (
    PARQUET_SUFFIXES,
    WORKBOOK_SUFFIXES,
    ArrayTable,
    FrameTable,
    ParquetTable,
    Sheet,
    Table,
)
from aesweep.errors import DataError


def open_table(
    raw: object, header: bool | None = None, sheet: str | int | None = None, only_sheet_will_do: bool = False
) -> Table:
    """A file, an array or a DataFrame. Unless `header` says, the first row shows whether it holds names.

    In use, a workbook's only sheet will do for the one that trained.
    """
    if isinstance(raw, pd.DataFrame | pd.Series):
        return FrameTable(raw.to_frame().T if isinstance(raw, pd.Series) else raw)
    if not isinstance(raw, str | Path):
        return ArrayTable(np.asanyarray(raw))
    path = existing(raw)
    if path.is_dir():
        raise DataError(f"{path} is a folder, and a table is needed.")
    suffix = path.suffix.lower()
    if suffix in ARRAY_SUFFIXES:
        return ArrayTable(*load_array(path), str(path))
    if suffix in PARQUET_SUFFIXES:
        return ParquetTable(path)
    if suffix in (*WORKBOOK_SUFFIXES, ".xls", ".ods"):
        return Sheet(path, header, sheet, only_sheet_will_do)
    return Delimited(path, header)
