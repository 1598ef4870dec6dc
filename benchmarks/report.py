"""Rebuilding a finished sweep's report: seconds and size, beside Optuna's own plots of the same study."""

import argparse
import statistics
import sys
from pathlib import Path

from measure import AESWEEP, measure

OPTUNA = """
import sys
import optuna
from optuna import visualization as plots

storage = f"sqlite:///{sys.argv[1]}/optuna.db"
study = optuna.load_study(study_name=None, storage=storage)
count = len(study.directions)
figures = [plots.plot_pareto_front(study)] if count > 1 else [plots.plot_optimization_history(study)]
for number in range(count):
    for plot in (plots.plot_slice, plots.plot_param_importances, plots.plot_parallel_coordinate):
        figures.append(plot(study, target=lambda trial: trial.values[number], target_name=str(number)))
page = "".join(figure.to_html(full_html=False, include_plotlyjs=not n) for n, figure in enumerate(figures))
print(len(page.encode()))
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweep", type=Path, help="a finished sweep's folder, such as outputs/tradeoff")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    folder = arguments.sweep.resolve()
    ours, theirs = [], []
    for _ in range(arguments.repeats):
        ours.append(measure([*AESWEEP, "report", folder.name], folder.parents[1]))
        theirs.append(measure([sys.executable, "-c", OPTUNA, folder]))
    seconds, peer_seconds = (statistics.median(run.seconds for run in runs) for runs in (ours, theirs))
    size, peer_size = (folder / "report.html").stat().st_size, int(theirs[-1].output.split()[-1])
    print(f"aesweep report: {seconds:.1f} s, {size / 1e6:.2f} MB, with its PNG and PDF files")
    print(f"Optuna's plots: {peer_seconds:.1f} s, {peer_size / 1e6:.2f} MB: {peer_seconds / seconds:.2f}x")


if __name__ == "__main__":
    main()
