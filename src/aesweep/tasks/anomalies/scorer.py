"""A trained model's anomaly scores, on the scale of its threshold."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from aesweep.data.dataset import Array
from aesweep.tasks.anomalies.detector import Detector, Novelty, error_shares
from aesweep.tasks.trained import Trained

NOVEL = 2
"""A changed constant or an unseen category adds this many times the threshold to the score."""


class Scorer:
    def __init__(self, trained: Trained, scale: float = 1.0, threshold: float = 1.0) -> None:
        self.trained, self.scale, self.threshold = trained, scale, threshold
        self.error_shares: Callable[[Tensor, Tensor], Tensor] = lambda *rows: error_shares(
            trained.model, *rows
        )[0]
        """Rows to each value's share of the score, before that is scaled."""
        if fitted := trained.bundle.group("whitened"):
            mean, whitening = torch.tensor(fitted["mean"]), torch.tensor(fitted["whitening"])
            self.error_shares = Detector(trained.members, mean, whitening, bool(trained.imputer)).error_shares
        sums = trained.bundle.card.data.description.fixed_sums
        self.novelty = Novelty(sums, trained.model.domain.features) if sums else None

    @classmethod
    def calibrated(cls, trained: Trained) -> Scorer:
        fitted = trained.extra("detector")
        return cls(trained, fitted["scale"].item(), fitted["threshold"].item())

    def score_shares(self, inputs: Tensor, missing: Tensor) -> Tensor:
        # NaN comes only from a value so large that it overflows.
        shares = (self.scale * self.error_shares(inputs, missing)).nan_to_num(nan=torch.inf, posinf=torch.inf)
        if self.novelty:
            shares = shares + NOVEL * self.threshold * self.novelty(inputs, missing)
        return torch.where(missing.all(1, keepdim=True), torch.nan, shares)

    def __call__(self, rows: Array) -> Array:
        """[N, F], each value's share of its row's score. A row with no value has none."""
        return self.trained.blockwise(
            self.score_shares, rows.shape[1], self.trained.fill(rows), np.isnan(rows)
        )
