"""scikit-learn estimators that train one model in this process, with no sweep and no files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, OutlierMixin, TransformerMixin
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from aesweep.config import locations
from aesweep.config.autoencoder import AutoencoderPlan
from aesweep.config.defaults import Size
from aesweep.config.request import Request
from aesweep.data.dataset import (
    SPLITS,
    Array,
    Dataset,
    Description,
    finalize_dataset,
    hold_out,
    row_hashes,
    slices,
    write_split,
)
from aesweep.errors import AesweepError
from aesweep.jobs import JobContext
from aesweep.loaders import SplitLoader
from aesweep.models.weights import restore
from aesweep.runtime import as_a_guest
from aesweep.tasks.anomalies import detector
from aesweep.tasks.anomalies.threshold import CALIBRATION_ROWS
from aesweep.tasks.registry import metrics_with
from aesweep.trainables.jobs import Segment

__all__ = ["Autoencoder", "Detector"]
HELD_OUT, LEAST_TO_HOLD_OUT = 0.1, 50


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """Columns are standardised. Fitted models run in float64, so a row's result does not depend on its
    batch."""

    random_state: Any
    settings: dict[str, Any] | None

    @contextmanager
    def _training(self, X: object, request: Request) -> Iterator[Dataset]:
        """Sets `members_`, one for each point of the request."""
        rows = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        self.scaler_ = StandardScaler().set_output(transform="default").fit(rows)
        rows, seed = (
            self.scaler_.transform(rows).astype(np.float32),
            check_random_state(self.random_state).randint(2**31 - 1),
        )
        train = held = np.arange(len(rows))
        if len(rows) >= LEAST_TO_HOLD_OUT:
            train, held = hold_out(len(rows), HELD_OUT, seed, row_hashes(rows))
        request.add_mapping({"data": "table", "data.path": "X", "trainer.accelerator": "cpu", "seed": seed})
        request.add_mapping(self.settings or {})
        with TemporaryDirectory() as scratch, as_a_guest():
            for name in SPLITS:
                write_split(Path(scratch), name, rows[train if name == "train" else held])
            dataset = finalize_dataset(Path(scratch), Description("X", "table", rows.shape[1:]))
            try:
                plan = AutoencoderPlan(request, metrics_with).for_data(Size.of(dataset))
                specs = [plan.spec(plan.trial_config(point)) for point in plan.space.grid()]
                segment = Segment(
                    dataset.folder, specs, None, 0, specs[0].trainer.max_epochs, files=dataset.folder
                )
                outcomes = segment.run(JobContext(threads=torch.get_num_threads()))
            except AesweepError as error:
                raise ValueError(str(error)) from None
            self.members_ = []
            for spec, outcome in zip(specs, outcomes, strict=True):
                if outcome.checkpoint is None:
                    raise ValueError(outcome.cause)
                self.members_.append((spec.model, dataset.domain, outcome.checkpoint.weights))
            yield dataset

    def _models(self) -> list[Any]:
        check_is_fitted(self)
        return [
            restore([spec], domain, [weights]).double().requires_grad_(False)
            for spec, domain, weights in self.members_
        ]

    def _blocks(self, X: object) -> Iterator[torch.Tensor]:
        rows = self.scaler_.transform(validate_data(self, X, dtype=np.float64, reset=False))
        return (torch.tensor(rows[block]) for block in slices(len(rows), rows.shape[1], size=4096))


class Autoencoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Estimator):  # type: ignore[misc]
    """`transform` gives codes, and `inverse_transform` decodes them. `settings` takes any other config
    keys."""

    def __init__(
        self,
        code_size: int = 2,
        *,
        model: str = "standard",
        hidden: Sequence[int] = (128, 64),
        l1_weight: float | None = None,
        noise_factor: float | None = None,
        max_epochs: int = 20,
        settings: dict[str, Any] | None = None,
        random_state: Any = None,
    ) -> None:
        self.code_size, self.model, self.hidden, self.max_epochs = code_size, model, hidden, max_epochs
        self.l1_weight, self.noise_factor = l1_weight, noise_factor
        self.settings, self.random_state = settings, random_state

    def fit(self, X: object, y: object = None) -> Self:
        request = Request(root=locations.SHIPPED)
        stated = {
            f"model.{key}": getattr(self, key) for key in ("code_size", "hidden", "l1_weight", "noise_factor")
        }
        request.add_mapping(
            {"model": self.model, "trainer.max_epochs": self.max_epochs, "sweep.objectives": "val/mse"}
        )
        request.add_mapping({key: value for key, value in stated.items() if value is not None})
        with self._training(X, request):
            self._n_features_out = self.members_[0][0].units(self.n_features_in_)
        return self

    def transform(self, X: object) -> Array:
        (model,) = self._models()
        return torch.cat([model.encode(rows[None])[0].centre[0] for rows in self._blocks(X)]).numpy()

    def inverse_transform(self, X: object) -> Array:
        (model,) = self._models()
        rows = model.decode(torch.tensor(check_array(X, dtype=np.float64))[None])[0]
        return np.asarray(self.scaler_.inverse_transform(rows.numpy()))

    def score(self, X: object, y: object = None) -> float:
        """The negative mean squared error of the standardised columns, so that higher is better."""
        (model,) = self._models()
        return -float(
            torch.cat([(model(rows[None])[0] - rows).square().mean(1) for rows in self._blocks(X)]).mean()
        )


class Detector(OutlierMixin, _Estimator):  # type: ignore[misc]
    """The detector of `aesweep sweep anomaly`. As in scikit-learn, lower scores are more unusual, and
    `predict` gives -1 to the `contamination` share of the training rows, and to any row as unusual."""

    def __init__(
        self,
        *,
        contamination: float = 0.01,
        max_epochs: int = 10,
        settings: dict[str, Any] | None = None,
        random_state: Any = None,
    ) -> None:
        self.contamination, self.max_epochs = contamination, max_epochs
        self.settings, self.random_state = settings, random_state

    def fit(self, X: object, y: object = None) -> Self:
        if not 0 < self.contamination <= 0.5:
            raise ValueError(f"contamination must be above 0 and at most 0.5, not {self.contamination}.")
        request = Request(root=locations.SHIPPED)
        request.add_file("anomaly")
        request.add_mapping({"trainer.max_epochs": self.max_epochs, "sweep.objectives": "val/mse"})
        with self._training(X, request) as dataset, torch.no_grad():
            blocks = list(SplitLoader(dataset, "train", dtype=torch.float64).sample(CALIBRATION_ROWS))
            fitted = detector.Detector.fit(self._models(), torch.tensor(dataset.mean).double(), blocks)
        self.mean_, self.whitening_ = fitted.mean.numpy(), fitted.whitening.numpy()
        self.offset_ = float(np.quantile(self.score_samples(X), self.contamination))
        return self

    def score_samples(self, X: object) -> Array:
        pooled = detector.Detector(self._models(), torch.tensor(self.mean_), torch.tensor(self.whitening_))
        return -torch.cat(
            [pooled.error_shares(rows, rows.isnan()).sum(1) for rows in self._blocks(X)]
        ).numpy()

    def decision_function(self, X: object) -> Array:
        return self.score_samples(X) - self.offset_

    def predict(self, X: object) -> Array:
        return np.where(self.decision_function(X) < 0, -1, 1)
