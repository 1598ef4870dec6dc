"""A sweep's numbers as text."""

from collections.abc import Iterable

from aesweep.store.records import State, Trial, short
from aesweep.store.results import Results, estimate

STATES: dict[State, str] = {
    "COMPLETE": "complete",
    "PRUNED": "pruned",
    "FAIL": "failed",
    "RUNNING": "unfinished",
}


def tally(results: Results) -> str:
    counts = [(results.counts[state], word) for state, word in STATES.items()]
    counts.append((len(results.trials) - len(results.ranked), "ranked apart"))
    return ", ".join(f"{count} {word}" for count, word in counts if count)


def digits(values: Iterable[object]) -> int:
    """The fewest significant digits, from 4 to 7, that tell the values apart."""
    distinct = {value for value in values if isinstance(value, float)}
    return next((n for n in range(4, 7) if len({f"{value:.{n}g}" for value in distinct}) == len(distinct)), 7)


def cell(value: object, precision: int) -> str:
    if isinstance(value, float):
        return (
            f"{value:.0f}"
            if value.is_integer() and abs(value) < 1e9
            else f"{value:#.{precision}g}".rstrip(".")
        )
    return "" if value is None else short(value)


def figure(trial: Trial, key: str, precision: int = 4) -> str:
    """A finalist's mean over all its seeds with its interval, or nothing if it lacks the metric."""
    if key not in trial.scores | trial.test_scores:
        return ""
    found = estimate(trial, key)
    return cell(found.mean, precision) + (f" ± {cell(found.margin, 2)}" if found.margin else "")
