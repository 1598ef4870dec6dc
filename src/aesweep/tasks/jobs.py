"""The jobs that run a bundle's networks."""

from dataclasses import dataclass

from aesweep.data.dataset import Array
from aesweep.jobs import Job
from aesweep.spec import TrialSpec
from aesweep.store.bundle import Bundle


@dataclass(frozen=True)
class FitExtras(Job[Bundle]):
    """Give a bundle the extras that its task carries, after any refit."""

    bundle: Bundle
    refitted: tuple[TrialSpec, ...] = ()
    """Its trials, if they are to be trained again on every row."""
    in_worker: bool = True
    """In a user's own process, PyTorch's settings stay as they are."""

    runner = "aesweep.tasks.runners.fit_extras"


@dataclass(frozen=True)
class Generate(Job[Array]):
    """Pictures of what `aesweep sample --mixture` gives."""

    bundle: Bundle

    runner = "aesweep.tasks.runners.generate"
