"""Cohorts that between them use every kind of part, built with NumPy and PyTorch alone."""

from dataclasses import replace

import numpy as np
import pytest

from aesweep.data.dataset import Description, finalize_dataset, write_split
from aesweep.jobs import JobContext
from aesweep.spec import ModelSpec, OptimizerSpec, TrainerSpec, TrialSpec
from aesweep.trainables.jobs import Segment

EPOCHS = 2


def part(name, **settings):
    return {"_target_": f"aesweep.models.{name}", **settings}


MODELS = {
    "sparse": ModelSpec(hidden=(32,), code_activation="relu", l1_weight=1e-3, noise_factor=0.2),
    "from_pca": ModelSpec(hidden=(32,), linear_path=True, noise_factor=0.2, vary_noise=True),
    "variational": ModelSpec(
        hidden=(32,), bottleneck=part("bottlenecks.Variational", beta=1, warmup_epochs=2)
    ),
    "top_k": ModelSpec(
        hidden=(32,),
        bottleneck=part("bottlenecks.TopK", k=3),
        corruption=part("corruptions.SaltAndPepper"),
        noise_factor=0.1,
    ),
    "contractive": ModelSpec(hidden=(32,), penalties={"own": part("penalties.Contractive", weight=1e-3)}),
    "scaled_l1": ModelSpec(hidden=(32,), code_activation="relu", l1_weight=1e-3, l1_scaled=True),
    **{
        f"dictionary_{name}": ModelSpec(
            hidden=(),
            code_activation="relu",
            network=part("networks.dictionary.Dictionary"),
            bottleneck=part(f"bottlenecks.{name}", k=2),
        )
        for name in ("L1", "BatchTopK", "JumpReLU")
    },
    "convolutional": ModelSpec(hidden=(4, 8), network=part("networks.convolutional.Convolutional")),
}


def make_images(folder):
    """Rows that do not fill the last batch."""
    rng = np.random.default_rng(0)
    patterns = rng.random((3, 64))
    for name, rows in (("train", 200), ("val", 40), ("test", 40)):
        write_split(folder, name, (255 * rng.dirichlet([0.3] * 3, rows) @ patterns).astype(np.uint8))
    return finalize_dataset(folder, Description("blends", "images", (1, 8, 8), divisor=255))


def specs_of(model, optimizer="adam", **trainer):
    return [
        TrialSpec(
            replace(model, code_size=size),
            OptimizerSpec(optimizer, lr, weight_decay=1e-4, schedule="cosine"),
            TrainerSpec(max_epochs=EPOCHS, gradient_clip_val=1.0, **trainer),
            batch_size=16,
        )
        for size, lr in ((4, 1e-3), (8, 3e-3))
    ]


def train(dataset, specs, gpu=None):
    return Segment(dataset.folder, specs, None, 0, EPOCHS).run(JobContext(gpu))


def assert_same(outcomes, expected, rel):
    for outcome, other in zip(outcomes, expected, strict=True):
        assert outcome.status == "finished"
        for key in ("train/loss", "val/mse", "val/noisy_mse"):
            assert outcome.scores[key] == pytest.approx(other.scores[key], rel=rel), key
