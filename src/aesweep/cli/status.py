"""`aesweep status`: reads the ledgers only, so it is quick and safe while a sweep runs."""

import argparse
from typing import TYPE_CHECKING, Any

from aesweep.errors import AesweepError

if TYPE_CHECKING:
    from aesweep.store.results import Results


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
        if not results.complete:
            _print_rung_leaders(results)
    elif names := sweep_names():
        rows, problems = [], []
        for name in names:
            try:
                rows.append(line(Results(SweepFolder(name))))
            except AesweepError as error:
                rows.append([name, "damaged", "", "", ""])
                problems.append(str(error))
        print_table(header, rows)
        if problems:
            raise AesweepError("\n".join(problems))
    else:
        print("There is no sweep in this folder yet. Try: aesweep sweep quickstart")


def _print_rung_leaders(results: Results) -> None:
    """Until a trial is complete, the rungs are all there is to show."""
    from aesweep.cli.summary import print_table
    from aesweep.store.results import LEADERS

    running = [trial for trial in results.trials if trial.state == "RUNNING" and trial.rungs]
    if running:
        epoch, goal = max(max(trial.rungs) for trial in running), results.goal
        ahead = [trial for trial in running if epoch in trial.rungs]
        leaders = [ahead[n] for n in goal.leaders([trial.rungs[epoch] for trial in ahead], LEADERS)]
        rows = (
            [str(t.number), *(f"{t.rungs[epoch][k]:.4g}" for k in goal.keys), t.settings] for t in leaders
        )
        print(f"Leading after epoch {epoch}:")
        print_table(["trial", *goal.keys, "settings"], rows)
