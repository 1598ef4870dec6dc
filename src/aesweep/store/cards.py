"""What a sweep's folder says of its data, and a model's folder of its model."""

from dataclasses import dataclass

from aesweep.data.dataset import Description
from aesweep.spec import Domain, ModelSpec

FORMAT = 2


@dataclass(frozen=True)
class DataCard:
    """What using a model needs to know of its data. It outlives the cache."""

    description: Description
    domain: Domain


@dataclass(frozen=True)
class ModelCard:
    sweep: str
    task: str
    """A shipped task's name, or MODULE.NAME of the user's own."""
    trials: list[int]
    specs: list[ModelSpec]
    """One for each trial. The first is the model, and its task pools any others."""
    data: DataCard
