"""What the plans for a user's own training share: objectives that the user's code reports."""

import re
from typing import Any

from aesweep.config.goal import Goal
from aesweep.config.plan import Plan
from aesweep.config.sweep_spec import Constraint, listed
from aesweep.errors import ConfigError
from aesweep.metrics import Metric
from aesweep.spec import OwnTraining, TrainerSpec, TrialSpec

TASK = "lightning"
SEGMENT_SECONDS = 60
"""Longer than for aesweep's own models, since each segment sets the user's data up again."""
_HIGHER = re.compile(
    r"acc|f1|auc|auroc|precision|recall|iou|dice|psnr|ssim|bleu|rouge|reward|r2|(?<![a-z])m?ap(?![a-z])"
)
_LOWER = re.compile(r"loss|err|mse|mae|mape|nll|perplexity|ppl|fid|(?<![a-z])[wc]er(?![a-z])")


class OwnTrainingPlan(Plan):
    task: str | None = TASK

    def _settle_own(
        self, settings: dict[str, Any], searched: dict[str, Any], objectives: tuple[str, ...]
    ) -> None:
        """`objectives` apply unless the sweep states others."""
        self._settle({"launcher.segment_seconds": SEGMENT_SECONDS} | settings, searched)
        metrics = dict(map(_directed, listed(self.sweep.objectives) or objectives))
        constraints = tuple(Constraint.parse(text, None) for text in listed(self.sweep.constraints))
        self.goal = Goal(tuple(metrics), constraints, self.sweep.tolerance, metrics, needs_code=False)

    def _sweep_section(self) -> dict[str, Any]:
        directed = [f"{k}:{'max' if self.goal.describe(k).maximize else 'min'}" for k in self.goal.objectives]
        return {"seeds": self.sweep.seeds, "objectives": directed}

    def _spec(
        self, function: str, config: dict[str, Any], epochs: int | None, accelerator: object
    ) -> TrialSpec:
        """`epochs` is what the config says. They place the rungs, and never end a trial."""
        own = OwnTraining(
            f"aesweep.trainables.lightning.{function}",
            config,
            str(self.request.root),
            self.goal.keys,
            self.launcher.hang_timeout,
            self.learnt.get("monitors", {}),
        )
        trainer = TrainerSpec(
            max_epochs=epochs or self.learnt.get("epochs") or 1,
            accelerator="cpu"
            if accelerator == "cpu"
            else "gpu"
            if accelerator in ("gpu", "cuda")
            else "auto",
        )
        return TrialSpec(
            trainer=trainer,
            seed=config["seed"],
            trainable="aesweep.trainables.lightning.trainable.LightningTrainable",
            own=own,
            scored_every=self.learnt.get("scored_every", 1),
        )


def _directed(text: str) -> tuple[str, Metric]:
    """From `NAME:max` or `NAME:min`, or from a name that leaves no doubt."""
    if match := re.fullmatch(r"(.+):(max|min)(imize)?", text):
        return match[1], Metric(maximize=match[2] == "max")
    higher, lower = (bool(words.search(text.lower())) for words in (_HIGHER, _LOWER))
    if higher == lower:
        raise ConfigError(f"sweep.objectives: say which way is better, as {text}:max or {text}:min.")
    return text, Metric(maximize=higher)
