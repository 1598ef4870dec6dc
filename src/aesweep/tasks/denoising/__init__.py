"""Rebuilding samples: without their noise, or with their gaps filled."""

from typing import TYPE_CHECKING

from aesweep.metrics import CODE_SIZE
from aesweep.tasks.base import Option, Task, Verb

if TYPE_CHECKING:
    from aesweep.store.results import Results


def _denoises(results: Results) -> bool:
    """It has no code, or was made by `aesweep auto --for denoising`."""
    no_code = results.winner is not None and CODE_SIZE not in results.winner.scores
    return no_code or results.goal.objectives == ("val/robust_mse", CODE_SIZE)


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
        auto=f"{__name__}.auto.settings",
        claims=_denoises,
        priority=1,
    )
]
