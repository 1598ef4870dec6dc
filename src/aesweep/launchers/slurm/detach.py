"""Running the coordinator itself as a SLURM job, so that the user can log out."""

import json
import os
import runpy
import sys
from collections.abc import Sequence
from pathlib import Path

from aesweep.launchers.slurm.jobs import Jobs
from aesweep.launchers.slurm.spec import Slurm

ARGUMENTS = "AESWEEP_ARGUMENTS"
"""The command may hold a database's password, so it travels in the environment and not in the job's files."""


def detach(spec: Slurm, folder: Path, arguments: Sequence[str]) -> str:
    """Submit `aesweep ARGUMENTS` unless it is in the queue already, and return what to tell the user."""
    jobs = Jobs(folder, "coordinator")
    if queued := [job for job, each in jobs.queued().items() if each.state != "COMPLETING"]:
        job, news = queued[0], f"{folder.name} already has a coordinator, so nothing was submitted"
    else:
        environment = os.environ | {ARGUMENTS: json.dumps(arguments)}
        (job,) = jobs.submit(f"{__name__}:coordinate", [], 1, spec.coordinator_options(), environment)
        news = f"Submitted the coordinator of {folder.name}"
    return f"{news}: SLURM job {job}.\nIts log: {jobs.log(job)}\nTo stop it and its workers: scancel {job}"


def coordinate() -> None:
    """At the time limit submitit requeues this job, and the same command resumes the sweep."""
    sys.argv[1:] = json.loads(os.environ[ARGUMENTS])
    runpy.run_module("aesweep", run_name="__main__")
    sys.exit()  # Leaves before submitit stores a result that nobody would read.
