"""Arrays and DataFrames as data for a sweep, whose workers read only files."""

import uuid
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from aesweep.data.arrays import checked
from aesweep.data.dataset import digest
from aesweep.data.tables.reading import FrameTable, from_series
from aesweep.errors import DataError

LABEL = "label"


def keep(data: Any, labels: Any, folder: Path) -> dict[str, Any]:
    """Save samples, and their labels if not None, under `folder`. Returns the settings that read them.

    The file's place follows from its content, so the same data resumes the same sweep.
    """
    labels = None if labels is None else np.asarray(labels).reshape(-1)
    if labels is not None and len(labels) != len(data):
        raise DataError(f"There are {len(data)} samples, but {len(labels)} labels.")
    folder.mkdir(parents=True, exist_ok=True)
    scratch = folder / uuid.uuid4().hex
    try:
        name, settings = (_save_frame if hasattr(data, "iloc") else _save_array)(data, labels, scratch)
        path = folder / f"given-{digest(scratch)[:20]}" / name
        path.parent.mkdir(exist_ok=True)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
    return settings | {"data.path": str(path)}


def _save_frame(frame: Any, labels: Any, path: Path) -> tuple[str, dict[str, Any]]:
    frame = frame.to_frame() if frame.ndim == 1 else frame
    if frame.index.dtype.kind == "M" and (name := frame.index.name or "time") not in frame:
        frame = frame.reset_index(names=name)
    names, settings = FrameTable(frame).names, {"data": "table"}
    columns = [from_series(series) for _, series in frame.items()]
    if labels is not None:
        label = LABEL
        while label in names:
            label += "_"
        names, columns = [*names, label], [*columns, pa.array(labels, from_pandas=True)]
        settings["data.label"] = label
    pq.write_table(pa.table(columns, names), path)
    return "DataFrame.parquet", settings


def _save_array(data: Any, labels: Any, path: Path) -> tuple[str, dict[str, Any]]:
    samples = checked(np.asanyarray(data), "The array")
    with path.open("wb") as file:
        if labels is None:
            np.save(file, samples)
        else:
            np.savez(file, X=samples, y=labels.astype(str) if labels.dtype == object else labels)
    return f"array.{'npy' if labels is None else 'npz'}", {"data": "images" if samples.ndim > 2 else "table"}
