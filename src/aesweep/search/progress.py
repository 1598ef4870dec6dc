"""Showing a sweep's progress: a live bar on a terminal, and plain lines elsewhere."""

import time
from collections.abc import Sequence
from datetime import timedelta

from rich import progress as bars
from rich.console import Console

from aesweep.config.plan import Plan
from aesweep.store.records import Trial

REFRESH_SECONDS, LINE_SECONDS = 0.5, 5.0


class Progress:
    def __init__(self, plan: Plan, quiet: bool = False) -> None:
        self.plan = plan
        self.console = Console(quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self.live = self.console.is_terminal
        columns = bars.BarColumn(20), bars.TextColumn("{task.description}", markup=False)
        self.bar = bars.Progress(*columns, console=self.console, transient=True, auto_refresh=False)
        self.task = self.bar.add_task("", total=1)
        self.shown = time.monotonic()
        self.first: tuple[float, float] | None = None
        self.phase = ""

    def say(self, text: str) -> None:
        self.console.print(text)

    def finals(self, finalists: int, seeds: int) -> None:
        self.phase = f"confirming {finalists} finalists on {seeds} fresh seeds" if seeds else "testing"

    def update(self, trials: Sequence[Trial], seconds: float) -> None:
        """`seconds` have been spent searching, over all sittings."""
        if self.first and time.monotonic() - self.shown < (REFRESH_SECONDS if self.live else LINE_SECONDS):
            return
        self.shown, plan = time.monotonic(), self.plan
        epochs = plan.sample_specs[0].trainer.max_epochs
        work = sum(min(1, t.replicates[0].epoch / epochs) if t.state == "RUNNING" else 1 for t in trials)
        self.first = self.first or (work, seconds)
        left = [plan.sweep.timeout - seconds] if plan.sweep.timeout else []
        if work > self.first[0]:
            left.append((plan.n_trials - work) * (seconds - self.first[1]) / (work - self.first[0]))
        done = sum(trial.state != "RUNNING" for trial in trials)
        parts = [f"{done} trials done" if plan.open_ended else f"{done}/{plan.n_trials} trials done"]
        # Until one is complete, those at a rung stand in: between rungs only the standard metrics exist.
        trials = [trial for trial in trials if not trial.apart]
        scores = [trial.scores for trial in trials if trial.state == "COMPLETE"]
        if scores := scores or [each for trial in trials for each in trial.rungs.values()]:
            best = scores[plan.goal.leaders(scores, 1)[0]]
            parts.append("best " + ", ".join(f"{key} {best[key]:.4g}" for key in plan.goal.objectives))
        if self.phase or left:
            parts.append(self.phase or f"{timedelta(seconds=round(max(0, min(left))))} left")
        if self.live:
            share = max(work / plan.n_trials, seconds / plan.sweep.timeout if plan.sweep.timeout else 0)
            self.bar.update(self.task, completed=share, description=" | ".join(parts))
            self.bar.start()
            self.bar.refresh()
        else:
            self.say(" | ".join(parts))

    def close(self) -> None:
        if self.bar.live.is_started:
            self.bar.stop()
