"""What the data and the time change in the sweep for compression."""

from aesweep.tasks.budget import HIDDEN, Budget

TRIALS, LARGEST_CODE = 4, 48


def settings(budget: Budget) -> dict[str, object]:
    size = min(LARGEST_CODE, budget.size.features)
    length = budget.length(TRIALS, budget.dense_weights(size))
    return {"model.hidden": list(HIDDEN), "model.code_size": size, **length}
