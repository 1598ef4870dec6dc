"""The one private PyTorch call: the public one adds 50 microseconds, a sixth of a small network's step."""

from collections.abc import Sequence

import torch
from torch import Tensor


class FusedAdam:
    """Further steps of an Adam that has taken its first, on the CPU."""

    def __init__(self, adam: torch.optim.Adam) -> None:
        self.group = adam.param_groups[0]
        states = [adam.state[tensor] for tensor in self.group["params"]]
        # The step counts become views of one tensor, so that one addition advances them all.
        self.steps = torch.stack([state["step"] for state in states])
        for state, step in zip(states, self.steps, strict=True):
            state["step"] = step
        self.state = [[state[key] for state in states] for key in ("exp_avg", "exp_avg_sq", "step")]

    def step(self, grads: Sequence[Tensor]) -> None:
        group, (means, squares, steps) = self.group, self.state
        self.steps.add_(1)
        torch._fused_adam_(
            *(group["params"], list(grads), means, squares, [], steps),
            lr=group["lr"],
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            eps=group["eps"],
            weight_decay=0.0,
            amsgrad=False,
            maximize=False,
        )
