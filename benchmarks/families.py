"""One Fashion-MNIST epoch of a single run of each family, beside the same network in a plain loop.

Both run warm and on all cores, each in a process of its own. aesweep's epoch is a whole segment in a worker:
it also builds the Trainer, draws the trial's picture and returns the checkpoint. Pretraining is left out.
"""

import argparse
import multiprocessing
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import cache
from pathlib import Path

import joblib
from measure import FASHION_MNIST
from peers.families import FAMILIES, epoch
from peers.workloads import WORKLOADS

from aesweep.config.autoencoder import AutoencoderPlan
from aesweep.config.request import Request
from aesweep.data.source import prepare
from aesweep.launchers import process
from aesweep.tasks.registry import metrics_with
from aesweep.trainables.jobs import Segment


@cache
def tensors(data):
    import torch

    torch.set_flush_denormal(True)
    return [torch.from_numpy(rows) for rows in WORKLOADS["image"].load(data)]


def plain(family, data, rows=None):
    model = FAMILIES[family]()
    epoch(model, *(split[:rows] for split in tensors(data)))
    return sum(parameter.numel() for parameter in model.parameters())


def timed(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def compare(family, data, repeats, worker, peer, folder):
    request = Request()
    request.add_overrides(
        [f"model={family}", "data=fashion_mnist", f"data.root={data}", "data.batch_size=64"]
    )
    request.add_overrides(["trainer.max_epochs=1", "model.pretraining=null"])
    plan = AutoencoderPlan(
        request, metrics_with, defaults=1
    )  # Adam, ReLU and one noise level, as the peers have.
    dataset, spec = prepare(plan.source, folder), plan.sample_specs[0]

    def ours(spec):
        return worker.run(Segment(dataset.folder, [spec], None, 0, 1), None, joblib.cpu_count)[0]

    weights = ours(replace(spec, trainer=replace(spec.trainer, steps_per_epoch=10))).checkpoint.weights
    size = sum(array.size for name, array in weights.items() if not name.endswith("centre"))
    if size != peer.submit(plain, family, data, 640).result():
        raise SystemExit(f"The peer's {family} network is not the preset's.")
    calls = (lambda: ours(spec), lambda: peer.submit(plain, family, data).result())
    pairs = [[timed(call) for call in calls] for _ in range(repeats)]
    seconds, peer_seconds = map(statistics.median, zip(*pairs, strict=True))
    print(f"{family}: {seconds:.2f} s, plain {peer_seconds:.2f} s: {peer_seconds / seconds:.2f}x", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=list(FAMILIES))
    parser.add_argument("--data", default=FASHION_MNIST)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    process.warm_up()
    with (
        closing(process.Worker(600)) as worker,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as peer,
        tempfile.TemporaryDirectory() as folder,
    ):
        for family in arguments.families:
            compare(family, arguments.data, arguments.repeats, worker, peer, Path(folder))


if __name__ == "__main__":
    main()
