"""The metrics' formulas. `aesweep.metrics` lists them, and each is a method of `Scoring` here."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from operator import attrgetter

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from aesweep.data.dataset import Array
from aesweep.models.anomaly import surprise
from aesweep.models.autoencoder import Autoencoder
from aesweep.models.batch import Batch
from aesweep.models.corruptions import Gaussian
from aesweep.models.quantiser import Coder
from aesweep.spec import Domain
from aesweep.training import coding, detection, probes
from aesweep.training.feed import Feed


def fixed_corruption(batch: Batch, domain: Domain, factor: float) -> Tensor:
    """[1, B, F], the input behind the `noisy_` metrics, whatever a member trained with."""
    corrupted: Tensor = Gaussian(domain)(
        batch.inputs, batch.input_noise, batch.inputs.new_full((1, 1, 1), factor)
    )
    return corrupted


class Scoring:
    """One pass over a split gathers sums for all members. Each metric returns [K]."""

    def __init__(
        self, model: Autoencoder, feed: Feed, noise: float, names: Sequence[str], beat: Callable[[], None]
    ) -> None:
        self.model, self.feed, self.names, self.beat = model, feed, names, beat
        self.rows = len(feed)
        self.sums: dict[str, Tensor] = defaultdict(lambda: model.mask.new_zeros(()))
        self.origin: Tensor | None = None
        error, count = feed.split.unmodelled  # Ratings that biases alone predict lie outside the rows.
        for name, value in (("squared_error", error), ("noisy_squared_error", error), ("values", count)):
            self._add(name, value)
        for batch in feed.in_order(model.width):
            beat()
            self._gather_clean(batch)
            self._gather_errors("noisy_", model(fixed_corruption(batch, model.domain, noise)), batch)

    def score(self, name: str) -> Tensor:
        """A metric with no method of its own is a mean over samples."""
        value: Tensor = getattr(self, name)() if hasattr(self, name) else self.sums[name] / self.rows
        return value

    def _add(self, name: str, value: Tensor | float) -> None:
        self.sums[name] = self.sums[name] + value

    def _gather_clean(self, batch: Batch) -> None:
        code, hidden = self.model.encode(batch.inputs[None], batch.code_noise)
        self._gather_errors("", self.model.decode(code.centre, hidden), batch)
        values = batch.targets.numel() if batch.observed is None else batch.observed.sum()
        self._add("values", values)
        self._add("active_units", code.centre.sign().abs_().sum((1, 2)))
        if self.origin is None:  # Moments about a sample's own code stay exact for a constant unit.
            self.origin = code.centre[:, :1]
        shifted = code.centre - self.origin
        self._add("shift", shifted.sum(1))
        self._add("squared_shift", shifted.square_().sum(1))
        if code.divergence is not None:
            loss, errors = self.model.loss, self.model.errors(code.values, hidden, batch).sum((1, 2))
            self._add("kl", code.divergence.sum(1))
            self._add(
                "elbo", -loss.nats_per_unit * errors - loss.nats_offset * values - code.divergence.sum(1)
            )

    def _gather_errors(self, prefix: str, output: Tensor, batch: Batch) -> None:
        targets = batch.targets.expand_as(output)
        errors = F.mse_loss(output, targets, reduction="none")
        by_sample = (errors if batch.observed is None else errors * batch.observed).sum(-1)
        self._add(f"{prefix}squared_error", by_sample.sum(1))
        domain = self.model.domain
        if f"{prefix}psnr" in self.names:
            self._add(f"{prefix}psnr", coding.psnr(by_sample, self.model).sum(1))
        if f"{prefix}ssim" in self.names:
            images, originals = (each.reshape(-1, *domain.shape) for each in (output, targets))
            similarity = _structural_similarity(images, originals, coding.peak(self.model))
            self._add(f"{prefix}ssim", similarity.view(len(output), -1).sum(1))

    def mse(self) -> Tensor:
        return self.sums["squared_error"] / self.sums["values"]

    def rmse(self) -> Tensor:
        return self.mse().sqrt()

    def noisy_mse(self) -> Tensor:
        return self.sums["noisy_squared_error"] / self.sums["values"]

    def robust_mse(self) -> Tensor:
        return (self.mse() + self.noisy_mse()) / 2

    def dead_units(self) -> Tensor:
        variance = self.sums["squared_shift"] / self.rows - (self.sums["shift"] / self.rows).square()
        return ((variance < self.model.bottleneck.dead_variance) * self.model.mask[:, 0]).sum(1)

    def separation(self) -> Tensor:
        """The AUROC with which the anomaly score tells decoys from the rows they were made of."""
        real, fake = (self._anomaly_scores(rows) for rows in (attrgetter("inputs"), detection.decoys))
        labels = np.arange(2).repeat(self.rows)
        return torch.tensor([detection.judge(own, labels)["auroc"] for own in np.hstack([real, fake])])

    def auroc(self) -> Tensor:
        return torch.tensor([own["auroc"] for own in self._judged])

    def average_precision(self) -> Tensor:
        return torch.tensor([own["average_precision"] for own in self._judged])

    @cached_property
    def _judged(self) -> list[dict[str, float]]:
        labels = np.asarray(self.feed.split.labels)
        return [detection.judge(own, labels) for own in self._anomaly_scores(attrgetter("inputs"))]

    def _anomaly_scores(self, rows: Callable[[Batch], Tensor]) -> Array:
        """[K, N]"""
        blocks = []
        for batch in self.feed.in_order(1):
            self.beat()
            blocks.append(surprise(self.model, rows(batch), batch.missing).sum(-1))
        return torch.cat(blocks, 1).cpu().numpy()

    def bytes(self) -> Tensor:
        return self._coded["bytes"]

    def coded_mse(self) -> Tensor:
        return self._coded["coded_mse"]

    def coded_psnr(self) -> Tensor:
        return self._coded["coded_psnr"]

    @cached_property
    def _coded(self) -> dict[str, Tensor]:
        fitted = coding.fit_quantisers(self.model, self._training_feed(), self.beat)
        coders = [Coder(each[0]) if each else None for each in fitted]
        return coding.measure(self.model, coders, self.feed.in_order(1), self.beat)

    def _training_feed(self) -> Feed:
        return Feed(self.feed.dataset, "train", self.feed.device, self.feed.dtype)

    def knn_accuracy(self) -> Tensor:
        return torch.tensor([probes.nearest_neighbours(*task) for task in self._probe_tasks()])

    def linear_accuracy(self) -> Tensor:
        return torch.tensor([probes.linear(*task) for task in self._probe_tasks()])

    def _probe_tasks(self) -> Iterator[tuple[probes.Labelled, probes.Labelled]]:
        (known, known_labels), (asked, asked_labels) = self._labelled_codes
        for member, size in enumerate(self.model.sizes):
            self.beat()
            yield (known[member, :, :size], known_labels), (asked[member, :, :size], asked_labels)

    @cached_property
    def _labelled_codes(self) -> list[probes.Labelled]:
        """Codes [K, N, W] and labels [N] of the labelled training rows, and of this split's."""
        result = []
        for feed in (self._training_feed(), self.feed):
            assert feed.split.labels is not None
            rows = probes.usable_rows(feed.split.labels)
            pieces = [self._codes(feed, rows[start : start + 512]) for start in range(0, len(rows), 512)]
            result.append((torch.cat(pieces, 1), torch.tensor(feed.split.labels[rows], device=feed.device)))
        return result

    def _codes(self, feed: Feed, rows: Array) -> Tensor:
        self.beat()
        return self.model.encode(feed.inputs(rows)[None])[0].centre


def _structural_similarity(images: Tensor, targets: Tensor, peak: float) -> Tensor:
    """[N], with the Gaussian window of Wang et al. (2004), narrowed for images under 11 pixels."""
    from torchmetrics.functional.image import structural_similarity_index_measure as ssim

    sigma = 1.5 * min(1, (min(images.shape[2:]) - 1) // 2 / 5)
    similarity = ssim(images, targets, sigma=max(sigma, 0.1), data_range=peak, reduction="none")
    assert isinstance(similarity, Tensor)
    return similarity
