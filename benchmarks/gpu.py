"""The image workload's network on one GPU: aesweep's cohorts against the hand-tuned loop.

    PYTHONPATH=src python benchmarks/gpu.py [--data FASHION_MNIST_FOLDER]

It needs only PyTorch and Lightning, so it times the workers' part of a sweep and no coordinator. Imports and
CUDA's start are left out on every side. Without --data it trains on random pixels, which take as long.
"""

import argparse
import multiprocessing
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from peers.network import Autoencoder
from peers.workloads import BATCH, EVALUATION_NOISE, WORKLOADS

from aesweep.data.dataset import Dataset, Description, finalize_dataset, write_split
from aesweep.jobs import JobContext
from aesweep.spec import ModelSpec, TrainerSpec, TrialSpec
from aesweep.trainables.jobs import Segment

WORKLOAD = WORKLOADS["image"]
TARGETS = {"alone": 20, "sharing": 5}
CONVOLUTIONAL = {
    "hidden": (16, 32),
    "network": {"_target_": "aesweep.models.networks.convolutional.Convolutional"},
}


def write_data(folder, options):
    if options.data:
        train, val = (np.rint(rows * 255).astype(np.uint8) for rows in WORKLOAD.load(options.data))
    else:
        train, val = np.split(
            np.random.default_rng(0).integers(256, size=(60_000, 784), dtype=np.uint8), [54_000]
        )
    for name, rows in (("train", train[: options.rows]), ("val", val), ("test", val[:1])):
        write_split(folder, name, rows)
    finalize_dataset(folder, Description("images", "images", (1, 28, 28), divisor=255))


def hand_tuned(folder, points, options, barrier):
    """One process of the peer. It passes the barrier before and after the trials that count."""
    torch.set_num_threads(1)
    splits = (Dataset(folder).split(name).take(slice(None)) for name in ("train", "val"))
    train, val = (torch.from_numpy(rows).to(options.device) for rows in splits)

    def trial(point, train, epochs):
        model = Autoencoder(784, WORKLOAD, *point).to(options.device)
        adam = torch.optim.Adam(model.parameters(), 1e-3, fused=True)
        noisy = model.corrupt(val, EVALUATION_NOISE)
        for _ in range(epochs):
            for batch in train[torch.randperm(len(train), device=options.device)].split(BATCH):
                model.loss(batch).backward()
                adam.step()
                adam.zero_grad()
            model.scores(val, noisy)

    trial(points[0], train[: 10 * BATCH], 1)
    barrier.wait()
    for point in points:
        trial(point, train, options.epochs)
    barrier.wait()


def peer_seconds(folder, options, processes):
    """For each trial, from two trials a process: every trial of a plain loop costs the same."""
    context, points = multiprocessing.get_context("spawn"), WORKLOAD.points(2 * processes)
    barrier = context.Barrier(processes + 1, timeout=600)
    for number in range(processes):
        context.Process(target=hand_tuned, args=(folder, points[number::processes], options, barrier)).start()
    barrier.wait()
    start = time.perf_counter()
    barrier.wait()
    return (time.perf_counter() - start) / len(points)


def cohort_seconds(folder, options, trials, epochs, model=None, **trainer):
    """For each trial of one cohort, from building it to its weights and pictures."""
    base = ModelSpec(**{"hidden": WORKLOAD.hidden, "code_activation": "relu"} | (model or {}))
    trainer = TrainerSpec(max_epochs=epochs, accelerator=options.device, **trainer)
    models = (replace(base, code_size=c, l1_weight=w, noise_factor=n) for c, w, n in WORKLOAD.points(trials))
    specs = [TrialSpec(each, trainer=trainer, batch_size=BATCH) for each in models]
    warm_up = replace(specs[0], trainer=replace(trainer, steps_per_epoch=10))
    Segment(folder, [warm_up], None, 0, 1).run(JobContext())
    start = time.perf_counter()
    outcomes = Segment(folder, specs, None, 0, epochs).run(JobContext())
    assert all(outcome.status == "finished" for outcome in outcomes)
    return (time.perf_counter() - start) / trials


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda", help="cpu checks this script")
    parser.add_argument("--trials", type=int, default=256)
    parser.add_argument("--epochs", type=int, default=WORKLOAD.epochs)
    parser.add_argument("--rows", type=int, help="train on this many rows only")
    parser.add_argument("--processes", type=int, nargs="+", default=[4, 8, 16], help="that share the card")
    options = parser.parse_args()
    if options.device == "cuda" and not torch.cuda.is_available():
        sys.exit("PyTorch sees no CUDA device.")
    print(torch.cuda.get_device_name() if options.device == "cuda" else "CPU", "- seconds a trial:")

    def show(label, seconds):
        print(f"  {label:44} {seconds:8.4f}", flush=True)
        return seconds

    with tempfile.TemporaryDirectory() as scratch:
        folder, size = Path(scratch), (options.trials, options.epochs)
        write_data(folder, options)
        ours = show(f"aesweep, {options.trials} trials", cohort_seconds(folder, options, *size))
        show("aesweep, without graphs", cohort_seconds(folder, options, *size, cuda_graphs=False))
        show("aesweep, bf16", cohort_seconds(folder, options, *size, precision="bf16-mixed"))
        for members in (1, min(16, options.trials)):
            label = f"aesweep, convolutional, 1 epoch, cohort of {members}"
            show(label, cohort_seconds(folder, options, members, 1, CONVOLUTIONAL))
        times = [
            show(f"hand-tuned, {n} at once", peer_seconds(folder, options, n))
            for n in (1, *options.processes)
        ]
    ratios = {"alone": times[0] / ours, "sharing": min(times[1:]) / ours}
    for name, ratio in ratios.items():
        print(f"{ratio:.1f}x the hand-tuned loop {name} (target on an H100: {TARGETS[name]}x)")
    sys.exit(any(ratios[name] < target for name, target in TARGETS.items()))


if __name__ == "__main__":
    main()
