"""The outcome in plain words: who won, how it stands against PCA, and what a practitioner would warn of."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from aesweep.analysis.scales import Scale
from aesweep.config.space import Interval
from aesweep.metrics import CODE_SIZE, bare
from aesweep.spec import is_number
from aesweep.store.figures import figure
from aesweep.store.records import Trial, short
from aesweep.store.results import Results
from aesweep.store.storage import OUTPUTS
from aesweep.tasks.choice import task_of

WINNER_FILE = "winner.yaml"
EDGE = 0.04
"""A value within this share of a range's end lies at its edge."""
LAST_EPOCHS, STILL_GAINING = 0.2, 0.02
"""Gaining this much over the last share of the epochs is still improving."""
COLLAPSED_NATS = 0.5


@dataclass(frozen=True)
class Verdict:
    headline: str
    sentences: list[str]
    warnings: list[str]

    @classmethod
    def of(cls, results: Results) -> Verdict:
        winner = results.winner
        if winner is None:
            everything_failed = results.trials and results.counts["FAIL"] == len(results.trials)
            headline = "Every trial failed" if everything_failed else "No trial has finished yet"
            return cls(headline, [], list(_about_the_sweep(results)))
        figures = ", ".join(f"{key} {figure(winner, key)}" for key in results.goal.objectives)
        if len(results.trials) == 1:
            headline, reason = f"One run: {winner.settings}", f"It reached {figures}."
        else:
            headline = f"Trial {winner.number} {'wins' if results.finished else 'leads'}: {winner.settings}"
            headline = "No trial wins" if results.finished and results.undecided else headline
            only = f"{results.goal.objectives[0]} " if len(results.goal.keys) == 1 else ""
            reason = f"It has the {results.goal.rule}: {figures.removeprefix(only)}."
            reason = f"The best have {figures}." if headline == "No trial wins" else reason
        sentences = [reason, results.certainty() if results.finished else "", _against_pca(results, winner)]
        return cls(headline, list(filter(None, sentences)), [*_about_the_sweep(results), *doubts(results)])


def doubts(results: Results) -> Iterator[str]:
    """Warnings about the winner."""
    winner = results.finalists[0]
    if results.goal.violation(winner.confirmed_scores):
        yield "No finalist meets the constraints; this one comes closest."
    yield from _baselines(results, winner)
    yield from _units(winner)
    if task_of(results).wants_low_error:
        yield from _still_improving(results, winner)
        yield from _edges(results, winner)


def commands(results: Results) -> dict[str, str]:
    """What to type next, by purpose."""
    name = results.sweep.name
    rerun = [str(OUTPUTS / name / WINNER_FILE), f"name={name[:90]}-rerun"]
    return {
        "Use it": f"aesweep {task_of(results).command.format(shlex.quote(name))}",
        "Train it again": f"aesweep sweep {shlex.join(rerun)}",
        "Browse the runs": f"aesweep ui {shlex.quote(name)}",
    }


def _compared(results: Results, winner: Trial) -> tuple[str, float, dict[str, float]]:
    """The error on which the winner meets the baselines: an objective, if they have been scored on one."""
    key = next((key for key in results.goal.objectives if key in results.sweep.baselines), "val/mse")
    found = results.baselines(winner.scores).items()
    baselines = {
        name.partition("_")[0]: value for name, value in found if name.partition("_")[2] == bare(key)
    }
    return key, winner.confirmed_scores.get(key, 0.0), baselines


def _against_pca(results: Results, winner: Trial) -> str:
    key, error, baselines = _compared(results, winner)
    if CODE_SIZE not in winner.scores:
        return "Its skips bypass its code, so it is no compressor and is not compared with PCA."
    if (pca := baselines.get("pca")) is None or not task_of(results).wants_low_error:
        return ""
    sentence = f"PCA with the same {winner.scores[CODE_SIZE]:.0f} components has {key} {pca:.4g}"
    if error >= pca:
        return f"{sentence}."
    curve = results.sweep.baselines[key]
    enough = next((count for count, theirs in enumerate(curve) if theirs <= error), None)
    sentence += f"; this model's is {1 - error / pca:.0%} lower"
    return f"{sentence}, and PCA needs {enough} components to match." if enough else f"{sentence}."


def _about_the_sweep(results: Results) -> Iterator[str]:
    if failed := [trial for trial in results.trials if trial.state == "FAIL"]:
        first, total = failed[0], len(results.trials)
        yield f"{len(failed)} of {total} trials failed. Trial {first.number}: {first.short_cause}"
    if results.winner and not results.finished:
        yield "The sweep has not finished: these leaders are neither confirmed nor tested."


def _baselines(results: Results, winner: Trial) -> Iterator[str]:
    key, error, baselines = _compared(results, winner)
    if key not in results.goal.objectives:  # It was not chosen for this error.
        return
    if flat := results.flat_baseline:
        if key in flat and error >= flat[key]:
            yield f"It lost to the baseline, {task_of(results).baseline.name}, with {key} {flat[key]:.4g}."
    elif error > 0.98 * baselines.get("mean", float("inf")):
        yield f"It has learnt next to nothing: always answering the mean has {key} {baselines['mean']:.4g}."
    elif winner.scores["epoch"] == 0:
        yield "No epoch improved on the weights that it started with, so it keeps those."
    elif error > baselines.get("pca", float("inf")):
        yield (
            f"It lost to the baseline: {key} is {error:.4g}, and PCA's at this code size is "
            f"{baselines['pca']:.4g}. Train for longer, or use PCA."
        )


def _units(winner: Trial) -> Iterator[str]:
    scores = winner.replicates[0].scores
    dead, size = round(scores.get("val/dead_units", 0)), round(scores.get(CODE_SIZE, 0))
    if "val/kl" in scores and (scores["val/kl"] < COLLAPSED_NATS or 2 * dead >= size):
        yield (
            f"The posterior collapsed: {dead} of {size} units ignore the input, and the code holds "
            f"{scores['val/kl']:.2g} nats. Lower model.bottleneck.beta, or raise its warmup_epochs."
        )
    elif dead:
        verb = "is" if dead == 1 else "are"
        yield f"{dead} of its {size} code units {verb} dead: the same for every sample."


def _still_improving(results: Results, winner: Trial) -> Iterator[str]:
    curve = results.folder.ledger.curve(winner)
    if len(curve) < 2 or winner.scores["epoch"] < curve[-1]["epoch"]:
        return
    key = next((k for k in results.goal.objectives if k in curve[0] and k.endswith("mse")), "val/mse")
    span = max(1, round(LAST_EPOCHS * len(curve)))
    before, after = curve[-1 - span][key], curve[-1][key]
    if results.goal.describe(key).cost(before - after) > STILL_GAINING * abs(before):
        epochs = f"{span} epochs" if span > 1 else "epoch"
        yield (
            f"It was still improving: {key} fell by {1 - after / before:.1%} over its last {epochs}. "
            "Raise trainer.max_epochs."
        )


def _edges(results: Results, winner: Trial) -> Iterator[str]:
    """Zero, and a size of one, are ends beyond which there is nothing to try."""
    for key, value in winner.point.items():
        dimension = results.sweep.dimensions[key]
        if isinstance(dimension, Interval):
            low, high = dimension.low, dimension.high
        elif len(dimension.values) > 2 and all(map(is_number, dimension.values)):
            low, high = min(dimension.values), max(dimension.values)
        else:
            continue
        share, is_floor = Scale.of(dimension).share(value), low == 0 or (low == 1 and isinstance(low, int))
        if share >= 1 - EDGE or (share <= EDGE and not is_floor):
            yield (
                f"{key}={short(value)} lies at the {'upper' if share > 0.5 else 'lower'} edge of its range, "
                f"{short(low)} to {short(high)}. A better value may lie beyond it."
            )
