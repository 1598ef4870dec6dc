"""What user and item biases achieve without a network, and how the winner stands against that."""

import numpy as np

from aesweep.data.dataset import Dataset
from aesweep.evaluation.jobs import Curves
from aesweep.jobs import JobContext
from aesweep.store.bundle import Bundle
from aesweep.store.figures import figure
from aesweep.store.results import Results
from aesweep.tasks.choice import task_of
from aesweep.tasks.section import Section


def biases_alone(dataset: Dataset, components: int, noise_factor: float, context: JobContext) -> Curves:
    """Only the point for no components: a residual of zero, whatever the input."""
    curves: Curves = {}
    for name in ("val", "test"):
        split = dataset.split(name)
        squared_error, count = split.unmodelled
        mse = (float(np.square(split.stored, dtype=float).sum()) + squared_error) / (
            len(split.stored) + count
        )
        curves |= {f"{name}/{metric}": [mse] for metric in ("mse", "noisy_mse", "robust_mse")}
        curves[f"{name}/rmse"] = [mse**0.5]
    return curves


def section(results: Results, bundle: Bundle) -> Section:
    sentences = [
        f"On the {word} ratings the winner's RMSE is {shown}; biases alone have "
        f"{results.flat_baseline[key]:#.4g}."
        for word, key in (("validation", "val/rmse"), ("test", "test/rmse"))
        if (shown := figure(results.finalists[0], key))
    ]
    if task_of(results).refit:
        trials = ", ".join(map(str, bundle.card.trials))
        which = f"averages trials {trials}" if len(bundle.card.trials) > 1 else f"is trial {trials}"
        sentences.append(f"The model {which}, trained again with the held-out ratings too.")
    return Section("Recommendation", sentences)
