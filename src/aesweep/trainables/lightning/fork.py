"""Running a segment in a forked process, whose crash, hang or exit harms nothing else."""

import contextlib
import faulthandler
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path

import psutil

from aesweep.jobs import JobContext, Killed
from aesweep.metrics import Scores
from aesweep.runtime import use_threads
from aesweep.trainables.base import Outcome

type Send = Callable[[Outcome | Scores | bool], None]
"""Takes the segment's outcome, an epoch's scores, or as a sign of life whether batches are being run."""

LOG, STACK = "output.log", ".stack"
POLL_SECONDS, EXIT_SECONDS = 1.0, 10.0
BUSY_PATIENCE = 12
"""Outside Lightning's loops, a process that computes has this many times the usual time to show progress."""


def in_fork(
    segment: Callable[[Send], None], files: Path, context: JobContext, hang_timeout: float
) -> Outcome:
    """What the segment prints goes to a log in `files`."""
    files.mkdir(parents=True, exist_ok=True)
    forking = multiprocessing.get_context("fork")
    line, far_end = forking.Pipe(duplex=False)
    child = forking.Process(target=_child, args=(segment, far_end, files, context))
    with far_end, warnings.catch_warnings(action="ignore"):  # The one other thread only waits.
        child.start()
    assert child.pid
    curve: list[Scores] = []
    try:
        try:
            outcome = _follow(line, psutil.Process(child.pid), curve, context, hang_timeout)
            child.join(EXIT_SECONDS)
        except TimeoutError:
            os.kill(child.pid, signal.SIGUSR1)
            time.sleep(0.2)
            cause = (
                f"The trial made no progress for {hang_timeout:g} s (launcher.hang_timeout), and was ended."
            )
            outcome = Outcome("diverged", cause=f"{(files / STACK).read_text()}{cause}")
        except EOFError, psutil.NoSuchProcess:
            child.join(EXIT_SECONDS)
            outcome = Outcome("diverged", cause=f"{(files / STACK).read_text()}{_death(child.exitcode)}")
    finally:
        with contextlib.suppress(ProcessLookupError):  # With any data loaders' workers.
            os.killpg(child.pid, signal.SIGKILL)
        child.kill()
        child.join()
        line.close()
        (files / STACK).unlink(missing_ok=True)
    outcome.curve = list({scores["epoch"]: scores for scores in (*curve, *outcome.curve)}.values())
    outcome.cause = outcome.cause and f"Its output is in {files / LOG}.\n{outcome.cause}"
    return outcome


def _follow(
    line: Connection, child: psutil.Process, curve: list[Scores], context: JobContext, hang_timeout: float
) -> Outcome:
    heard = computed = time.monotonic()
    in_a_loop, processor = False, 0.0
    while True:
        context.heartbeat()
        if line.poll(min(POLL_SECONDS, hang_timeout / 4)):
            if isinstance(message := line.recv(), Outcome):
                return message
            heard = computed = time.monotonic()
            if isinstance(message, bool):
                in_a_loop = message
            else:
                curve.append(message)
            continue
        if child.status() == psutil.STATUS_ZOMBIE:  # Its own children may hold the line open.
            raise EOFError
        if not in_a_loop and (used := _processor_seconds(child)) > processor + 0.02:
            computed, processor = time.monotonic(), used
        if time.monotonic() > min(computed + hang_timeout, heard + BUSY_PATIENCE * hang_timeout):
            raise TimeoutError


def _processor_seconds(child: psutil.Process) -> float:
    total = 0.0
    for process in (child, *child.children(recursive=True)):
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def _death(code: int | None) -> str:
    if code is None or code >= 0:
        return f"The trial's process exited with code {code}."
    if code in (-signal.SIGKILL, -signal.SIGTERM):
        raise Killed(
            f"The trial was killed by {signal.Signals(-code).name} (by a user, or for lack of memory)."
        )
    return f"The trial's process crashed with {signal.Signals(-code).name}."


def _child(segment: Callable[[Send], None], line: Connection, files: Path, context: JobContext) -> None:
    os.setpgid(0, 0)
    threading.Thread(target=_end_with_worker, daemon=True).start()
    with contextlib.suppress(OSError):  # Out of memory, Linux then ends a trial before any other process.
        Path("/proc/self/oom_score_adj").write_text("1000")
    log = os.open(files / LOG, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
    for number in (1, 2):
        os.dup2(log, number)
    stack = os.open(files / STACK, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
    faulthandler.enable(stack, all_threads=False, c_stack=False)
    faulthandler.register(signal.SIGUSR1, stack, all_threads=False)
    multiprocessing.set_start_method(None, force=True)  # As in a new process.
    os.environ["SLURM_JOB_NAME"] = "interactive"  # Or Lightning would take the job's tasks for its ranks.
    if context.gpu is not None:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        os.environ["CUDA_VISIBLE_DEVICES"] = visible.split(",")[context.gpu] if visible else str(context.gpu)
    use_threads(context.threads)

    def send(message: Outcome | Scores | bool) -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        line.send(message)

    segment(send)


def _end_with_worker() -> None:
    worker = multiprocessing.parent_process()
    assert worker is not None
    worker.join()
    os.killpg(0, signal.SIGKILL)
