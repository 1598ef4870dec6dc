"""A user's own encoder and decoder, written as ordinary `nn.Module`s."""

from torch import Tensor

from aesweep.errors import ConfigError
from aesweep.models.networks.base import Layout, Network
from aesweep.parts import Part, build


class Custom(Network):
    """The encoder maps [B, *shape] to [B, code_size], and the decoder back, before the output activation.

    Their constructors are given `shape`, `features` and `code_size` if they have such parameters.
    """

    fuses = False
    builds_itself = ("encoder", "decoder")

    def __init__(self, layout: Layout, encoder: Part, decoder: Part) -> None:
        super().__init__()
        if layout.members > 1:
            raise ConfigError("Plain modules train one at a time: leave launcher.cohort_size unset.")
        if layout.spec.tied:
            raise ConfigError("model.tied applies to dense networks only.")
        self.shape = layout.domain.shape
        sizes = {"shape": self.shape, "features": layout.domain.features}
        self.encoder = build(encoder, **sizes, code_size=layout.width * layout.heads)
        self.decoder = build(decoder, **sizes, code_size=layout.width)

    def encode(self, x: Tensor) -> tuple[Tensor, list[Tensor]]:
        return self.encoder(x[0].unflatten(1, self.shape))[None], []

    def decode(self, code: Tensor, hidden: list[Tensor]) -> Tensor:
        output: Tensor = self.decoder(code[0])
        return output.flatten(1)[None]
