"""An optimiser with a learning rate, weight decay and clipping for each member."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from aesweep.data.dataset import Arrays
from aesweep.errors import ConfigError
from aesweep.models.autoencoder import Autoencoder
from aesweep.models.weights import extract, insert
from aesweep.parts import PARTIAL, TARGET, build
from aesweep.spec import OptimizerSpec, TrialSpec
from aesweep.trainables.cohort.soap import Soap, matrices
from aesweep.trainables.cohort.torch_internals import FusedAdam

_OF_THE_COHORT = ("basis", "covariance")
"""State whose shape is the same for every member, whatever its weights' is."""


def build_optimizer(
    spec: OptimizerSpec, model: Autoencoder, tensors: list[Tensor] | None = None
) -> torch.optim.Optimizer:
    """Of the model's parameters, or of `tensors` that stand in for them."""
    tensors = tensors or [tensor for tensor in model.parameters() if tensor.requires_grad]
    capturable, lr, decay = tensors[0].is_cuda, spec.lr, spec.weight_decay
    if spec.own:
        part = spec.own | {PARTIAL: False}
        optimizer = build(part, params=tensors, lr=lr, weight_decay=decay)
        if not isinstance(optimizer, torch.optim.Optimizer):
            raise ConfigError(f"optimizer.{TARGET} must name a PyTorch optimiser.")
        return optimizer
    if spec.name == "soap":
        return Soap(tensors, matrices(model), lr, decay)
    if spec.name == "sgd":
        return torch.optim.SGD(tensors, lr, momentum=0.9, weight_decay=decay)
    if spec.name == "rmsprop":
        return torch.optim.RMSprop(tensors, lr, weight_decay=decay, capturable=capturable)
    kind = torch.optim.AdamW if spec.name == "adamw" else torch.optim.Adam
    return kind(tensors, lr, weight_decay=decay, fused=True, capturable=capturable)


class CohortOptimizer:
    """An update is proportional to the learning rate, and PyTorch takes only one rate.

    So where members' rates differ, the optimiser moves zeros at rate 1, and each member adds its multiple
    of that move. Where they agree, it moves the weights directly and saves two passes over them.
    """

    def __init__(self, model: Autoencoder, specs: Sequence[TrialSpec]) -> None:
        named = {name: tensor for name, tensor in model.named_parameters() if tensor.requires_grad}
        self.names, self.parameters = list(named), list[Tensor](named.values())
        self.members = len(specs)
        self.spec = specs[0].optimizer
        self.clip = specs[0].trainer.gradient_clip_val
        rates = [spec.optimizer.lr for spec in specs]
        decays = [spec.optimizer.weight_decay for spec in specs]
        first = self.parameters[0]
        self.rates = self._beside_each(first.new_tensor(rates))
        self.decays = self._beside_each(first.new_tensor(decays)) if any(decays) else None
        self.direct = len(set(rates)) == 1 and first.is_cpu
        self.moved: list[Tensor] = [p if self.direct else torch.zeros_like(p) for p in self.parameters]
        self._fused: FusedAdam | None = None
        self.inner = build_optimizer(replace(self.spec, lr=1.0, weight_decay=0.0), model, self.moved)

    def _beside_each(self, values: Tensor) -> list[Tensor]:
        """values [K], shaped to broadcast against each parameter."""
        return [values.view(-1, *[1] * (p.ndim - 1)) if p.ndim else values[0] for p in self.parameters]

    @torch.no_grad()
    def step(self, share: float | Tensor) -> None:
        """Apply and clear the gradients, at `share` of each member's learning rate."""
        if self.clip is not None:
            self._clip(self.clip)
        if self.decays is not None:
            self._decay(self.decays, share)
        if self.direct:
            self.inner.param_groups[0]["lr"] = self.spec.lr * share
            self._move()
        else:
            for move, parameter in zip(self.moved, self.parameters, strict=True):
                move.grad = parameter.grad
            self._move()
            torch.foreach.addcmul_(self.parameters, self.moved, torch.foreach.mul(self.rates, share))
            torch.foreach.zero_(self.moved)
        for parameter in self.parameters:
            parameter.grad = None

    def after_step(self, steps_done: int) -> None:
        """What differs from step to step, and so cannot be replayed."""
        if isinstance(self.inner, Soap):
            self.inner.turn(steps_done)

    def _move(self) -> None:
        if isinstance(self.inner, Soap):
            self.inner.update()
            return
        grads = [tensor.grad for tensor in self.moved if tensor.grad is not None]
        if self._fused and len(grads) == len(self.moved):
            self._fused.step(grads)
            return
        self.inner.step()
        if isinstance(self.inner, torch.optim.Adam) and grads[0].is_cpu and len(grads) == len(self.moved):
            self._fused = FusedAdam(self.inner)

    def _clip(self, largest: float) -> None:
        grads = [p.grad for p in self.parameters if p.grad is not None]
        norm = torch.stack([grad.reshape(self.members, -1).norm(dim=1) for grad in grads]).norm(dim=0)
        factors = self._beside_each((largest / (norm + 1e-6)).clamp(max=1))
        for parameter, factor in zip(self.parameters, factors, strict=True):
            if parameter.grad is not None:
                parameter.grad.mul_(factor)

    def _decay(self, decays: list[Tensor], share: float | Tensor) -> None:
        for parameter, rate, decay in zip(self.parameters, self.rates, decays, strict=True):
            if self.spec.name in ("adamw", "soap"):
                parameter.mul_(1 - share * rate * decay)
            elif parameter.grad is not None:
                parameter.grad.addcmul_(parameter, decay)

    def save(self, member: int, weights: Arrays) -> Arrays:
        """One member's state, under `PARAMETER:KEY`. `weights` gives its shapes."""
        saved: Arrays = {}
        for name, tensor in zip(self.names, self.moved, strict=True):
            for key, value in self.inner.state.get(tensor, {}).items():
                members = 1 if key == "step" else self.members
                like = value if key.startswith(_OF_THE_COHORT) else weights[name]
                saved[f"{name}:{key}"] = extract({name: value}, member, members, {name: like.shape})[name]
        return saved

    def load(self, members: Sequence[Arrays]) -> None:
        if not members[0]:
            return
        state: dict[int, dict[str, Tensor]] = {}
        for entry, array in members[0].items():
            name, key = entry.split(":")
            index = self.names.index(name)
            like = self.inner.state.get(self.moved[index], {}).get(key, self.moved[index])
            value = torch.tensor(array) if key == "step" else torch.empty_like(like)
            if key != "step":
                insert({entry: value}, members)
            state.setdefault(index, {})[key] = value
        self.inner.load_state_dict(self.inner.state_dict() | {"state": state})
