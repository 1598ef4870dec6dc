"""The place of one process among those that train a segment together."""

from dataclasses import dataclass
from pathlib import Path

from aesweep.training.jobs import Place


@dataclass(frozen=True, kw_only=True)
class Rank(Place):
    """`gpu` is the first of the group's GPUs, which are consecutive."""

    number: int
    meeting: Path
    """A file that does not exist yet, through which the ranks find each other without opening a port."""
