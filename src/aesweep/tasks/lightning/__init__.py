"""A user's own Lightning code, whose winner is a Lightning checkpoint and no model of aesweep's."""

from aesweep.tasks.base import Task

TASKS = [
    Task(
        "lightning",
        command="",
        baseline=None,
        wants_low_error=False,
        shows_samples=False,
        delivers=f"{__name__}.winner.write_checkpoint",
        section=f"{__name__}.winner.section",
        claims=lambda results: False,
    )
]
