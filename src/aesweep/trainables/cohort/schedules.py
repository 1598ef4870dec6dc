"""The share of the learning rate to use at each step."""

import math
from collections.abc import Callable

import torch
from pytorch_lightning.utilities.types import LRSchedulerConfigType
from torch.optim.lr_scheduler import LambdaLR, LRScheduler

from aesweep.errors import ConfigError
from aesweep.parts import PARTIAL, build
from aesweep.spec import TrialSpec

CYCLE_WARM_SHARE = 0.15
WARM_SHARE, MOST_WARM_STEPS = 0.1, 100


def _cosine(step: float, steps: float) -> float:
    return 0.5 * (1 + math.cos(math.pi * step / steps))


def _one_cycle(step: int, steps: int) -> float:
    warm = CYCLE_WARM_SHARE * steps
    return 1 - 0.96 * _cosine(step, warm) if step < warm else _cosine(step - warm, steps - warm)


def _linear(step: int, steps: int) -> float:
    warm = min(WARM_SHARE * steps, MOST_WARM_STEPS)
    return min((step + 1) / warm, (steps - step) / (steps - warm), 1)


SCHEDULES: dict[str, Callable[[int, int], float]] = {
    "constant": lambda step, steps: 1.0,
    "cosine": _cosine,
    "one_cycle": _one_cycle,
    "linear": _linear,
}
"""Functions of the steps done, and of all steps."""


def build_scheduler(
    spec: TrialSpec, optimizer: torch.optim.Optimizer, steps_per_epoch: int
) -> LRSchedulerConfigType:
    """As Lightning takes it. A user's own steps each epoch, unless it has an `interval` or counts steps."""
    schedule, steps = spec.optimizer.schedule, steps_per_epoch * spec.trainer.max_epochs
    if isinstance(schedule, str):
        shipped = LambdaLR(optimizer, lambda step: SCHEDULES[schedule](step, steps))
        return {"scheduler": shipped, "interval": "step"}
    part = {key: value for key, value in schedule.items() if key not in ("interval", PARTIAL)}
    scheduler = build(part, optimizer=optimizer, total_steps=steps)
    interval = schedule.get("interval", "step" if hasattr(scheduler, "total_steps") else "epoch")
    if not isinstance(scheduler, LRScheduler) or interval not in ("step", "epoch"):
        raise ConfigError("optimizer.schedule must name a PyTorch scheduler, with interval step or epoch.")
    return {"scheduler": scheduler, "interval": interval, "monitor": spec.evaluation.monitor or "val/mse"}
