"""The sweep that finds how small a code can be."""

from aesweep.metrics import CODE_SIZE
from aesweep.tasks.budget import Budget

EXPLAINED = 0.9


def settings(budget: Budget) -> dict[str, object]:
    return budget.over_sizes() | {
        "sweep.objectives": [CODE_SIZE, "val/mse"],
        "sweep.constraints": f"val/explained_variance >= {EXPLAINED}",
        "sweep.tolerance": 0,
    }
