"""A dictionary's directions and codes, in the input's units: a row is about `code @ directions + offset`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy import sparse

from aesweep.data.codec import Piece, Raw
from aesweep.data.dataset import Array, slices
from aesweep.data.tables.reading import PARQUET_SUFFIXES
from aesweep.data.tables.writing import write_table
from aesweep.errors import AesweepError
from aesweep.files import atomic
from aesweep.models.networks.dictionary import Dictionary
from aesweep.tasks.codes import verbs as dense
from aesweep.tasks.outputs import Target, writing
from aesweep.tasks.trained import Trained


def network_of(trained: Trained) -> Dictionary:
    if not isinstance(network := trained.model.network, Dictionary):
        raise AesweepError(f"{trained.bundle.label} is no dictionary. See: aesweep sweep dictionary")
    return network


def directions(trained: Trained) -> Array:
    """[units, columns]. A code of 1 adds its direction to the reconstruction."""
    return np.asarray(network_of(trained).directions[0].numpy() * trained.codec.units, np.float32)


def offset(trained: Trained) -> Array:
    """[columns], the reconstruction from no active unit."""
    return np.asarray(network_of(trained).bias[0, 0].numpy() * trained.codec.units + trained.codec.zeros)


def sparse_codes(trained: Trained, raw: Raw) -> Iterator[tuple[Piece, sparse.csr_array]]:
    for piece in trained.codec.read(raw):
        blocks = slices(len(piece.rows), trained.model.width)
        yield (
            piece,
            sparse.vstack([sparse.csr_array(trained.encode(piece.rows[rows])) for rows in blocks], "csr"),
        )


def _listed(codes: sparse.csr_array, ids: dict[str, Array]) -> pa.Table:
    starts = codes.indptr.astype(np.int32)
    own = {"units": codes.indices.astype(np.int32), "values": codes.data}
    beside = {
        f"input_{name}" if name in own else name: pa.array(each, from_pandas=True)
        for name, each in ids.items()
    }
    return pa.table(beside | {name: pa.ListArray.from_arrays(starts, each) for name, each in own.items()})


def _write_matrix(coded: list[tuple[dict[str, Array], sparse.csr_array]], path: Path) -> None:
    """As `scipy.sparse.save_npz` lays it out, with the input's other columns as further arrays."""
    codes = sparse.vstack([each for _, each in coded], "csr")
    arrays = {name: getattr(codes, name) for name in ("indices", "indptr", "data", "shape")} | {
        "format": b"csr"
    }
    for name in coded[0][0]:
        cells = np.concatenate([ids[name] for ids, _ in coded])
        plain = (
            np.array(["" if cell is None else str(cell) for cell in cells])
            if cells.dtype == object
            else cells
        )
        arrays[f"input_{name}" if name in (*arrays, "file", "allow_pickle") else name] = plain
    with atomic(path) as partial, partial.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def encode(trained: Trained, raw: Raw, output: Target | None = None) -> Array | None:
    """Each sample's code, [N, units]. A `.npz` or Parquet file holds only the active units."""
    suffix = Path(output or "").suffix.lower()
    if output is None or suffix not in (".npz", *PARQUET_SUFFIXES):
        return dense.encode(trained, raw, output)
    coded = ((trained.codec.ids(piece), codes) for piece, codes in sparse_codes(trained, raw))
    with writing(output, raw) as path:
        if suffix == ".npz":
            _write_matrix(list(coded), path)
        else:
            write_table((_listed(codes, ids) for ids, codes in coded), path)
    return None
