"""The hand-tuned peer: tensors in memory, fused Adam, one process a core, and no tracking.

python -m peers.hand_tuned WORKLOAD DATA TRIALS
"""

import json
import multiprocessing
import os
import sys

import torch
from peers.network import Autoencoder
from peers.workloads import BATCH, EVALUATION_NOISE, WORKLOADS

workload = WORKLOADS[sys.argv[1]]
torch.set_num_threads(1)
torch.set_flush_denormal(True)
train, val = map(torch.from_numpy, workload.load(sys.argv[2]))


def trial(point):
    torch.manual_seed(0)
    model = Autoencoder(train.shape[1], workload, *point)
    optimizer = torch.optim.Adam(model.parameters(), 1e-3, fused=True)
    noisy = model.corrupt(val, EVALUATION_NOISE)
    for _ in range(workload.epochs):
        for rows in torch.randperm(len(train)).split(BATCH):
            model.loss(train[rows]).backward()
            optimizer.step()
            optimizer.zero_grad()
        scores = model.scores(val, noisy)
    return scores


if __name__ == "__main__":
    with multiprocessing.get_context("fork").Pool(len(os.sched_getaffinity(0))) as pool:
        print(json.dumps(pool.map(trial, workload.points(int(sys.argv[3])), chunksize=1)))
