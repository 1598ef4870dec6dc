"""Sweeps and their leaders, as text for a terminal."""

import shlex
import sys
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table

from aesweep.report.tables import figure
from aesweep.report.tables import tally as tally
from aesweep.store.folder import OUTPUTS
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
        keys = list(dict.fromkeys([*results.goal.keys, "val/mse"]))
        keys += [first.replace("val/", "test/")] if results.finished else []
        rows = ([str(t.number), *(figure(t, key) for key in keys), t.settings] for t in results.finalists)
        print_table(["trial", *keys, "settings"], rows)
    failed = [trial for trial in results.trials if trial.state == "FAIL"]
    for trial in failed[:SHOWN_FAILURES]:
        print(f"Trial {trial.number} ({trial.settings}) failed. {trial.short_cause}")
    if len(failed) > SHOWN_FAILURES:
        print(f"{len(failed) - SHOWN_FAILURES} more failures are in trials.csv.")


def print_outcome(results: Results) -> None:
    from aesweep.inference.packaging import stored
    from aesweep.report.tasks import task_of
    from aesweep.report.verdict import doubts

    name, winner, task = results.sweep.name, results.finalists[0], task_of(results, stored(results))
    print(f"\n{name}: {tally(results)}.\n")
    print_standing(results)
    print()
    if len(results.trials) > 1:
        who = "No trial" if results.undecided else f"Trial {winner.number}"
        print(f"{who} wins. {results.certainty()}".strip())
    if task.sentences:
        print(*task.sentences)
    elif "pca_mse" in (baselines := results.baselines(winner.scores)):
        print(f"PCA at the same code size has val/mse {baselines['pca_mse']:.4g}.")
    for warning in doubts(results):
        print(warning)
    print(f"\nReport:  {results.folder.report}")
    print(f"Results: {OUTPUTS / name / results.folder.table.name}")
    print(f"Next:    aesweep ui {shlex.quote(name)}\n         {task.command(results)}")
