"""Moving one member's arrays into and out of a cohort's tensors."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from aesweep.models.autoencoder import Autoencoder
from aesweep.models.networks.base import Components
from aesweep.spec import Domain, ModelSpec

type Arrays = dict[str, NDArray[Any]]
"""One member's tensors by name, shaped as in a cohort of that member alone."""


def _corner(tensor: Tensor, member: int, members: int, shape: Sequence[int]) -> Tensor:
    # Alone, the tensor is taken whole: a plain module's tensors have no member axis.
    if members == 1:
        return tensor
    return tensor[(slice(member, member + 1), *(slice(size) for size in shape[1:]))]


@torch.no_grad()
def insert(tensors: Mapping[str, Tensor], members: Sequence[Arrays]) -> None:
    """Fill the cohort's tensors with its members' arrays, and the padding with zeros."""
    for name, tensor in tensors.items():
        tensor.zero_()
        for member, arrays in enumerate(members):
            _corner(tensor, member, len(members), arrays[name].shape).copy_(torch.tensor(arrays[name]))


def extract(
    tensors: Mapping[str, Tensor], member: int, members: int, shapes: Mapping[str, Sequence[int]]
) -> Arrays:
    """A copy of one member's share of the tensors, with these shapes."""
    return {
        name: _corner(tensor.detach(), member, members, shapes[name]).cpu().numpy().copy()
        for name, tensor in tensors.items()
    }


def initial_weights(
    spec: ModelSpec, domain: Domain, mean: NDArray[Any], seed: int, components: Components | None = None
) -> Arrays:
    """A member's first weights. It is built alone, so they cannot depend on its cohort."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        model = Autoencoder([spec], domain)
    model.start_at(torch.tensor(mean))
    if components:
        model.network.start_from(components)
    return {name: tensor.numpy() for name, tensor in model.state_dict().items()}


def restore(specs: Sequence[ModelSpec], domain: Domain, members: Sequence[Arrays]) -> Autoencoder:
    """The cohort of these members, ready to evaluate."""
    with torch.random.fork_rng(devices=[]):
        model = Autoencoder(specs, domain)
    insert(model.state_dict(), members)
    return model.eval()
