"""The coordinator's own processor time per trial and its memory, in a short sweep and a long one."""

import argparse
import contextlib
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
from measure import AESWEEP

from aesweep.store.folder import SweepFolder


def watch(trials, folder):
    """(trials trained, the coordinator's CPU seconds, its megabytes), sampled while it searches."""
    name, samples = f"trials{trials}", []
    command = [
        *AESWEEP,
        "sweep",
        "quickstart",
        f"name={name}",
        f"sweep.n_trials={trials}",
        "trainer.max_epochs=3",
    ]
    process = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    with contextlib.chdir(folder):
        sweep = SweepFolder(name)
    while process.poll() is None:
        # The table is written once tracking has caught up, so its cost is included however far it lags.
        if sweep.exists and not sweep.table.exists():
            with contextlib.suppress(psutil.NoSuchProcess):
                seconds, memory = sum(process.cpu_times()[:2]), process.memory_info().rss / 1e6
                samples.append((len(list(sweep.path.glob("pictures/*"))), seconds, memory))
        time.sleep(0.5)
    if process.returncode:
        raise SystemExit(f"The sweep exited with {process.returncode}.")
    return samples


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="keep the sweeps here")
    kept, costs = parser.parse_args().folder, []
    with tempfile.TemporaryDirectory() as scratch:
        for trials in (200, 2000):
            samples = watch(trials, kept or scratch)
            costs.append((samples[-1][1] - samples[0][1]) / trials)
            marks = [max(m for n, _, m in samples if n < trials * q / 4) for q in (1, 2, 3, 4)]
            print(f"{trials} trials: {costs[-1] * 1000:.0f} ms a trial; MB: {[round(m) for m in marks]}")
    print(f"Time per trial grows {costs[1] / costs[0]:.2f}x.")


if __name__ == "__main__":
    main()
