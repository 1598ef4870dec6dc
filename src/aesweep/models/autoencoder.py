"""A cohort of autoencoders, assembled from the parts that their specs name."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from aesweep.errors import ConfigError
from aesweep.models.batch import Batch, Cells
from aesweep.models.bottlenecks import Bottleneck, Code
from aesweep.models.corruptions import Corruption, levels
from aesweep.models.layers import ACTIVATIONS
from aesweep.models.losses import Loss
from aesweep.models.networks.base import Layout, Network
from aesweep.models.penalties import L1, Penalty, Trace
from aesweep.parts import Part, build
from aesweep.spec import Domain, ModelSpec, is_number

REVIVAL_STEPS, REVIVAL_SHARE, SILENT_ROWS = 25, 0.8, 4096
"""Every so many steps, in this first share of training, units that were silent for so many rows, and for
twice their number, start anew."""
_REACH = {"linear": (-math.inf, math.inf), "relu": (0, math.inf), "sigmoid": (0, 1), "tanh": (-1, 1)}


def per_member(values: Sequence[float]) -> Tensor:
    """[K, 1, 1]"""
    return torch.tensor(values, dtype=torch.float32).view(-1, 1, 1)


def _stacked(parts: Sequence[Part]) -> Part:
    """The members' parts as one, each numeric setting a tensor."""
    return {k: per_member([part[k] for part in parts]) if is_number(v) else v for k, v in parts[0].items()}


def _output_activation(spec: ModelSpec, domain: Domain) -> str:
    if spec.output_activation == "auto":
        return ("clip" if spec.linear_path else "sigmoid") if domain.bounded else "linear"
    if spec.linear_path and spec.output_activation != "linear":
        raise ConfigError("model.linear_path needs model.output_activation=linear, or auto.")
    low, high = _REACH[spec.output_activation]
    if domain.low < low or domain.high > high:
        raise ConfigError(
            f"model.output_activation={spec.output_activation} cannot reach the data, which spans "
            f"{domain.low:.3g} to {domain.high:.3g}. Use linear, or auto."
        )
    return spec.output_activation


class Autoencoder(nn.Module):
    """K members of one structure. Tensors are [K, B, F] for samples and [K, B, W] for codes.

    W is the largest code size. A smaller member's spare units are masked, so they never move or matter.
    """

    mask: Tensor
    noise_factor: Tensor
    penalty_weights: Tensor

    def __init__(self, specs: Sequence[ModelSpec], domain: Domain) -> None:
        super().__init__()
        spec = specs[0]
        self.specs, self.domain = specs, domain
        self.sizes = [each.units(domain.features) for each in specs]
        self.width = max(self.sizes)
        self.output_activation = _output_activation(spec, domain)
        offered: dict[str, object] = {"spec": spec, "domain": domain}
        self.bottleneck: Bottleneck = build(
            _stacked([each.bottleneck for each in specs]),
            **offered,
            width=self.width,
            l1_weight=per_member([each.l1_weight for each in specs]),
        )
        self.layout = layout = Layout(spec, domain, len(specs), self.width, self.bottleneck.heads)
        self.network: Network = build(spec.network, layout=layout)
        if spec.linear_path and (spec.pretraining or not self.network.has_linear_path):
            raise ConfigError("model.linear_path needs a dense network without pretraining.")
        self.corruption: Corruption = build(spec.corruption, **offered)
        self.loss: Loss = build(spec.loss, **offered, output_activation=self.output_activation)
        self.pretraining: Callable[..., None] | None = None
        if spec.pretraining:
            self.pretraining = build(spec.pretraining, layout=layout, network=self.network)

        factors = [each.noise_factor for each in specs]
        if max(factors) > self.corruption.largest_factor:
            raise ConfigError(
                f"This corruption takes a probability, and model.noise_factor is {max(factors)}."
            )
        self.corrupts = any(factors)
        self.register_buffer("noise_factor", per_member(factors), persistent=False)
        self.register_buffer("mask", (torch.arange(self.width) < per_member(self.sizes)).float(), False)
        self._add_penalties(offered)

    def _add_penalties(self, offered: dict[str, Any]) -> None:
        penalties: list[Penalty] = [L1(self.specs[0])]
        weights = [per_member([spec.l1_weight for spec in self.specs])]
        for name in self.specs[0].penalties:
            part = _stacked([spec.penalties[name] for spec in self.specs])
            weight = part.pop("weight", None)
            if not isinstance(weight, Tensor) or (weight < 0).any():
                raise ConfigError(f"model.penalties.{name} needs a weight of at least 0.")
            penalties.append(build(part, **offered))
            weights.append(weight)
        used = [n for n, weight in enumerate(weights) if weight.any()]
        self.penalties = nn.ModuleList(penalties[n] for n in used)
        self.register_buffer("penalty_weights", torch.stack(weights).flatten(1)[used], persistent=False)
        self._differentiates_inputs = any(getattr(p, "differentiates_inputs", False) for p in self.penalties)

    @torch.no_grad()
    def start_at(self, mean: Tensor) -> None:
        """Begin as the predictor of the mean row [F], so that the code is spent on what varies."""
        inverse = {"sigmoid": lambda x: x.logit(0.01), "tanh": lambda x: x.clamp(-0.99, 0.99).atanh()}
        self.network.start_at(mean, inverse.get(self.output_activation, torch.clone)(mean))

    def encode(
        self, x: Tensor, noise: Tensor | None = None, cells: Cells | None = None
    ) -> tuple[Code, list[Tensor]]:
        """x [K or 1, B, F] -> the code and the hidden activations. With noise, a posterior is sampled."""
        head, hidden = self.network.encode_cells(x, cells) if cells else self.network.encode(x)
        return self.bottleneck(head, self.mask, noise), hidden

    def decode(self, code: Tensor, hidden: Sequence[Tensor] = ()) -> Tensor:
        """code [K, B, W] -> [K, B, F]. Only a network that does not compress needs `hidden`."""
        return ACTIVATIONS[self.output_activation](self.network.decode(code, list(hidden)))

    def forward(self, x: Tensor) -> Tensor:
        code, hidden = self.encode(x)
        return self.decode(code.values, hidden)

    def corrupt(self, batch: Batch) -> Tensor:
        """[K or 1, B, F]"""
        if not self.corrupts:
            return batch.inputs[None]
        factor = self.noise_factor
        if self.specs[0].vary_noise:
            factor = (factor * levels(batch.level_noise)).clamp(max=self.corruption.largest_factor)
        corrupted: Tensor = self.corruption(batch.inputs, batch.input_noise, factor)
        return corrupted

    def errors(self, logits: Tensor, batch: Batch) -> Tensor:
        """[K, B, F], the loss on each value of the network's output; zero where the target is missing."""
        errors: Tensor = self.loss(logits, batch.targets.expand_as(logits))
        return errors if batch.observed is None else errors * batch.observed

    def training_loss(self, batch: Batch, epoch: Tensor) -> Tensor:
        """[K], the mean loss per observed value plus the weighted penalties."""
        cells = None
        if self.network.prefers_cells(batch) and not (
            self._differentiates_inputs or self.specs[0].vary_noise
        ):
            batch, cells = batch.packed()
        inputs = self.corrupt(batch)
        if self._differentiates_inputs:
            inputs = inputs.expand(len(self.specs), -1, -1).detach().requires_grad_()
        code, hidden = self.encode(inputs, batch.code_noise, cells)
        network = self.network
        logits = network.decode_cells(code.values, cells) if cells else network.decode(code.values, hidden)
        total = self.errors(logits, batch).sum((1, 2))
        if code.cost is not None:
            total = total + code.cost
        if code.divergence is not None:
            # In the loss's own unit and under the same division, so that beta = 1 is the true bound.
            weight = self.bottleneck.divergence_weight(epoch)
            total = total.addcmul(weight, code.divergence.sum(1), value=1 / self.loss.nats_per_unit)
        total = total / (batch.targets.numel() if batch.observed is None else batch.observed.sum().clamp(1))

        def gains(layer: int | None) -> Tensor:
            if layer is None and (known := network.gains(batch.input_noise)) is not None:
                return known
            units, noise = code.values if layer is None else hidden[layer], batch.input_noise.to(logits.dtype)
            (effects,) = torch.autograd.grad(logits, units, noise.expand_as(logits), create_graph=True)
            return (effects.flatten(2).square().mean(1, keepdim=True) + 1e-12).sqrt()

        trace, weights = (
            Trace(inputs, hidden, code.centre, self.mask, batch.probe_noise, gains),
            self.penalty_weights,
        )
        if warmup := self.specs[0].penalty_warmup_epochs:
            weights = weights * (epoch / warmup).clamp(max=1)
        for penalty, weight in zip(self.penalties, weights, strict=True):
            total = torch.addcmul(total, weight, penalty(trace))
        return total

    @torch.no_grad()
    def after_step(self, batch: Batch, done: int, steps: int) -> None:
        self.network.constrain()
        if self.network.revives and not done % REVIVAL_STEPS and done < REVIVAL_SHARE * steps:
            rows = (2 * self.mask.sum(2)).clamp(min=SILENT_ROWS)
            if (silent := self.network.silent_units(rows) & (self.mask[:, 0] > 0)).any():
                self.network.revive(silent, (batch.targets - self(batch.inputs[None])).to(self.mask.dtype))
