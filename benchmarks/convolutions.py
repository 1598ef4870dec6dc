"""A convolutional sweep of 16 noise factors, beside the same network in a plain loop on each core."""

import argparse
import multiprocessing
import os
import sys

import numpy as np
from measure import AESWEEP, FASHION_MNIST, measure
from peers.workloads import EQUAL_WORK, WORKLOADS

FACTORS = np.linspace(0.05, 0.5, 16).round(2).tolist()


def trial(factor):
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    return epoch(Convolutional(noise=factor), train, val)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default=FASHION_MNIST, type=os.path.abspath)
    parser.add_argument("--peer", action="store_true", help="run the loop alone")
    arguments = parser.parse_args()
    if arguments.peer:
        import torch
        from peers.families import Convolutional, epoch

        train, val = map(torch.from_numpy, WORKLOADS["image"].load(arguments.data))
        with multiprocessing.get_context("fork").Pool(os.process_cpu_count()) as pool:
            pool.map(trial, FACTORS, chunksize=1)
    else:
        settings = ["model=convolutional", "data=fashion_mnist", f"data.root={arguments.data}", *EQUAL_WORK]
        search = [f"model.noise_factor={','.join(map(str, FACTORS))}", "trainer.max_epochs=1"]
        ours = measure([*AESWEEP, "train", "-m", *settings, *search, "sweep.confirm_seeds=0"]).seconds
        theirs = measure([sys.executable, __file__, "--peer", "--data", arguments.data]).seconds
        print(f"aesweep {ours:.0f} s, plain {theirs:.0f} s: {theirs / ours:.2f}x (target: 1.5x)")
