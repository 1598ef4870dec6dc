"""A user's own project under aesweep, beside Hydra's stock Optuna sweeper with a job on each core.

python benchmarks/apps.py race PYTHON
python benchmarks/apps.py overhead

PYTHON has hydra-optuna-sweeper and hydra-joblib-launcher, on Hydra 1.4.
Both sweep `examples/classifier` on Fashion-MNIST, over the space in its `hparams_search/optuna.yaml`.
"""

import argparse
import contextlib
import math
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import joblib
from measure import AESWEEP, environment, measure

from aesweep.store.folder import SweepFolder

PROJECT, TRIALS = Path(__file__).parents[1] / "examples" / "classifier", 32
NOISE = 0.005
"""Under one standard error of the validation accuracy."""
SEARCH = ["hparams_search=optuna", "data=fashion"]
ALONE = """
import sys, time, hydra, torch
sys.path.insert(0, "src")
import train
torch.set_num_threads(1)
with hydra.initialize_config_dir(sys.argv[1], version_base="1.3"):
    folders = ["trainer.default_root_dir=.", "logger.csv.save_dir=.", "callbacks.checkpoint.dirpath=kept"]
    config = hydra.compose("train", folders + sys.argv[2:])
start = time.perf_counter()
train.main(config)
print(time.perf_counter() - start)
"""


@contextlib.contextmanager
def project():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        shutil.copytree(PROJECT, folder, dirs_exist_ok=True)
        yield Path(folder)


def stock(python, seed):
    """Its best score, and its seconds."""
    cores = joblib.cpu_count()
    sweeper = [
        f"hydra.sweeper.{each}" for each in (f"n_trials={TRIALS}", f"n_jobs={cores}", f"sampler.seed={seed}")
    ]
    with project() as folder:
        command = [
            python,
            "src/train.py",
            "-m",
            *SEARCH,
            "hydra/launcher=joblib",
            *sweeper,
            f"seed={seed + 1}",
        ]
        done = measure(command, folder)
    return float(re.search(r"Best value: ([\d.]+)", done.output)[1]), done.seconds


def ours(seed, score, seconds):
    """When a trial first had the score, when one was within `NOISE` of it, and the best by then.

    It gives up after `seconds`."""
    command = [*AESWEEP, "sweep", "--app", "src/train.py", *SEARCH, "name=race", f"seed={seed + 1}"]
    with (
        project(),
        subprocess.Popen(
            [*command, f"sweep.timeout={seconds}", "sweep.n_trials=1000"],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=environment(),
        ) as process,
    ):
        start, best, near = time.perf_counter(), 0, math.inf
        while best < score - 1e-9 and (now := time.perf_counter() - start) < seconds:
            time.sleep(0.5)
            trials = sweep.ledger.trials() if (sweep := SweepFolder("race")).exists else []
            best = max((trial.scores.get("objective", 0) for trial in trials), default=0)
            near = min(near, now) if best >= score - NOISE else near
        process.terminate()
    return now if best >= score - 1e-9 else math.inf, near, best


def race(arguments):
    ratios = []
    for seed in arguments.seeds:
        score, seconds = stock(arguments.python, seed)
        own, near, best = ours(seed, score, seconds * arguments.patience)
        ratios.append((seconds / own, seconds / near))
        times = f"after {own:.0f} s, near after {near:.0f} s"
        print(f"seed {seed}: stock {score:.4f} in {seconds:.0f} s; ours {best:.4f} {times}", flush=True)
    exact, close = map(statistics.median, zip(*ratios, strict=True))
    print(f"{exact:.1f}x sooner (target: 3x), and {close:.1f}x sooner within {NOISE}")


def overhead(arguments):
    """Trials after each worker's first, beside the same calls of `main` in warm processes of their own."""
    cores, length = (
        joblib.cpu_count(),
        ["data=fashion", "trainer.max_epochs=30", "callbacks.stopping.patience=99"],
    )
    with project() as folder:
        command = [sys.executable, "-c", ALONE, folder / "configs", *length]
        running = [
            subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) for _ in range(cores)
        ]
        alone = statistics.mean(float(each.communicate()[0].split()[-1]) for each in running)
        rates = ",".join(str(1e-3 + n * 1e-6) for n in range(3 * cores))
        whole = measure(
            [*AESWEEP, "sweep", "--app", "src/train.py", "name=it", *length, f"model.lr={rates}"], folder
        )
        each = statistics.mean(t.ended - t.started for t in SweepFolder("it").ledger.trials()[cores:])
    print(f"A trial alone: {alone:.2f} s. In a sweep: {each:.2f} s, {each / alone - 1:+.1%} (target: 5%).")
    print(f"Starting and ending the sweep: {whole.seconds - 3 * each:.1f} s.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["race", "overhead"])
    parser.add_argument("python", nargs="?", type=os.path.abspath)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    parser.add_argument("--patience", type=float, default=1, help="aesweep's time, as a share of the peer's")
    arguments = parser.parse_args()
    globals()[arguments.what](arguments)
