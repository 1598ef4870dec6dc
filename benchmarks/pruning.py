"""Does pruning save time, and does the sampler beat chance? The `tradeoff` sweep on Fashion-MNIST.

Hypervolume is over the complete trials, with error as a share of the mean input's and active units as a
share of 64. Times run from the first trial's start.
"""

import argparse
import contextlib
import statistics
from pathlib import Path

import moocore
from measure import AESWEEP, FASHION_MNIST, measure

from aesweep.store.folder import SweepFolder
from aesweep.store.results import Results

# Pruning is there to try more points in less time: 80 fit in about a third of the time of 48 unpruned.
VARIANTS = {
    "unpruned": ["sweep.pruner=none", "sweep.n_trials=48"],
    "pruned": ["sweep.n_trials=80"],
    "random": ["sweep.n_trials=80", "sweep.sampler=random"],
}


def progress(results):
    """(seconds, hypervolume) at each completion."""
    worst, start = results.sweep.baselines["val/robust_mse"][0], results.trials[0].started
    points, curve = [], []
    for trial in sorted(results.complete, key=lambda trial: trial.ended):
        points.append([trial.scores["val/robust_mse"] / worst, trial.scores["val/active_units"] / 64])
        curve.append((trial.ended - start, moocore.hypervolume(points, ref=[1, 1])))
    return curve


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to run; sweeps finished there are not run again")
    parser.add_argument("--data", default=FASHION_MNIST)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--variants", nargs="+", default=list(VARIANTS), choices=VARIANTS)
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    curves = {variant: [] for variant in arguments.variants}
    for seed in arguments.seeds:
        for variant, found in curves.items():
            name = f"{variant}{seed}"
            with contextlib.chdir(arguments.folder):
                folder = SweepFolder(name)
            if not (folder.exists and Results(folder).finished):
                settings = [
                    f"name={name}",
                    f"seed={seed}",
                    f"data.root={arguments.data}",
                    "sweep.confirm_seeds=0",
                ]
                measure([*AESWEEP, "sweep", "tradeoff", *settings, *VARIANTS[variant]], arguments.folder)
            found.append(progress(Results(folder)))
            print(
                f"seed {seed} {variant}: {found[-1][-1][0]:.0f} s, hypervolume {found[-1][-1][1]:.4f}",
                flush=True,
            )
    for variant, found in curves.items():
        seconds, volume = (statistics.fmean(curve[-1][n] for curve in found) for n in (0, 1))
        print(f"mean {variant}: {seconds:.0f} s, hypervolume {volume:.4f}")
    for full, pruned in zip(curves.get("unpruned", []), curves.get("pruned", []), strict=False):
        seconds, volume = full[-1]
        share = max((v for t, v in pruned if t <= seconds / 3), default=0) / volume
        reached = next((f"{t / seconds:.0%} of its time" for t, v in pruned if v >= volume), "never")
        print(f"In a third of the unpruned time: {share:.1%} of its hypervolume. All of it: {reached}.")


if __name__ == "__main__":
    main()
