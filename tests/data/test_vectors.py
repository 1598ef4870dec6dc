import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import save_file

from aesweep.data.codec import codec_for
from aesweep.data.source import prepare
from aesweep.data.vectors.source import VectorSource
from aesweep.errors import DataError

ROWS = torch.randn(120, 6, generator=torch.Generator().manual_seed(0)).mul(torch.arange(1, 7)).bfloat16()
VALUES = ROWS.float().numpy()
FRAME = pd.DataFrame({"text": [f"row number {n} of all" for n in range(120)], "embedding": list(VALUES)})


def shards(path):
    path.mkdir()
    (path / "._0.npy").write_bytes(b"left by a Mac")
    for number, part in enumerate(np.array_split(VALUES, 12)):
        np.save(path / f"{number}.npy", part)


FORMS = {
    "half.npy": lambda path: np.save(path, VALUES.astype(np.float16)),
    "sequences.npy": lambda path: np.save(path, VALUES.reshape(10, 12, 6)),
    "brain.safetensors": lambda path: save_file({"x": ROWS, "tokens": torch.zeros(120, 1).long()}, path),
    "lists.parquet": FRAME.to_parquet,
    "columns.csv": lambda path: FRAME[["text"]].join(pd.DataFrame(VALUES).add_prefix("v")).to_csv(path),
    "shards": shards,
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_rows_on_one_scale(tmp_path, name):
    FORMS[name](tmp_path / name)
    dataset = prepare(VectorSource(path=str(tmp_path / name)), tmp_path / "cache")
    assert dataset.description.divisor == pytest.approx(VALUES.var(0).mean() ** 0.5, rel=1e-4)
    assert [len(dataset.split(own)) for own in ("train", "val", "test")] == [96, 12, 12]
    codec = codec_for(dataset.description)
    restored = np.concatenate([codec.restore(piece) for piece in codec.read(tmp_path / name)])
    np.testing.assert_allclose(restored, VALUES, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.safetensors", lambda p: save_file({"a": ROWS, "b": -ROWS}, p), "Choose one with data.key"),
        ("a.safetensors", lambda p: p.write_bytes(b"cut off"), "Cannot read"),
        ("a.npy", lambda p: np.save(p, np.where(np.arange(120)[:, None] == 7, np.nan, VALUES)), "row 8"),
        ("a.npy", lambda p: np.save(p, np.ones((50, 3))), "all the same"),
        ("a.parquet", FRAME.assign(embedding=[*VALUES[:-1], None]).to_parquet, "row 120"),
        ("a.parquet", FRAME[["text"]].to_parquet, "neither a column of lists"),
        ("a", lambda p: (shards(p), np.save(p / "99.npy", VALUES[:, :5])), "99.npy has vectors of 5"),
    ],
)
def test_bad_vectors_are_named(tmp_path, name, write, message):
    write(tmp_path / name)
    with pytest.raises(DataError, match=message):
        prepare(VectorSource(path=str(tmp_path / name)), tmp_path / "cache")
