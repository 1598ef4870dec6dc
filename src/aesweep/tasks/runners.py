"""What `jobs.py` names."""

from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from aesweep.data.dataset import Array, Dataset
from aesweep.evaluation.inspection import FEATURE_ROWS, STEPS, pictures
from aesweep.jobs import JobContext
from aesweep.runtime import set_up_worker
from aesweep.spec import TrialSpec
from aesweep.store.bundle import Bundle
from aesweep.tasks.choice import function_named, task_named
from aesweep.tasks.codes.sampling import sample_rows
from aesweep.tasks.jobs import FitExtras, Generate
from aesweep.tasks.trained import Trained
from aesweep.trainables.jobs import Segment


def _refit(job: FitExtras, context: JobContext) -> None:
    bundle, cohorts = job.bundle, defaultdict[str, dict[int, TrialSpec]](dict)
    for member, spec in enumerate(job.refitted):
        cohorts[spec.cohort_key()][member] = spec
    with TemporaryDirectory() as scratch:
        folder = job.data.copy(Path(scratch, "data"))
        function_named(str(task_named(bundle.card.task, bundle.code).refit), bundle.code)(bundle, folder)
        for cohort in cohorts.values():
            specs = list(cohort.values())
            outcomes = Segment(folder, specs, None, 0, specs[0].trainer.max_epochs).run(context)
            for member, outcome in zip(cohort, outcomes, strict=True):
                if outcome.checkpoint:  # One that diverges keeps the sweep's weights.
                    bundle.add(f"member{member}", outcome.checkpoint.weights)


def fit_extras(job: FitExtras, context: JobContext) -> Bundle:
    if job.refitted:
        _refit(job, context)
    if job.in_worker:
        set_up_worker(context, "cpu")
    trained, dataset = Trained(job.bundle), Dataset(job.data, job.bundle.specs[0].window)
    for name in trained.task.carries:
        job.bundle.add(name, trained.fit(name, dataset, context.heartbeat))
    return job.bundle


def generate(job: Generate, context: JobContext) -> Array:
    rows = np.concatenate(list(sample_rows(Trained(job.bundle), FEATURE_ROWS * STEPS, seed=0, mixture=True)))
    return pictures(torch.tensor(rows).unflatten(0, (-1, STEPS)), job.bundle.domain)
