"""How the encoder's output becomes the code. Numeric settings arrive as one value a member, [K, 1, 1]."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from aesweep.errors import ConfigError
from aesweep.models.layers import ACTIVATIONS
from aesweep.spec import ModelSpec


@dataclass(frozen=True)
class Code:
    values: Tensor
    """[K, B, W], what the decoder reads. Units beyond a member's code size are zero."""
    centre: Tensor
    """[K, B, W], the values without sampling noise."""
    divergence: Tensor | None = None
    """[K, B], nats from the prior, if there is one."""


class Bottleneck(nn.Module):
    """The code is the encoder's output under `model.code_activation`."""

    heads = 1
    has_posterior = False
    dead_variance = 1e-12
    """A unit whose centre varies less than this over the samples is dead."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.activation = ACTIVATIONS[spec.code_activation]

    def forward(self, x: Tensor, mask: Tensor, noise: Tensor | None) -> Code:
        """x [K, B, W * heads]; mask [K, 1, W] is 1 on each member's units; noise [B, W] asks for a sample."""
        values = self.activation(x) * mask
        return Code(values, values)

    def divergence_weight(self, epoch: Tensor) -> Tensor:
        """[K], the share of the divergence in the loss after `epoch` epochs."""
        raise NotImplementedError


class TopK(Bottleneck):
    """Only the k largest units of each sample stay (Makhzani and Frey, 2013)."""

    k: Tensor

    def __init__(self, spec: ModelSpec, k: Tensor) -> None:
        super().__init__(spec)
        if (k < 1).any() or (k != k.round()).any():
            raise ConfigError("model.bottleneck.k must be a whole number, at least 1.")
        self.register_buffer("k", k, persistent=False)
        self.most = int(k.max())

    def forward(self, x: Tensor, mask: Tensor, noise: Tensor | None) -> Code:
        most = min(self.most, x.shape[-1])
        order = x.detach().masked_fill(mask == 0, -torch.inf).topk(most).indices
        wanted = (torch.arange(most, device=x.device) < self.k).to(mask.dtype).expand_as(order)
        kept = torch.zeros_like(x, dtype=mask.dtype).scatter(-1, order, wanted)
        return super().forward(x, mask * kept, noise)


class Variational(Bottleneck):
    """A diagonal Gaussian posterior against a standard normal prior (Kingma and Welling, 2013)."""

    heads = 2
    has_posterior = True
    dead_variance = 1e-2  # The threshold of Burda et al. (2015) for a collapsed unit.
    beta: Tensor
    warmup_epochs: Tensor

    def __init__(self, spec: ModelSpec, beta: Tensor, warmup_epochs: Tensor) -> None:
        super().__init__(spec)
        if spec.code_activation != "linear":
            raise ConfigError("A variational code is Gaussian, so it needs model.code_activation=linear.")
        if (beta < 0).any() or (warmup_epochs < 0).any():
            raise ConfigError("model.bottleneck.beta and warmup_epochs must be at least 0.")
        self.register_buffer("beta", beta.flatten(), persistent=False)
        self.register_buffer("warmup_epochs", warmup_epochs.flatten(), persistent=False)

    def forward(self, x: Tensor, mask: Tensor, noise: Tensor | None) -> Code:
        heads = x.unflatten(-1, (-1, 2)).movedim(-1, 0).contiguous()  # Strided values are not vectorised.
        mean, log_variance = (heads * mask).unbind()
        divergence = 0.5 * (log_variance.expm1() - log_variance).addcmul(mean, mean).sum(-1)
        values = mean if noise is None else mean.addcmul((0.5 * log_variance).exp(), noise * mask)
        return Code(values, mean, divergence)

    def divergence_weight(self, epoch: Tensor) -> Tensor:
        return self.beta * torch.where(epoch < self.warmup_epochs, epoch / self.warmup_epochs, 1.0)
