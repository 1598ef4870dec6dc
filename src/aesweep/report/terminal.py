"""Sweeps and their leaders, as text for a terminal."""

import sys
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table

from aesweep.store.figures import figure
from aesweep.store.results import Results

SHOWN_FAILURES = 5


def console() -> Console:
    """Users' text is printed as it is. Off a terminal, nothing is cut to fit."""
    return Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 1000)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=None, pad_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*row)
    console().print(table)


def print_standing(results: Results) -> None:
    """The leaders, then the failures."""
    if results.finalists:
        first = next((key for key in results.goal.objectives if key.startswith("val/")), "val/mse")
        keys = list(dict.fromkeys([*results.goal.keys, "val/mse", first.replace("val/", "test/")]))
        keys = [key for key in keys if figure(results.finalists[0], key)]
        rows = ([str(t.number), *(figure(t, key) for key in keys), t.settings] for t in results.finalists)
        print_table(["trial", *keys, "settings"], rows)
        if (seeds := len(results.finalists[0].finished_replicates)) > 1:
            print(f"Means over {seeds} seeds, with 95% intervals.")
    print_failures(results)


def print_failures(results: Results) -> None:
    failed = [trial for trial in results.ranked if trial.state == "FAIL"]
    for trial in failed[:SHOWN_FAILURES]:
        print(f"Trial {trial.number} ({trial.settings}) failed. {trial.short_cause}")
    if len(failed) > SHOWN_FAILURES:
        print(f"{len(failed) - SHOWN_FAILURES} more failures are in trials.csv.")
