"""The job that completes a bundle. It stands alone, so that a worker need not import the store or Hydra."""

from collections.abc import Callable
from dataclasses import dataclass

from aesweep.inference.bundle import Bundle
from aesweep.training.jobs import Job, Place


@dataclass(frozen=True)
class Calibrate(Job[Bundle]):
    """Add what is fitted to the data after training: the threshold, the quantiser and the mixture."""

    bundle: Bundle

    def run(self, place: Place) -> Bundle:
        from aesweep.training.runtime import settle

        settle(place, "cpu")
        return self.here(place.beat)

    def here(self, beat: Callable[[], None] = lambda: None) -> Bundle:
        """In a user's own process, whose PyTorch settings stay as they are."""
        from aesweep.inference.calibration import calibrate

        return calibrate(self.bundle, self.data, beat)
