"""The workloads, stated once for aesweep and its peers."""

import gzip
import math
import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np

BATCH = 64
EVALUATION_NOISE = 0.5
EQUAL_WORK = [
    "optimizer.name=adam",
    f"data.batch_size={BATCH}",
    "model.linear_path=false",
    "model.vary_noise=false",
    "model.l1_scaled=false",
    "model.activation=relu",
]


@dataclass(frozen=True)
class Workload:
    trials: int
    epochs: int
    hidden: tuple[int, ...]
    largest_code: int
    images: bool

    def points(self, count):
        """Random (code size, L1 weight, noise factor) from the space that aesweep searches."""
        rng = random.Random(0)
        return [
            (
                rng.randint(2, self.largest_code),
                math.exp(rng.uniform(math.log(1e-6), math.log(1e-3))),
                rng.uniform(0, 0.5),
            )
            for _ in range(count)
        ]

    def model(self, data):
        """The data and the layers. All else is left to aesweep's defaults."""
        source = (
            ["data=fashion_mnist", f"data.root={data}"]
            if self.images
            else ["data=table", f"data.path={data}"]
        )
        return [*source, "model=sparse", f"model.hidden={list(self.hidden)}".replace(" ", "")]

    def overrides(self, data):
        """The same work as the peers do."""
        return [
            *self.model(data),
            *EQUAL_WORK,
            f"trainer.max_epochs={self.epochs}",
            "sweep.pruner=none",
        ]

    def space(self):
        return [
            f"model.code_size=int(interval(2,{self.largest_code}))",
            "model.l1_weight=tag(log,interval(1e-6,1e-3))",
            "model.noise_factor=interval(0,0.5)",
        ]

    def load(self, data):
        """Training and validation rows as float32."""
        if self.images:
            raw = gzip.decompress((Path(data) / "train-images-idx3-ubyte.gz").read_bytes())
            rows = np.frombuffer(raw, np.uint8, offset=16).reshape(-1, 784) / np.float32(255)
        else:
            rows = np.load(data)["X"].astype(np.float32)
            rows = (rows - rows.mean(0)) / rows.std(0)
        order, held = np.random.default_rng(0).permutation(len(rows)), len(rows) // 10
        # aesweep keeps a tenth of a table back for testing, so the peers train on as few rows.
        return rows[order[held if self.images else 2 * held :]], rows[order[:held]]


WORKLOADS = {
    "image": Workload(trials=32, epochs=5, hidden=(128, 64), largest_code=64, images=True),
    "table": Workload(trials=256, epochs=30, hidden=(64, 32), largest_code=16, images=False),
}
