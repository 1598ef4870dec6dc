"""A task, a metric and an optimiser from outside the package. Run: aesweep sweep own_task.yaml

The task is to keep every value's error within a bound, and to say which samples break it.
"""

import numpy as np
import torch

from aesweep import Metric, Option, Section, Task, Verb

TASK = Task(
    "bounds",
    command="use {} within INPUT",
    metrics={"worst_error": Metric("own_task.worst_error", meaning="a sample's largest error, on average")},
    extras={"bound": "own_task.fit_bound"},
    carries=("imputer", "bound"),
    verbs=(
        Verb(
            "within",
            "own_task.within",
            "tell whether each sample is rebuilt within the bound",
            output=None,
            options=(Option("slack", "a multiple of the bound", 1.0),),
            gives="numbers",
        ),
    ),
    served=("within", "reconstruct"),
    section="own_task.section",
)


def worst_error(outputs, targets):
    return (outputs - targets).abs().flatten(1).amax(1).mean()


def _worst(trained, rows):
    return np.nanmax(np.abs(trained.reconstruct(rows) - rows), axis=1)


def fit_bound(trained, dataset, heartbeat):
    return {"value": np.quantile(_worst(trained, dataset.split("val").take(slice(None))), [0.9])}


def within(trained, raw, slack=1.0):
    bound = slack * trained.extra("bound")["value"]
    return np.concatenate([_worst(trained, piece.rows) <= bound for piece in trained.codec.read(raw)])


def section(results, bundle):
    return Section(
        "Bounds", [f"Nine samples in ten are rebuilt within {bundle.group('bound')['value'][0]:.3f}."]
    )


def close_share(outputs, targets, tolerance):
    """A metric of no task: the share of values that are rebuilt within `tolerance`."""
    return ((outputs - targets).abs() <= tolerance).float().mean()


class SignDescent(torch.optim.Optimizer):
    """Every weight moves by the learning rate, against the sign of its averaged gradient."""

    def __init__(self, params, lr, momentum):
        super().__init__(params, {"lr": lr, "momentum": momentum})

    def step(self, closure):
        loss = closure()
        with torch.no_grad():
            for group in self.param_groups:
                for weight in group["params"]:
                    average = self.state[weight].setdefault("average", torch.zeros_like(weight))
                    weight.sub_(average.lerp_(weight.grad, 1 - group["momentum"]).sign(), alpha=group["lr"])
        return loss
