"""Layer-wise pretraining of a dense network as a stack of RBMs (Hinton and Salakhutdinov, 2006)."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor

from aesweep.errors import ConfigError
from aesweep.models import noise
from aesweep.models.networks.base import Layout, Network
from aesweep.models.networks.dense import Dense

Epochs = Callable[[int], Iterable[Tensor]]
"""Gives an epoch's batches, each [B, F]."""


class RestrictedBoltzmann:
    """Trains each layer by one-step contrastive divergence, then unrolls it into the decoder.

    Units are binary, except a linear code and unbounded data, which are Gaussian with unit variance. As in
    the paper, a layer with Gaussian units learns at a hundredth of `lr`.
    """

    def __init__(self, layout: Layout, network: Network, epochs: int = 5, lr: float = 0.1) -> None:
        spec = layout.spec
        if not isinstance(network, Dense) or layout.heads > 1:
            raise ConfigError("RBM pretraining needs a dense network whose code is not variational.")
        if spec.activation != "sigmoid" or spec.code_activation not in ("linear", "sigmoid"):
            raise ConfigError(
                "An RBM's units are logistic: pretraining needs model.activation=sigmoid, "
                "and a linear or sigmoid code."
            )
        self.layout, self.network, self.epochs, self.lr = layout, network, epochs, lr

    @torch.no_grad()
    def __call__(self, epochs: Epochs, mask: Tensor, seed: int) -> None:
        """Replace the network's weights. mask [K, 1, W] is 1 on each member's own code units."""
        if not self.epochs:
            return
        self.network.centre.zero_()  # An RBM's visible units are the data itself.
        for depth in range(len(self.network.down)):
            self._train_layer(depth, epochs, mask, seed)

    def _train_layer(self, depth: int, epochs: Epochs, mask: Tensor, seed: int) -> None:
        layer, mirror = self.network.down[depth], self.network.up[-1 - depth]
        is_code = layer is self.network.down[-1]
        gaussian_hidden = is_code and self.layout.spec.code_activation == "linear"
        gaussian_visible = depth == 0 and not self.layout.domain.bounded
        lr = self.lr / 100 if gaussian_hidden or gaussian_visible else self.lr
        live = mask if is_code else 1.0
        parameters = [layer.weight, layer.bias, mirror.bias]
        velocities = [torch.zeros_like(parameter) for parameter in parameters]

        def infer(visible: Tensor) -> Tensor:
            hidden: Tensor = layer(visible)
            return (hidden if gaussian_hidden else hidden.sigmoid()) * live

        for epoch in range(self.epochs):
            momentum = 0.5 if epoch == 0 else 0.9
            for step, rows in enumerate(epochs(epoch)):
                visible = rows.expand(len(layer.weight), -1, -1)
                for below in self.network.down[:depth]:
                    visible = below(visible).sigmoid()
                hidden = infer(visible)
                draw = noise.per_unit(len(rows), hidden.shape[-1], (seed, depth, epoch, step), rows.device)
                sample = (
                    hidden + draw if gaussian_hidden else (draw < noise.quantile(hidden)).to(hidden.dtype)
                ) * live
                dream = torch.baddbmm(mirror.bias, sample, layer.weight.mT)
                dream = dream if gaussian_visible else dream.sigmoid()
                dream_hidden = infer(dream)
                gradients = [
                    (visible.mT @ hidden - dream.mT @ dream_hidden) / len(rows) - 2e-4 * layer.weight,
                    (hidden - dream_hidden).mean(1, keepdim=True),
                    (visible - dream).mean(1, keepdim=True),
                ]
                for parameter, velocity, gradient in zip(parameters, velocities, gradients, strict=True):
                    parameter.add_(velocity.mul_(momentum).add_(gradient, alpha=lr))
        if not self.layout.spec.tied:
            mirror.get_parameter("weight").copy_(layer.weight.mT)
