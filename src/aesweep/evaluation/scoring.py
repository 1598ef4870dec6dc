"""Computing metrics for all the members of a cohort."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor

from aesweep.jobs import Heartbeat
from aesweep.loaders import SplitLoader
from aesweep.metrics import Metric
from aesweep.models.autoencoder import Autoencoder
from aesweep.models.batch import Batch
from aesweep.models.corruptions import Gaussian
from aesweep.parts import PARTIAL, TARGET, build, locate
from aesweep.spec import Domain

HELD_VALUES = 1 << 26
"""How many outputs are held at once for a user's metric, which sees a whole split."""


def fixed_corruption(batch: Batch, domain: Domain, factor: float) -> Tensor:
    """[1, B, F], the input behind the `noisy_` metrics, whatever a member trained with."""
    corrupted: Tensor = Gaussian(domain)(
        batch.inputs, batch.input_noise, batch.inputs.new_full((1, 1, 1), factor)
    )
    return corrupted


def psnr(errors: Tensor, domain: Domain) -> Tensor:
    """Each sample's, in decibels, from its summed squared error."""
    return -10 * (errors / (domain.features * _peak(domain) ** 2)).clamp(min=1e-10).log10()


def _peak(domain: Domain) -> float:
    return 1.0 if domain.bounded else domain.high - domain.low


class Scoring:
    """One pass over a split gathers sums for all members. Each metric returns [K]."""

    def __init__(
        self,
        model: Autoencoder,
        loader: SplitLoader,
        noise: float,
        names: Sequence[str],
        heartbeat: Heartbeat,
    ) -> None:
        self.model, self.loader, self.names, self.heartbeat = model, loader, names, heartbeat
        self.rows = len(loader)
        self.sums: dict[str, Tensor] = defaultdict(lambda: model.mask.new_zeros(()))
        self.origin: Tensor | None = None
        self._shared: dict[object, object] = {}
        error, count = loader.split.unmodelled  # Ratings that biases alone predict lie outside the rows.
        for name in ("squared_error", "noisy_squared_error"):
            self._add(name, error)
        self._add("values", count)
        for batch in loader.in_order(model.width):
            heartbeat()
            output = self._gather_clean(batch)
            noisy = model(fixed_corruption(batch, model.domain, noise)) if noise else output
            self._gather_errors("noisy_", noisy, batch)

    def score(self, name: str, metric: Metric) -> Tensor:
        """A metric's function takes this `scoring` and gives [K]. Or it takes one member's outputs and their
        targets, each [N, *shape], and if it asks their `codes` and `labels`, and gives a number.

        A metric with neither a function nor a method here is a mean over samples.
        """
        if metric.function is None:
            return cast(Tensor, getattr(self, name)() if hasattr(self, name) else self.sums[name] / self.rows)
        part = {TARGET: metric.function, **metric.settings}
        function = build(part | {PARTIAL: not inspect.isclass(locate(part))})
        asked = inspect.signature(getattr(function, "forward", function)).parameters
        if "scoring" in asked:
            return cast(Tensor, function(scoring=self))
        labels, shape = self.loader.split.labels, (-1, *self.model.domain.shape)
        further = {"labels": None if labels is None else torch.tensor(labels)} if "labels" in asked else {}
        return torch.tensor(
            [
                float(
                    function(
                        outputs.view(shape),
                        targets.view(shape),
                        **further,
                        **({"codes": codes} if "codes" in asked else {}),
                    )
                )
                for outputs, targets, codes in self._by_member()
            ]
        )

    def _by_member(self) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """On the CPU. Where a target is missing, it and the output are equal."""
        model, size = self.model, max(1, HELD_VALUES // (self.rows * self.model.domain.features))
        for first in range(0, len(model.sizes), size):
            own, pieces = slice(first, first + size), []
            for batch in self.loader.in_order(1):
                self.heartbeat()
                code, hidden = model.encode(batch.inputs[None])
                outputs = torch.where(batch.missing, batch.targets, model.decode(code.centre, hidden)[own])
                pieces.append([each.cpu() for each in (outputs, batch.targets[None], code.centre[own])])
            outputs, targets, codes = (torch.cat(each, 1) for each in zip(*pieces, strict=True))
            for output, centres, units in zip(outputs, codes, model.sizes[own], strict=True):
                yield output, targets[0], centres[:, :units]

    def shared[T](self, function: Callable[[Scoring], T]) -> T:
        """What several metrics need, computed once."""
        if function not in self._shared:
            self._shared[function] = function(self)
        return cast(T, self._shared[function])

    def training_loader(self) -> SplitLoader:
        return SplitLoader(self.loader.dataset, "train", self.loader.device, self.loader.dtype)

    def _add(self, name: str, value: Tensor | float) -> None:
        self.sums[name] = self.sums[name] + value

    def _gather_clean(self, batch: Batch) -> Tensor:
        code, hidden = self.model.encode(batch.inputs[None], batch.code_noise)
        self._gather_errors("", output := self.model.decode(code.centre, hidden), batch)
        values = batch.targets.numel() if batch.observed is None else batch.observed.sum()
        self._add("values", values)
        self._add("active_units", code.centre.sign().abs_().sum((1, 2)))
        if self.origin is None:  # Moments about a sample's own code stay exact for a constant unit.
            self.origin = code.centre[:, :1]
        shifted = code.centre - self.origin
        self._add("shift", shifted.sum(1))
        self._add("squared_shift", shifted.square_().sum(1))
        if code.divergence is not None:
            logits = self.model.network.decode(code.values, hidden)
            loss, errors = self.model.loss, self.model.errors(logits, batch).sum((1, 2))
            self._add("kl", code.divergence.sum(1))
            self._add(
                "elbo", -loss.nats_per_unit * errors - loss.nats_offset * values - code.divergence.sum(1)
            )
        return output

    def _gather_errors(self, prefix: str, output: Tensor, batch: Batch) -> None:
        targets = batch.targets.expand_as(output)
        errors = F.mse_loss(output, targets, reduction="none")
        by_sample = (errors if batch.observed is None else errors * batch.observed).sum(-1)
        self._add(f"{prefix}squared_error", by_sample.sum(1))
        domain = self.model.domain
        if f"{prefix}psnr" in self.names:
            self._add(f"{prefix}psnr", psnr(by_sample, domain).sum(1))
        if f"{prefix}ssim" in self.names:
            images, originals = (each.reshape(-1, *domain.shape) for each in (output, targets))
            similarity = _structural_similarity(images, originals, _peak(domain))
            self._add(f"{prefix}ssim", similarity.view(len(output), -1).sum(1))

    def mse(self) -> Tensor:
        return self.sums["squared_error"] / self.sums["values"]

    def rmse(self) -> Tensor:
        return self.mse().sqrt()

    def explained_variance(self) -> Tensor:
        """About the training mean."""
        return 1 - self.sums["squared_error"] / self.shared(_squared_deviation).clamp(min=1e-30)

    def noisy_mse(self) -> Tensor:
        return self.sums["noisy_squared_error"] / self.sums["values"]

    def robust_mse(self) -> Tensor:
        return (self.mse() + self.noisy_mse()) / 2

    def dead_units(self) -> Tensor:
        variance = self.sums["squared_shift"] / self.rows - (self.sums["shift"] / self.rows).square()
        return ((variance < self.model.bottleneck.dead_variance) * self.model.mask[:, 0]).sum(1)


def _squared_deviation(scoring: Scoring) -> Tensor:
    loader, total = scoring.loader, scoring.model.mask.new_zeros(()) + scoring.loader.split.unmodelled[0]
    for batch in loader.in_order(1):
        scoring.heartbeat()
        deviations = batch.targets - batch.targets.new_tensor(loader.dataset.mean)
        total = total + deviations.masked_fill_(batch.missing, 0).square_().sum()
    return total


def _structural_similarity(images: Tensor, targets: Tensor, peak: float) -> Tensor:
    """[N], with the Gaussian window of Wang et al. (2004), narrowed for images under 11 pixels."""
    from torchmetrics.functional.image import structural_similarity_index_measure  # Slow to import.

    sigma = 1.5 * min(1, (min(images.shape[2:]) - 1) // 2 / 5)
    similarity = structural_similarity_index_measure(
        images, targets, sigma=max(sigma, 0.1), data_range=peak, reduction="none"
    )
    assert isinstance(similarity, Tensor)
    return similarity
