"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each weight matrix's gradients, for every member."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

from aesweep.models.autoencoder import Autoencoder
from aesweep.parts import build

LONGEST_SIDE = 256
"""Rotating a longer one costs more time than it saves."""
OBSERVE_EVERY, TURN_EVERY, EARLY_TURNS = 4, 20, (4, 8)
MEMORY, DAMPING = 0.8, 1e-3


@dataclass(frozen=True)
class Matrix:
    """A weight tensor seen as [K, rows, columns], and which of those two axes are rotated."""

    members: int
    rows: int
    axes: tuple[int, ...]

    def of(self, tensor: Tensor) -> Tensor:
        return tensor.reshape(self.members, self.rows, -1)


def matrices(model: Autoencoder) -> list[Matrix | None]:
    """For each parameter that trains. The code's axis stays as it is, or a cohort's padding would mix in."""
    network, wider = model.network, dict[Tensor, Tensor]()
    if network.fuses:
        with torch.device("meta"):
            twin = build(model.specs[0].network, layout=replace(model.layout, width=model.width + 1))
        wider = dict(zip(network.parameters(), twin.parameters(), strict=True))

    def matrix(tensor: Tensor) -> Matrix | None:
        own, other = (each if tensor in wider else each[None] for each in (tensor, wider.get(tensor, tensor)))
        if own.ndim < 3 or own.shape[1] == other.shape[1] == 1 or (wider and tensor not in wider):
            return None
        sides, others = (each.flatten(2).shape for each in (own, other))
        axes = tuple(axis for axis in (1, 2) if 1 < sides[axis] == others[axis] <= LONGEST_SIDE)
        return Matrix(len(own), sides[1], axes) if axes else None

    return [matrix(tensor) for tensor in model.parameters() if tensor.requires_grad]


def _times(matrix: Tensor, basis: Tensor, axis: int) -> Tensor:
    return torch.bmm(basis.mT, matrix) if axis == 1 else torch.bmm(matrix, basis)


class Soap(torch.optim.Optimizer):
    """Both moments and the covariances are kept in the rotated basis, which starts as the plain one.

    The covariances are those of the momentum, so `turn` needs no gradient, and a GPU can replay `update`.
    """

    def __init__(
        self, tensors: list[Tensor], shapes: Sequence[Matrix | None], lr: float, weight_decay: float
    ) -> None:
        defaults = {"lr": lr, "weight_decay": weight_decay, "betas": (0.9, 0.95), "fused": True}
        super().__init__(tensors, defaults)
        self.shapes = dict(zip(tensors, shapes, strict=True))
        for tensor, shape in self.shapes.items():
            state = self.state[tensor]
            state["step"] = torch.zeros((), device=tensor.device)
            state["exp_avg"], state["exp_avg_sq"] = torch.zeros_like(tensor), torch.zeros_like(tensor)
            for axis in shape.axes if shape else ():
                assert shape
                eye = torch.eye(shape.of(tensor).shape[axis]).to(tensor).repeat(shape.members, 1, 1)
                state[f"basis{axis}"], state[f"covariance{axis}"] = eye, torch.zeros_like(eye)

    def step(self, closure: Callable[[], float] | None = None) -> Any:
        loss = closure() if closure else None
        self.update()
        self.turn(int(max(state["step"] for state in self.state.values())))
        return loss

    def _rotated(self, tensor: Tensor, values: Tensor, back: bool = False) -> Tensor:
        if not (shape := self.shapes[tensor]):
            return values.contiguous()
        values = shape.of(values)
        for axis in shape.axes:
            basis = self.state[tensor][f"basis{axis}"]
            values = _times(values, basis.mT if back else basis, axis)
        return values.view_as(tensor)

    @torch.no_grad()
    def update(self) -> None:
        group = self.param_groups[0]
        tensors = [tensor for tensor in group["params"] if tensor.grad is not None]
        means, squares, steps = (
            [self.state[tensor][key] for tensor in tensors] for key in ("exp_avg", "exp_avg_sq", "step")
        )
        moves, (beta1, beta2) = list(map(torch.zeros_like, tensors)), group["betas"]
        with torch.autocast(tensors[0].device.type, enabled=False):
            grads = [self._rotated(tensor, tensor.grad) for tensor in tensors]
            settings: dict[str, Any] = {"beta1": beta1, "beta2": beta2, "eps": 1e-8, "weight_decay": 0.0}
            settings |= {"lr": 1.0, "fused": True, "amsgrad": False, "maximize": False}
            adam(moves, grads, means, squares, [], steps, **settings)
            moves = [self._rotated(*pair, back=True) for pair in zip(tensors, moves, strict=True)]
        if group["weight_decay"]:
            torch.foreach.mul_(tensors, 1 - group["lr"] * group["weight_decay"])
        torch.foreach.add_(tensors, moves, alpha=group["lr"])

    @torch.no_grad()
    def turn(self, steps_done: int) -> None:
        """Now and then, take the bases one round of power iteration nearer to the eigenvectors."""
        if steps_done % OBSERVE_EVERY:
            return
        for tensor, shape in self.shapes.items():
            for axis in shape.axes if shape else ():
                assert shape
                state = self.state[tensor]
                mean, square = shape.of(state["exp_avg"]), shape.of(state["exp_avg_sq"])
                covariance, basis = state[f"covariance{axis}"], state[f"basis{axis}"]
                with torch.autocast(tensor.device.type, enabled=False):
                    covariance.mul_(MEMORY).add_(mean @ mean.mT if axis == 1 else mean.mT @ mean)
                    if steps_done % TURN_EVERY == 0 or steps_done in EARLY_TURNS:
                        turn = _orthonormal(covariance)
                        covariance.copy_(turn.mT @ covariance @ turn)
                        basis.copy_(basis @ turn)
                        mean.copy_(_times(mean, turn, axis))
                        square.copy_(_times(square, turn.square(), axis))


def _orthonormal(covariance: Tensor) -> Tensor:
    """The Q of its QR decomposition, by Cholesky's, which a GPU takes for all members at once.

    Damping leaves alone the directions that have had no gradient, where rounding would decide otherwise.
    """
    damped = covariance.to(torch.float64, copy=True)
    diagonal = damped.diagonal(0, 1, 2)
    diagonal.add_(DAMPING * diagonal.mean(1, keepdim=True) + 1e-30)
    upper = torch.linalg.cholesky_ex(damped.mT @ damped, upper=True).L
    orthonormal: Tensor = torch.linalg.solve_triangular(upper, damped, upper=True, left=False)
    return orthonormal.to(covariance.dtype)
