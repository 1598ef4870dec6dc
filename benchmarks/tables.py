"""A large CSV file: the time and memory to decode it, train on it and score it, beside pandas reading it.

python benchmarks/tables.py [--rows 1000000] [--columns 50]
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
from measure import AESWEEP, measure

from aesweep.data.tables.writing import write_table

PANDAS = """
import pandas as pd
table = pd.read_csv("table.csv").drop(columns="id")
((table - table.mean()) / table.std()).to_numpy("float32")
"""
DECODE = """
from pathlib import Path
from aesweep.data.source import prepare
from aesweep.data.tables.source import TableSource
prepare(TableSource(path="table.csv"), Path("cache"))
"""


def pieces(rows, columns, size=100_000):
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(8, columns))
    for start in range(0, rows, size):
        count = min(size, rows - start)
        values = (rng.normal(size=(count, 8)) @ mixing + rng.normal(0, 0.1, (count, columns))).round(5)
        values[rng.random(values.shape) < 0.01] = np.nan
        yield pa.table({"id": np.arange(start, start + count)} | {f"x{n}": v for n, v in enumerate(values.T)})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=50)
    arguments = parser.parse_args()
    training = [
        "name=large",
        "data=table",
        "data.path=table.csv",
        "data.batch_size=512",
        "trainer.max_epochs=2",
    ]
    commands = {
        "pandas: read and standardise": [sys.executable, "-c", PANDAS],
        "aesweep: decode into the cache": [sys.executable, "-c", DECODE],
        "aesweep train (decode, 2 epochs)": [*AESWEEP, "train", *training],
        "aesweep score": [*AESWEEP, "score", "large", "table.csv", "-o", "scores.csv"],
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        write_table(pieces(arguments.rows, arguments.columns), path)
        print(f"{arguments.rows:,} rows by {arguments.columns} columns, {path.stat().st_size / 1e6:.0f} MB")
        for name, command in commands.items():
            done = measure(command, folder)
            print(f"{name:34} {done.seconds:6.1f} s {done.gigabytes:6.2f} GB", flush=True)


if __name__ == "__main__":
    main()
