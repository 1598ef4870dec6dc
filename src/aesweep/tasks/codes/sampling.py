"""Drawing new rows."""

from collections.abc import Iterator

import numpy as np

from aesweep.data.dataset import Array, Arrays
from aesweep.tasks.trained import Trained


def sample_rows(trained: Trained, count: int, seed: int, mixture: bool) -> Iterator[Array]:
    """From the prior if the model has one and `mixture` is not asked for."""
    trained.require_code("sample")
    random = np.random.default_rng(seed)
    for start in range(0, count, trained.piece_rows):
        size = min(trained.piece_rows, count - start)
        if trained.model.bottleneck.has_posterior and not mixture:
            yield trained.decode(random.standard_normal((size, trained.model.width), np.float32))
        else:
            yield trained.decode(_draw(trained.extra("mixture"), size, random))


def _draw(mixture: Arrays, count: int, random: np.random.Generator) -> Array:
    chosen = random.choice(len(mixture["weights"]), count, p=mixture["weights"])
    positions = random.standard_normal((count, mixture["means"].shape[1]))
    for number, (mean, scale) in enumerate(zip(mixture["means"], mixture["scales"], strict=True)):
        positions[chosen == number] = positions[chosen == number] @ scale.T + mean
    codes: Array = (positions @ mixture["axes"] + mixture["centre"]).astype(np.float32)
    return codes.clip(*mixture["range"].astype(np.float32))
