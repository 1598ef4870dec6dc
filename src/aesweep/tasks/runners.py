"""What `jobs.py` names."""

import numpy as np
import torch

from aesweep.data.dataset import Array, Dataset
from aesweep.evaluation.inspection import FEATURE_ROWS, STEPS, pictures
from aesweep.jobs import JobContext
from aesweep.runtime import set_up_worker
from aesweep.store.bundle import Bundle
from aesweep.tasks.codes.sampling import sample_rows
from aesweep.tasks.jobs import FitExtras, Generate
from aesweep.tasks.trained import Trained


def fit_extras(job: FitExtras, context: JobContext) -> Bundle:
    if job.in_worker:
        set_up_worker(context, "cpu")
    trained, dataset = Trained(job.bundle), Dataset(job.data)
    for name in trained.task.carries:
        job.bundle.add(name, trained.fit(name, dataset, context.heartbeat))
    return job.bundle


def generate(job: Generate, context: JobContext) -> Array:
    rows = np.concatenate(list(sample_rows(Trained(job.bundle), FEATURE_ROWS * STEPS, seed=0, mixture=True)))
    return pictures(torch.tensor(rows).unflatten(0, (-1, STEPS)), job.bundle.domain)
