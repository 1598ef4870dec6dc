"""The hand-tuned peer: tensors in memory, fused Adam, one process a core, and no tracking.

python -m peers.hand_tuned WORKLOAD DATA TRIALS
"""

import json
import multiprocessing
import os
import sys
from itertools import islice

import torch
from peers.network import Autoencoder
from peers.workloads import BATCH, EVALUATION_NOISE, WORKLOADS


def epochs(workload, train, val, point, tutored=False):
    """Trains for as long as it is asked to, and gives the scores after each epoch."""
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    model = Autoencoder(train.shape[1], workload, *point, tutored)
    model.start_at(train[:2000].mean(0))
    optimizer = torch.optim.Adam(model.parameters(), 1e-3, fused=True)
    noisy = model.corrupt(val, EVALUATION_NOISE)
    while True:
        for rows in torch.randperm(len(train)).split(BATCH):
            model.loss(train[rows]).backward()
            optimizer.step()
            optimizer.zero_grad()
        yield model.scores(val, noisy)


def trial(point):
    return list(islice(epochs(workload, train, val, point), workload.epochs))[-1]


if __name__ == "__main__":
    workload = WORKLOADS[sys.argv[1]]
    train, val = map(torch.from_numpy, workload.load(sys.argv[2]))
    with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        print(json.dumps(pool.map(trial, workload.points(int(sys.argv[3])), chunksize=1)))
