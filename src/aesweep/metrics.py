"""The metrics that a sweep can rank by, and what each one needs. `training/scores.py` computes them."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Metric:
    maximize: bool = False
    standard: bool = False
    """Cheap, so computed after every epoch wherever it applies."""
    needs: tuple[Literal["images", "labels", "code", "posterior", "narrow", "anomalies"], ...] = ()
    denoising: bool = False
    """Measured from a corrupted input, so copying the input past the code cannot win it."""


METRICS = {
    "mse": Metric(standard=True),
    "rmse": Metric(),
    "noisy_mse": Metric(standard=True, denoising=True),
    "robust_mse": Metric(standard=True),
    "active_units": Metric(standard=True, needs=("code",)),
    "dead_units": Metric(standard=True, needs=("code",)),
    "kl": Metric(standard=True, needs=("posterior",)),
    "elbo": Metric(maximize=True, standard=True, needs=("posterior",)),
    "psnr": Metric(maximize=True, needs=("images",)),
    "noisy_psnr": Metric(maximize=True, needs=("images",), denoising=True),
    "ssim": Metric(maximize=True, needs=("images",)),
    "noisy_ssim": Metric(maximize=True, needs=("images",), denoising=True),
    "knn_accuracy": Metric(maximize=True, needs=("labels", "code")),
    "linear_accuracy": Metric(maximize=True, needs=("labels", "code")),
    "separation": Metric(maximize=True, denoising=True),
    "auroc": Metric(maximize=True, standard=True, needs=("anomalies",)),
    "average_precision": Metric(maximize=True, standard=True, needs=("anomalies",)),
    "bytes": Metric(needs=("code", "narrow")),
    "coded_mse": Metric(needs=("code", "narrow")),
    "coded_psnr": Metric(maximize=True, needs=("images", "code", "narrow")),
}

SEPARATION = "val/separation"
"""A sweep that ranks by this first is after an anomaly detector."""

CODE_SIZE = "model.code_size"
"""The one config key that can be an objective beside the metrics."""


def bare(key: str) -> str:
    """`val/mse` without its split."""
    return key.rpartition("/")[2]


def describe(key: str) -> Metric:
    return Metric(needs=("code",)) if key == CODE_SIZE else METRICS[bare(key)]


def cost(key: str, value: float) -> float:
    """The value turned so that lower is better."""
    return -value if describe(key).maximize else value
