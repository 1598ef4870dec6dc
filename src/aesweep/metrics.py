"""What a metric is, and those that every autoencoder has. Tasks and users add their own."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

type Scores = dict[str, float]
type Catalog = Mapping[str, Metric]
"""Metrics by their names without a split."""


@dataclass(frozen=True)
class Metric:
    function: str | None = None
    """The name of what computes it: see `Scoring.score`. The metrics here are `Scoring`'s own methods."""
    maximize: bool = False
    standard: bool = False
    """Cheap, so computed after every epoch wherever it applies."""
    needs: tuple[Literal["images", "labels", "code", "posterior"], ...] = ()
    condition: str | None = None
    """The name of a function from a model, a data set and a split to why it cannot be measured, or None."""
    denoising: bool = False
    """Measured from a corrupted input, so copying the input past the code cannot win it."""
    detects: bool = False
    """It ranks anomaly detectors, which must not start as copiers."""
    is_size: bool = False
    """Plotted on the x axis of a trade-off."""
    meaning: str = ""
    settings: dict[str, object] = field(default_factory=dict)
    """Further arguments of `function`."""

    def cost(self, value: float) -> float:
        """The value turned so that lower is better."""
        return -value if self.maximize else value


METRICS = {
    "mse": Metric(standard=True, meaning="mean squared error from clean input"),
    "rmse": Metric(),
    "explained_variance": Metric(
        maximize=True, meaning="the share of the data's variance that the model reconstructs"
    ),
    "noisy_mse": Metric(
        standard=True, denoising=True, meaning="the same from input with one fixed corruption"
    ),
    "robust_mse": Metric(standard=True, meaning="the mean of the errors from clean and from corrupted input"),
    "active_units": Metric(
        standard=True, needs=("code",), is_size=True, meaning="non-zero code units per sample"
    ),
    "dead_units": Metric(standard=True, needs=("code",)),
    "kl": Metric(standard=True, needs=("posterior",)),
    "elbo": Metric(
        maximize=True, standard=True, needs=("posterior",), meaning="the evidence lower bound, in nats"
    ),
    "psnr": Metric(maximize=True, needs=("images",)),
    "noisy_psnr": Metric(maximize=True, needs=("images",), denoising=True),
    "ssim": Metric(maximize=True, needs=("images",)),
    "noisy_ssim": Metric(maximize=True, needs=("images",), denoising=True),
}

CODE_SIZE = "model.code_size"
"""The one config key that can be an objective beside the metrics."""


def bare(key: str) -> str:
    """`val/mse` without its split."""
    return key.rpartition("/")[2]


def is_metric(key: str) -> bool:
    """Scores also hold their epoch and the code size."""
    return key not in ("epoch", CODE_SIZE)


def describe(key: str, further: Catalog) -> Metric:
    """A user's own training may report anything, and has its objectives under their whole keys."""
    if key == CODE_SIZE:
        return Metric(needs=("code",), is_size=True)
    return further.get(key) or further.get(bare(key)) or METRICS.get(bare(key), Metric())
