"""Whole sweeps beside their peers: alternating runs, medians and ratios."""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

import pandas as pd
from measure import AESWEEP, FASHION_MNIST, measure
from peers.workloads import WORKLOADS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=WORKLOADS)
    parser.add_argument("--data", default=FASHION_MNIST, help="the IDX files' folder, or waveform.npz")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--stock", type=int, default=0, metavar="N", help="also time the stock stack, on N trials"
    )
    arguments = parser.parse_args()
    workload, data = WORKLOADS[arguments.workload], Path(arguments.data).resolve()

    def peer(name, trials):
        return measure([sys.executable, "-m", f"peers.{name}", arguments.workload, data, trials])

    ours, theirs = [], []
    for _ in range(arguments.repeats):
        search = [*workload.overrides(data), *workload.space(), f"sweep.n_trials={workload.trials}"]
        with tempfile.TemporaryDirectory() as folder:
            ours.append(measure([*AESWEEP, "train", "-m", "name=bench", *search], folder))
            trials = pd.read_csv(Path(folder, "outputs/bench/trials.csv"))
        theirs.append(peer("hand_tuned", workload.trials))
        print(f"aesweep {ours[-1].seconds:.1f} s, hand-tuned {theirs[-1].seconds:.1f} s", flush=True)

    seconds, peer_seconds = (statistics.median(run.seconds for run in runs) for runs in (ours, theirs))
    for name, runs, table in (
        ("aesweep", ours, trials),
        ("hand-tuned", theirs, pd.DataFrame(json.loads(theirs[-1].output.splitlines()[-1]))),
    ):
        table["val/robust_mse"] = (table["val/mse"] + table["val/noisy_mse"]) / 2
        errors = ", ".join(
            f"{key} best {table[key].min():.4f} median {table[key].median():.4f}"
            for key in ("val/mse", "val/noisy_mse", "val/robust_mse")
        )
        print(f"{name}: {max(run.gigabytes for run in runs):.2f} GB, {errors}")
    print(f"aesweep {seconds:.1f} s, hand-tuned {peer_seconds:.1f} s: {peer_seconds / seconds:.2f}x")
    if arguments.stock:
        stock = peer("stock", arguments.stock).seconds
        if arguments.stock < workload.trials:  # Its trials run in turn, so each adds the same time.
            start_up = peer("stock", 0).seconds
            stock = start_up + (stock - start_up) * workload.trials / arguments.stock
        print(f"stock stack {stock:.0f} s (from {arguments.stock} trials): {stock / seconds:.1f}x")


if __name__ == "__main__":
    main()
