"""Does pruning save time, and does the sampler beat chance? The `tradeoff` sweep on Fashion-MNIST.

Hypervolume is over the complete trials, with error as a share of the mean input's and active units as a
share of 64.
"""

import argparse
import contextlib
from pathlib import Path

import moocore
import numpy as np
from measure import AESWEEP, FASHION_MNIST, measure

from aesweep.store.folder import SweepFolder
from aesweep.store.results import Results

VARIANTS = {"unpruned": ["sweep.pruner=none"], "pruned": [], "random": ["sweep.sampler=random"]}


def outcome(results):
    """The seconds spent searching, and the hypervolume."""
    worst = results.sweep.baselines["val/robust_mse"][0]
    points = [
        [t.scores["val/robust_mse"] / worst, t.scores["val/active_units"] / 64] for t in results.complete
    ]
    return results.sweep.seconds, moocore.hypervolume(points, ref=[1, 1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to run; sweeps already there are resumed")
    parser.add_argument("--data", default=FASHION_MNIST, type=lambda text: Path(text).absolute())
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--variants", nargs="+", default=list(VARIANTS), choices=VARIANTS)
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    outcomes = {variant: [] for variant in arguments.variants}
    for seed in arguments.seeds:
        for variant, found in outcomes.items():
            name = f"{variant}{seed}"
            settings = [
                f"name={name}",
                f"seed={seed}",
                f"data.root={arguments.data}",
                "sweep.confirm_seeds=0",
            ]
            measure([*AESWEEP, "sweep", "tradeoff", *settings, *VARIANTS[variant]], arguments.folder)
            with contextlib.chdir(arguments.folder):
                found.append(outcome(Results(SweepFolder(name))))
            print(f"seed {seed} {variant}: {found[-1][0]:.0f} s, hypervolume {found[-1][1]:.4f}", flush=True)
    means = {variant: np.mean(found, axis=0) for variant, found in outcomes.items()}
    for variant, (seconds, volume) in means.items():
        print(f"mean {variant}: {seconds:.0f} s, hypervolume {volume:.4f}")
    if {"pruned", "unpruned"} <= means.keys():
        time, volume = means["pruned"] / means["unpruned"]
        print(f"Pruned, it reaches {volume:.1%} of the hypervolume in {time:.0%} of the time.")


if __name__ == "__main__":
    main()
