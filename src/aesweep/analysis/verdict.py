"""The outcome in plain words: who won, how it stands against PCA, and what a practitioner would warn of."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace

from aesweep.analysis.scales import Scale
from aesweep.charts import is_wide
from aesweep.config.space import Choice, Dimension, Interval
from aesweep.inference.packaging import Packaging
from aesweep.metrics import CODE_SIZE, bare
from aesweep.parts import flatten
from aesweep.spec import is_number
from aesweep.store.figures import figure
from aesweep.store.records import Trial, short
from aesweep.store.results import Results
from aesweep.store.storage import OUTPUTS
from aesweep.tasks.choice import task_of

WIDER = 4
"""A range that ends too soon is advised to reach this many times as far."""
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
    """Any second line is a command that follows the advice."""

    @classmethod
    def of(cls, results: Results) -> Verdict:
        winner = results.winner
        if winner is None:
            everything_failed = results.ranked and results.counts["FAIL"] == len(results.ranked)
            headline = "Every trial failed" if everything_failed else "No trial has finished yet"
            return cls(headline, [], list(_about_the_sweep(results)))
        figures = ", ".join(f"{key} {figure(winner, key)}" for key in results.goal.objectives)
        if len(pooled := model_trials(results)) > 1:
            *others, last = sorted(pooled)
            headline = f"The {task_of(results).name} pools trials {', '.join(map(str, others))} and {last}"
            reason = f"The best of them alone is trial {winner.number} ({winner.settings}), with {figures}."
        elif len(results.trials) == 1:
            headline, reason = f"One run: {winner.settings}", f"It reached {figures}."
        else:
            headline = f"Trial {winner.number} {'wins' if results.finished else 'leads'}: {winner.settings}"
            headline = "No trial wins" if results.finished and results.undecided else headline
            only = f"{results.goal.objectives[0]} " if len(results.goal.keys) == 1 else ""
            link = ", with" if results.goal.choose_by else ":"
            reason = f"It has the {results.goal.rule}{link} {figures.removeprefix(only)}."
            reason = f"The best have {figures}." if headline == "No trial wins" else reason
        certainty = results.certainty() if results.finished and len(pooled) == 1 else ""
        sentences = [reason, _seeds(winner), certainty, against_pca(results)]
        return cls(headline, list(filter(None, sentences)), [*_about_the_sweep(results), *doubts(results)])


def _seeds(winner: Trial) -> str:
    if (seeds := len(winner.finished_replicates)) == (searched := len(winner.searched)):
        return f"These are means over {seeds} seeds." * (seeds > 1)
    own = "one seed" if searched == 1 else f"{searched} seeds"
    return (
        f"These are means over {seeds} seeds. The table of all trials and trials.csv have them under "
        f"confirmed/, beside the search's own {own}."
    )


def model_trials(results: Results) -> list[int]:
    """The winner, and those that its task pools with it."""
    return (
        [trial.number for trial in Packaging(results).trials]
        if results.finished
        else [results.finalists[0].number]
    )


def _going_on(results: Results, *overrides: str) -> str:
    return f"\n  {shlex.join(['aesweep', 'continue', results.sweep.name, *overrides])}"


def _longer(results: Results, winner: Trial) -> str:
    epochs = max(replicate.epoch for replicate in winner.replicates)
    return _going_on(results, f"trainer.max_epochs={2 * epochs}")


def doubts(results: Results) -> Iterator[str]:
    """Warnings about the winner."""
    winner = results.finalists[0]
    if results.goal.violation(winner.confirmed_scores):
        yield "No finalist meets the constraints; this one comes closest."
    yield from _baselines(results, winner)
    yield from _units(results, winner)
    if (
        len(results.finalists) > 1
        and len(winner.finished_replicates) == 1
        and results.finished
        and len(model_trials(results)) == 1
    ):
        budget = [f"sweep.n_trials={len(results.trials)}"]
        yield f"Fresh seeds would test its lead.{_going_on(results, 'sweep.confirm_seeds=3', *budget)}"
    if task_of(results).wants_low_error:
        yield from _still_improving(results, winner)
    if task_of(results).wants_low_error or not results.goal.needs_code:
        yield from _edges(results, winner)


def commands(results: Results) -> dict[str, str]:
    """What to type next, by purpose."""
    name = results.sweep.name
    rerun = [str(OUTPUTS / name / results.folder.winner_file.name), f"name={name[:90]}-rerun"]
    use = task_of(results).command.format(shlex.quote(name))
    return ({"Use it": f"aesweep {use}"} if use else {}) | {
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


def against_pca(results: Results) -> str:
    """On the objective, then on each other error that both have."""
    winner = results.finalists[0]
    key, error, baselines = _compared(results, winner)
    if CODE_SIZE not in winner.scores and results.goal.needs_code:
        return "Its skips bypass its code, so it is no compressor and is not compared with PCA."
    if (pca := baselines.get("pca")) is None or not task_of(results).wants_low_error:
        return ""

    def beside(ours: float, theirs: float) -> str:
        if ours > 11 * theirs + 1e-9:
            return "over ten times higher"
        share = abs(1 - ours / theirs) if theirs else 0
        return f"{share:.0%} {'lower' if ours < theirs else 'higher'}" if share >= 0.005 else "the same"

    sentence = f"PCA with the same {winner.scores[CODE_SIZE]:.0f} components has {key} {pca:.4g}"
    sentence += f"; this model's is {beside(error, pca)}"
    enough = next(
        (count for count, theirs in enumerate(results.sweep.baselines[key]) if theirs <= error), None
    )
    sentence += f", and PCA needs {enough} components to match." if enough and error < 0.995 * pca else "."
    found, ours = results.baselines(winner.scores), winner.confirmed_scores
    for name, words in (("mse", "clean"), ("noisy_mse", "noisy")):
        if (
            f"val/{name}" != key
            and f"val/{name}" in ours
            and (theirs := found.get(f"pca_{name}")) is not None
        ):
            sentence += (
                f" From {words} input its error is "
                f"{beside(ours[f'val/{name}'], theirs).replace('the same', 'no other')} than PCA's."
            )
    return sentence


def _about_the_sweep(results: Results) -> Iterator[str]:
    if failed := [trial for trial in results.ranked if trial.state == "FAIL"]:
        first, total = failed[0], len(results.ranked)
        yield f"{len(failed)} of {total} trials failed. Trial {first.number}: {first.short_cause}"
    if results.winner and not results.finished:
        yield "The sweep has not finished: these leaders are neither confirmed nor tested."


def _baselines(results: Results, winner: Trial) -> Iterator[str]:
    key, error, baselines = _compared(results, winner)
    if key not in results.goal.objectives:  # It was not chosen for this error.
        return
    if flat := results.flat_baseline:
        if key in flat and error >= flat[key]:
            yield (
                f"It lost to the baseline, {getattr(task_of(results).baseline, 'name', '')}, with "
                f"{key} {flat[key]:.4g}."
            )
    elif error > 0.98 * baselines.get("mean", float("inf")):
        yield f"It has learnt next to nothing: always answering the mean has {key} {baselines['mean']:.4g}."
    elif winner.scores["epoch"] == 0:
        yield "No epoch improved on the weights that it started with, so it keeps those."
    elif error > baselines.get("pca", float("inf")):
        yield (
            f"It lost to the baseline: {key} is {error:.4g}, and PCA's at this code size is "
            f"{baselines['pca']:.4g}. Use PCA, or train for longer.{_longer(results, winner)}"
        )


def _units(results: Results, winner: Trial) -> Iterator[str]:
    scores = winner.replicates[0].scores
    dead, size = round(scores.get("val/dead_units", 0)), round(scores.get(CODE_SIZE, 0))
    if "val/kl" in scores and size and (scores["val/kl"] < COLLAPSED_NATS or 2 * dead >= size):
        beta = flatten(results.folder.ledger.config(winner.number)).get("model.bottleneck.beta", 1)
        yield (
            f"The posterior collapsed: {dead} of {size} units ignore the input, and the code holds "
            f"{scores['val/kl']:.2g} nats. Weaken the prior."
            + _going_on(results, f"model.bottleneck.beta={beta / WIDER:.3g}")
        )
    elif dead and "val/dead_units" not in task_of(results).restates:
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
            f"Train for longer.{_longer(results, winner)}"
        )


def _edges(results: Results, winner: Trial) -> Iterator[str]:
    """Zero, and a size of one, are ends beyond which there is nothing to try."""
    for key, value in winner.point.items():
        dimension = results.sweep.dimensions[key]
        if isinstance(dimension, Interval):
            low, high = (round(end) if dimension.whole else end for end in (dimension.low, dimension.high))
        elif len(dimension.values) > 2 and all(map(is_number, dimension.values)):
            low, high = min(dimension.values), max(dimension.values)
        else:
            continue
        share, is_floor = Scale.of(dimension).share(value), low == 0 or (low == 1 and isinstance(low, int))
        is_ceiling = (
            high <= 1 and high * WIDER > 1 and (high == 1 or key.endswith(("rate", "dropout", "momentum")))
        )
        if (share >= 1 - EDGE and not is_ceiling) or (share <= EDGE and not is_floor):
            yield (
                f"{key}={short(value)} lies at the {'upper' if share > 0.5 else 'lower'} edge of its range, "
                f"{short(low)} to {short(high)}. A better value may lie beyond it."
                + _going_on(results, f"{key}={_wider(dimension, low, high, upper=share > 0.5)}")
            )


def _wider(dimension: Dimension, low: float, high: float, upper: bool) -> Dimension:
    """A bound below 1 may be a probability's, and stays below it."""
    whole = isinstance(low, int) and isinstance(high, int)
    factor = WIDER if is_wide([low, high]) and not whole else 2
    if upper:
        end = high * factor if high > 0 else high + (high - low)
        end = min(end, (1 + high) / 2) if high < 1 else end
    else:
        end = low / factor if low > 0 else low - (high - low)
    end = round(end) if whole else float(f"{end:.3g}")
    if isinstance(dimension, Interval):
        return replace(dimension, low=min(low, end), high=max(high, end))
    return Choice(tuple(sorted((*dimension.values, end))))
