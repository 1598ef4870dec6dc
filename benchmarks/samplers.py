"""The default sampler beside random points, in real sweeps without pruning.

python benchmarks/samplers.py FOLDER TABLE TABLE TABLE TABLE TABLE

The digits and each table are a problem, with one of two spaces in turn. The sampler gets 32 trials for each
seed. Random search's best of N is its exact median over draws from one large pool of random trials.
"""

import argparse
import statistics
from pathlib import Path

import numpy as np

import aesweep

TRIALS, MULTIPLE = 32, 5
SHARED = {
    "model.code_size": "int(interval(2,24))",
    "optimizer.lr": "interval(1e-4,1e-1)",
    "model.noise_factor": "interval(0,1)",
    "model.l1_weight": "interval(1e-6,1e-1)",
}
SPACES = [
    SHARED | {"optimizer.weight_decay": "interval(1e-3,10)"},
    SHARED | {"model.hidden": [[16], [64], [32, 16]]},
]
SETTINGS = ["model=sparse", "model.hidden=[64,32]", "trainer.max_epochs=1", "trainer.steps_per_epoch=250"]
SETTINGS += ["sweep.objectives=val/robust_mse", "sweep.pruner=none", "sweep.finalists=1"]


def search(workspace, name, data, space, *overrides):
    """Every trial's error, and the seconds of the search."""
    done = workspace.sweep(SETTINGS, overrides, name=name, data=data, space=space, quiet=True)
    return done.trials["val/robust_mse"].fillna(np.inf).to_numpy(), done.results.sweep.seconds


def median_best(pool, count):
    return float(np.quantile(pool, 1 - 0.5 ** (1 / count)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="where to run; sweeps already there are resumed")
    parser.add_argument("tables", nargs="*", type=lambda text: Path(text).absolute())
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--pool", type=int, default=640)
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    workspace = aesweep.Workspace(arguments.folder)
    for number, data in enumerate(["digits", *arguments.tables]):
        name, problem = Path(data).stem, (data, SPACES[number % len(SPACES)])
        pool, seconds = search(
            workspace, name, *problem, "sweep.sampler=random", f"sweep.n_trials={arguments.pool}"
        )
        runs = [
            search(workspace, f"{name}-{seed}", *problem, f"seed={seed}", f"sweep.n_trials={TRIALS}")
            for seed in range(arguments.seeds)
        ]
        best = statistics.median(errors.min() for errors, _ in runs)
        as_long = max(TRIALS, round(statistics.median(own for _, own in runs) / seconds * len(pool)))
        print(
            f"{name}: {best:.5f} in {TRIALS} trials. Random: {median_best(pool, TRIALS):.5f} in as many, "
            f"{median_best(pool, as_long):.5f} in as long ({as_long}), "
            f"{median_best(pool, MULTIPLE * TRIALS):.5f} in {MULTIPLE} times as many",
            flush=True,
        )


if __name__ == "__main__":
    main()
