"""PyTorch's element-wise optimisers, with a learning rate, weight decay and clipping for each member."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from aesweep.models.weights import Arrays, extract, insert
from aesweep.spec import TrialSpec

WARM_SHARE = 0.15


def _cosine(done: float) -> float:
    return 0.5 * (1 + math.cos(math.pi * done))


def _one_cycle(done: float) -> float:
    if done < WARM_SHARE:
        return 1 - 0.96 * _cosine(done / WARM_SHARE)
    return _cosine((done - WARM_SHARE) / (1 - WARM_SHARE))


SCHEDULES: dict[str, Callable[[float], float]] = {
    "constant": lambda done: 1.0,
    "cosine": _cosine,
    "one_cycle": _one_cycle,
}
"""The share of the learning rate to use, by the share of all steps done."""


def _optimizer(name: str, tensors: list[Tensor], lr: float) -> torch.optim.Optimizer:
    device = tensors[0].device.type
    if name == "sgd":
        return torch.optim.SGD(tensors, lr, momentum=0.9)
    if name == "rmsprop":
        return torch.optim.RMSprop(tensors, lr, capturable=device == "cuda")
    return torch.optim.Adam(tensors, lr, fused=True, capturable=device == "cuda")


class CohortOptimizer:
    """An update is proportional to the learning rate, and PyTorch takes only one rate.

    So where members' rates differ, the optimiser moves zeros at rate 1, and each member adds its multiple
    of that move. Where they agree, it moves the weights directly and saves two passes over them.
    """

    def __init__(self, model: nn.Module, specs: Sequence[TrialSpec]) -> None:
        named = {name: tensor for name, tensor in model.named_parameters() if tensor.requires_grad}
        self.names, self.parameters = list(named), list(named.values())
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
        self._adam_state: list[list[Tensor]] = []
        self.inner = _optimizer(self.spec.name, self.moved, self.spec.lr if self.direct else 1.0)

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
            torch._foreach_addcmul_(self.parameters, self.moved, torch._foreach_mul(self.rates, share))  # type: ignore[arg-type]
            torch._foreach_zero_(self.moved)
        for parameter in self.parameters:
            parameter.grad = None

    def _move(self) -> None:
        """The optimiser's step. Adam's kernel is called directly once its state exists, because the Python
        around it takes longer than a small network's update."""
        grads = [tensor.grad for tensor in self.moved if tensor.grad is not None]
        if not self._adam_state or len(grads) < len(self.moved):
            self.inner.step()
            states = [self.inner.state.get(tensor) for tensor in self.moved]
            if isinstance(self.inner, torch.optim.Adam) and self.moved[0].is_cpu and all(states):
                self._adopt([state for state in states if state])
            return
        means, squares, steps = self._adam_state
        group = self.inner.param_groups[0]
        self._steps.add_(1)
        torch._fused_adam_(
            *(self.moved, grads, means, squares, [], steps),
            lr=group["lr"],
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            eps=group["eps"],
            weight_decay=0.0,
            amsgrad=False,
            maximize=False,
        )

    def _adopt(self, states: list[dict[str, Tensor]]) -> None:
        """The step counts become views of one tensor, so that one addition advances them all."""
        self._steps = torch.stack([state["step"] for state in states])
        for state, step in zip(states, self._steps, strict=True):
            state["step"] = step
        self._adam_state = [[state[key] for state in states] for key in ("exp_avg", "exp_avg_sq", "step")]

    def _clip(self, largest: float) -> None:
        grads = [p.grad for p in self.parameters if p.grad is not None]
        norm = torch.stack([grad.reshape(self.members, -1).norm(dim=1) for grad in grads]).norm(dim=0)
        factors = self._beside_each((largest / (norm + 1e-6)).clamp(max=1))
        for parameter, factor in zip(self.parameters, factors, strict=True):
            if parameter.grad is not None:
                parameter.grad.mul_(factor)

    def _decay(self, decays: list[Tensor], share: float | Tensor) -> None:
        for parameter, rate, decay in zip(self.parameters, self.rates, decays, strict=True):
            if self.spec.name == "adamw":
                parameter.mul_(1 - share * rate * decay)
            elif parameter.grad is not None:
                parameter.grad.addcmul_(parameter, decay)

    def save(self, member: int, weights: Arrays) -> Arrays:
        """One member's state, under `PARAMETER:KEY`. `weights` gives its shapes."""
        saved: Arrays = {}
        for name, tensor in zip(self.names, self.moved, strict=True):
            for key, value in self.inner.state.get(tensor, {}).items():
                members = 1 if key == "step" else self.members
                saved[f"{name}:{key}"] = extract({name: value}, member, members, weights)[name]
        return saved

    def load(self, members: Sequence[Arrays]) -> None:
        state: dict[int, dict[str, Tensor]] = {}
        for entry, array in members[0].items():
            name, key = entry.split(":")
            index = self.names.index(name)
            value = torch.tensor(array) if key == "step" else torch.empty_like(self.moved[index])
            if key != "step":
                insert({entry: value}, members)
            state.setdefault(index, {})[key] = value
        self.inner.load_state_dict(self.inner.state_dict() | {"state": state})
