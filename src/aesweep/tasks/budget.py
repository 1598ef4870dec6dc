"""Fitting a sweep to the data's size and to the time allowed, for `aesweep auto`.

Times come from counting operations, not from a clock, so the same data always gives the same sweep file.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from aesweep.config.defaults import Size, batch_size
from aesweep.spec import Domain

CORES, OPERATIONS = 2, 6e10
"""The machine that the time is meant for, and the operations a second of each core."""
OVERHEAD, STEP_SECONDS, ROTATION_ROWS = 12, 1e-3, 150
"""A sweep's seconds outside training; a member's for a step of any size; SOAP's work, as rows of a batch."""
HIDDEN = (128, 64)
MOST_SIZES, LARGEST_CODE = 8, 128
EPOCHS, LEAST_STEPS, ENOUGH_STEPS, ENOUGH_PASSES = 20, 40, 1500, 100


@dataclass(frozen=True)
class Budget:
    size: Size
    domain: Domain
    seconds: float

    def code_sizes(self) -> list[int]:
        """Below the input's width, each about the same multiple of the last."""
        largest = int(np.clip(0.8 * self.size.features, 1, LARGEST_CODE))
        sizes = np.geomspace(1 if largest < 32 else 2, largest, MOST_SIZES).round().astype(int)
        return sorted(set(sizes.tolist()))

    def dense_weights(self, code_size: int) -> int:
        features = self.size.features
        return sum(2 * a * b for a, b in pairwise((features, *HIDDEN, code_size))) + features * code_size

    def _affordable(self, trials: int, weights: int, rows: int | None = None) -> int:
        step = STEP_SECONDS + 6 * weights * (rows or batch_size(self.size) + ROTATION_ROWS) / OPERATIONS
        return int(max(self.seconds - OVERHEAD, self.seconds / 4) * CORES / (trials * step))

    def _enough(self) -> int:
        return max(ENOUGH_STEPS, ENOUGH_PASSES * self.size.rows // batch_size(self.size))

    def allows(self, trials: int, weights: int) -> bool:
        """Whether so many trials, each multiplying a row by so many weights, can all train to the end."""
        return self._affordable(trials, weights) >= self._enough()

    def length(self, trials: int, weights: int, rows: int | None = None) -> dict[str, object]:
        """The trainer's settings that spend the time on so many trials, with any `rows` in a batch."""
        steps = max(
            LEAST_STEPS, min(self._affordable(trials, weights, rows), self._enough() * self.seconds // 60)
        )
        epochs = int(np.clip(steps // LEAST_STEPS, 2, EPOCHS))
        return {"trainer.max_epochs": epochs, "trainer.steps_per_epoch": int(steps // epochs)}

    def over_sizes(self) -> dict[str, object]:
        """A dense model at each code size. Small data is soon learnt by heart, so it also tries a decay."""
        sizes = self.code_sizes()
        weights = self.dense_weights(sum(sizes) // len(sizes))
        decays = [0.0, 0.3] if self.allows(len(sizes), weights) else [0.0]
        space = {"model.code_size": sizes} | ({"optimizer.weight_decay": decays} if len(decays) > 1 else {})
        length = self.length(len(sizes) * len(decays), weights)
        return {"model": "standard", "model.hidden": list(HIDDEN), **length, "sweep.space": space}
