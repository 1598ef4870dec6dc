"""Time to a fixed validation error in the image workload's space, beside Ray Tune with Optuna and ASHA.

The clock runs from the start of the process until its coordinator has a trial with that `val/robust_mse`.
"""

import argparse
import contextlib
import math
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import AESWEEP, FASHION_MNIST, environment
from peers.workloads import WORKLOADS

from aesweep.store.folder import SweepFolder

TRIALS, EPOCHS = 64, 9


def seconds_until(command, reached, stop):
    """Infinite if the search ends short of the target."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), Path("log").open("w") as log:
        start = time.perf_counter()
        with subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, env=environment()) as process:
            while process.poll() is None and not reached():
                time.sleep(0.25)
            seconds = time.perf_counter() - start if reached() else math.inf
            if process.returncode:
                raise SystemExit(Path("log").read_text())
            if stop:
                process.terminate()
        return seconds


def ours(data, seed, target):
    def reached():
        folder = SweepFolder("race")
        trials = folder.ledger.trials() if folder.exists else []
        return any(trial.scores.get("val/robust_mse", math.inf) <= target for trial in trials)

    workload = WORKLOADS["image"]
    search = [*workload.overrides(data), *workload.space(), "sweep.objectives=val/robust_mse"]
    search += [
        "sweep.pruner=auto",
        f"sweep.n_trials={TRIALS}",
        f"trainer.max_epochs={EPOCHS}",
        f"seed={seed}",
    ]
    return seconds_until([*AESWEEP, "train", "-m", "name=race", *search], reached, stop=True)


def theirs(data, seed, target):
    command = [sys.executable, "-m", "peers.ray_tune", data, seed, target, TRIALS, EPOCHS]
    return seconds_until(command, Path("reached").exists, stop=False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default=FASHION_MNIST, type=lambda text: Path(text).absolute())
    parser.add_argument(
        "--target", type=float, default=0.0196, help="default: the image workload peer's best"
    )
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    arguments, pairs = parser.parse_args(), []
    for seed in arguments.seeds:
        pairs.append([run(arguments.data, seed, arguments.target) for run in (ours, theirs)])
        print(f"seed {seed}: aesweep {pairs[-1][0]:.0f} s, Ray Tune {pairs[-1][1]:.0f} s", flush=True)
    seconds, peer_seconds = map(statistics.median, zip(*pairs, strict=True))
    print(f"medians: aesweep {seconds:.0f} s, Ray Tune {peer_seconds:.0f} s: {peer_seconds / seconds:.2f}x")


if __name__ == "__main__":
    main()
