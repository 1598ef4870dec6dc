"""What a worker's SLURM job runs."""

import contextlib
import os
import signal
import sys
import time
from pathlib import Path

from aesweep.errors import AesweepError
from aesweep.launchers import process
from aesweep.launchers.base import JobFailed, WorkerLost
from aesweep.launchers.group import WorkerGroup
from aesweep.launchers.slurm.mailbox import Mailbox

QUICKEST_POLL, SLOWEST_POLL = 0.05, 1.0
INTERRUPTED = "interrupted"
"""The reply for a job that its worker had to give up."""


def _job_id() -> str:
    if array := os.environ.get("SLURM_ARRAY_JOB_ID"):
        return f"{array}_{os.environ['SLURM_ARRAY_TASK_ID']}"
    return os.environ["SLURM_JOB_ID"]


def serve(root: str, folder: str, gpus: int, threads: int, hang_timeout: float, idle_seconds: float) -> None:
    """Run jobs until none has come for `idle_seconds`, so that no worker long outlives its coordinator."""
    # submitit ignores SIGTERM, and SLURM would hold the node until its patience ran out.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    sys.path.append(root)  # For the user's own modules.
    mailbox, name = Mailbox(Path(folder)), _job_id()
    process.warm_up()
    with contextlib.closing(WorkerGroup(hang_timeout, sees_gpus=bool(gpus))) as group:
        found = group.gpus()  # No job is claimed until PyTorch has loaded.
        if len(found) < gpus:
            sys.exit(f"This job was given {gpus} GPUs, and PyTorch sees {len(found)}.")
        with contextlib.suppress(FileNotFoundError):  # The coordinator has finished, and removed the mailbox.
            mailbox.greet(name)
            for key, worker in mailbox.claims():
                if worker == name:  # Claimed before this job was requeued.
                    mailbox.reply(key, name, INTERRUPTED)
            while claimed := _await_job(mailbox, name, idle_seconds):
                _run(mailbox, claimed, name, group, 0 if gpus else None, threads)


def _await_job(mailbox: Mailbox, name: str, seconds: float) -> str | None:
    since = time.monotonic()
    while not (key := mailbox.claim(name)) and (idle := time.monotonic() - since) < seconds:
        time.sleep(min(SLOWEST_POLL, QUICKEST_POLL + idle / 4))
    return key


def _run(mailbox: Mailbox, key: str, name: str, group: WorkerGroup, gpu: int | None, threads: int) -> None:
    reply: object = INTERRUPTED
    try:
        job = mailbox.job(key, name)
        print(f"Running {type(job).__name__} {key}.", flush=True)
        reply = group.run(job, gpu, lambda: threads), None
    except (JobFailed, WorkerLost, AesweepError) as error:
        print(error, flush=True)
        if isinstance(error, WorkerLost):
            time.sleep(1)  # If SLURM ended that process, the same signal is on its way to this one.
        reply = None, error
    finally:
        mailbox.reply(key, name, reply)
