"""Rebuilding samples: without their noise, or with their gaps filled."""

from aesweep.metrics import CODE_SIZE
from aesweep.tasks.base import Option, Task, Verb

TASKS = [
    Task(
        "denoising",
        "denoise {} INPUT -o OUTPUT",
        extras={"imputer": "aesweep.tasks.trained.imputer"},
        verbs=(
            Verb(
                "reconstruct",
                f"{__name__}.verbs.reconstruct",
                "rebuild samples, and fill in their gaps",
                options=(Option("fill", "change nothing but the missing values", False),),
            ),
            Verb(
                "denoise",
                f"{__name__}.verbs.denoise",
                "clean noisy samples",
                remark=f"{__name__}.verbs.remark",
            ),
        ),
        claims=lambda results: results.winner is not None and CODE_SIZE not in results.winner.scores,
        priority=1,
    )
]
