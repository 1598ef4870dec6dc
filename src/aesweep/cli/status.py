"""`aesweep status`: reads the ledgers only, so it is quick and safe while a sweep runs."""

import argparse

from aesweep.errors import AesweepError
from aesweep.report.terminal import print_standing, print_table
from aesweep.store.figures import tally
from aesweep.store.folder import SweepFolder
from aesweep.store.results import LEADERS, Results
from aesweep.store.storage import NO_SWEEP, Storage


def status(arguments: argparse.Namespace) -> None:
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
    elif names := Storage().sweep_names():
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
        print(NO_SWEEP)


def _print_rung_leaders(results: Results) -> None:
    """Until a trial is complete, the rungs are all there is to show."""
    running = [trial for trial in results.ranked if trial.state == "RUNNING" and trial.rungs]
    if running:
        epoch, goal = max(max(trial.rungs) for trial in running), results.goal
        ahead = [trial for trial in running if epoch in trial.rungs]
        leaders = [ahead[n] for n in goal.leaders([trial.rungs[epoch] for trial in ahead], LEADERS)]
        rows = (
            [str(t.number), *(f"{t.rungs[epoch][k]:.4g}" for k in goal.keys), t.settings] for t in leaders
        )
        print(f"Leading after epoch {epoch}:")
        print_table(["trial", *goal.keys, "settings"], rows)
