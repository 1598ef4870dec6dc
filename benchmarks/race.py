"""How soon aesweep has the `val/robust_mse` that Ray Tune, with Optuna and ASHA, reaches in five minutes.

Both search the image workload's space, for up to nine epochs a trial, and the clocks start with the
processes. aesweep runs with its defaults. The `tutored` peer has aesweep's activation and noise levels.
"""

import argparse
import contextlib
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from measure import AESWEEP, FASHION_MNIST, environment, measure
from peers.workloads import WORKLOADS

from aesweep.store.folder import SweepFolder

EPOCHS = 9
TARGETS = {"plain": 10, "tutored": 4}


def theirs(data, seed, seconds, variant):
    """Its best error, and when it had it."""
    with tempfile.TemporaryDirectory() as folder:
        measure([sys.executable, "-m", "peers.ray_tune", data, seed, seconds, EPOCHS, variant], folder)
        times, errors = np.loadtxt(Path(folder, "errors.txt")).T
    return errors.min(), times[errors.argmin()]


def ours(data, seed, seconds, errors):
    """When a trial first had each of the errors. Infinite for one that none had."""
    workload, times = WORKLOADS["image"], [math.inf] * len(errors)
    command = [*AESWEEP, "train", "-m", "name=race", *workload.model(data), *workload.space(), f"seed={seed}"]
    command += ["sweep.objectives=val/robust_mse", f"trainer.max_epochs={EPOCHS}", f"sweep.timeout={seconds}"]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), Path("log").open("w") as log:
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=log, stderr=log, env=environment()) as process:
            while process.poll() is None and math.inf in times:
                time.sleep(0.25)
                trials = sweep.ledger.trials() if (sweep := SweepFolder("race")).exists else []
                best = min((t.scores.get("val/robust_mse", math.inf) for t in trials), default=math.inf)
                now = time.perf_counter() - start
                times = [min(when, now) if best <= e else when for when, e in zip(times, errors, strict=True)]
            if process.returncode:
                raise SystemExit(Path("log").read_text())
            process.terminate()
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default=FASHION_MNIST, type=lambda text: Path(text).absolute())
    parser.add_argument("--seconds", type=int, default=300)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--keep", type=Path, help="a file that keeps the peer's results, to run it only once")
    arguments, rows = parser.parse_args(), {variant: [] for variant in TARGETS}
    kept = json.loads(arguments.keep.read_text()) if arguments.keep and arguments.keep.exists() else {}
    for seed in arguments.seeds:
        for variant in TARGETS:
            if (key := f"{variant} {seed} {arguments.seconds}") not in kept:
                kept[key] = theirs(arguments.data, seed, arguments.seconds, variant)
                if arguments.keep:
                    arguments.keep.write_text(json.dumps(kept))
        found = [kept[f"{variant} {seed} {arguments.seconds}"] for variant in TARGETS]
        times = ours(arguments.data, seed, arguments.seconds, [error for error, _ in found])
        for variant, (error, when), own in zip(TARGETS, found, times, strict=True):
            rows[variant].append((when, own))
            print(
                f"seed {seed}, {variant}: {error:.5f} after {when:.0f} s; ours {own:.1f} s",
                flush=True,
            )
    for variant, target in TARGETS.items():
        when, own = map(statistics.median, zip(*rows[variant], strict=True))
        print(
            f"{variant}: {arguments.seconds / own:.1f}x sooner than the peer ends (target: {target}x), "
            f"and {when / own:.1f}x sooner than it had that error"
        )


if __name__ == "__main__":
    main()
