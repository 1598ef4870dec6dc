"""`aesweep status`: reads the ledgers only, so it is quick and safe while a sweep runs."""

import argparse
from typing import Any


def add_commands(commands: Any) -> None:
    status = commands.add_parser("status", help="list the sweeps here, or show one's progress")
    status.add_argument("name", nargs="?", metavar="NAME")
    status.set_defaults(run=_run)


def _run(arguments: argparse.Namespace) -> None:
    from aesweep.cli.summary import print_standing, print_table, tally
    from aesweep.store.folder import SweepFolder, sweep_names
    from aesweep.store.results import Results

    def line(results: Results) -> list[str]:
        state = "running" if results.folder.is_running() else "finished" if results.finished else "stopped"
        done, budget = len(results.trials) - results.counts["RUNNING"], results.sweep.n_trials
        progress = f"{done}/{budget}" if budget else str(done)
        return [results.sweep.name, state, progress, tally(results), results.sweep.data_name]

    header = ["sweep", "state", "done", "trials", "data"]
    if arguments.name:
        results = Results(SweepFolder.existing(arguments.name))
        print_table(header, [line(results)])
        print(f"\nThe winner has the {results.goal.rule}.\n")
        print_standing(results)
    elif names := sweep_names():
        print_table(header, (line(Results(SweepFolder(name))) for name in names))
    else:
        print("There is no sweep in this folder yet. Try: aesweep sweep quickstart")
