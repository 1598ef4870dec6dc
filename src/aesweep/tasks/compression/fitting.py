"""A trained model's quantiser, and the sizes and errors that it gives."""

from dataclasses import asdict

import numpy as np

from aesweep.data.dataset import Arrays, Dataset
from aesweep.errors import AesweepError
from aesweep.jobs import Heartbeat
from aesweep.loaders import SplitLoader
from aesweep.tasks.compression.measures import FITTED_ROWS, fit_quantisers, measure, why_uncoded
from aesweep.tasks.compression.quantiser import Coder, Quantiser
from aesweep.tasks.trained import Trained

COARSENESS = (0.25, 0.5, 1.0, 2.0, 4.0)


def quantiser(trained: Trained, dataset: Dataset, heartbeat: Heartbeat) -> Arrays:
    trained.require_code("compress")
    if reason := why_uncoded(trained.model, dataset, "train"):
        raise AesweepError(f"Cannot compress with {trained.bundle.label}: {reason}.")
    (fitted,) = fit_quantisers(trained.model, SplitLoader(dataset, "train"), heartbeat)
    assert fitted, "A complete trial's outputs are finite."
    return asdict(fitted)


def rates(trained: Trained, dataset: Dataset, heartbeat: Heartbeat) -> Arrays:
    """`bytes`, `mse` and for images `psnr`, of validation samples at each `coarseness`."""
    val, fitted = SplitLoader(dataset, "val"), Quantiser(**trained.extra("quantiser"))
    points = [
        measure(trained.model, [Coder(fitted, each)], val.sample(FITTED_ROWS), heartbeat)
        for each in COARSENESS
    ]
    names = ["bytes", "mse", *["psnr"] * dataset.domain.is_image]
    return {"coarseness": np.array(COARSENESS)} | {
        name: np.array([p[name].item() for p in points]) for name in names
    }
