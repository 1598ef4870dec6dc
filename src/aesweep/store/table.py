"""Writing tables that a spreadsheet may open."""

from pathlib import Path
from typing import Any

import pandas as pd

from aesweep.files import atomic


def as_text(cell: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def write_csv(table: pd.DataFrame, path: Path) -> None:
    with atomic(path) as partial:
        table.map(as_text).rename(columns=as_text).to_csv(partial, index=False)
