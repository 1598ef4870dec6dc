"""Timing a command as a whole process, in a new folder, with the peak memory of all its processes."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

FASHION_MNIST = "/usr/share/datasets/fashion-mnist"
AESWEEP = [sys.executable, "-m", "aesweep"]


@dataclass
class Measurement:
    seconds: float
    gigabytes: float
    """Proportional set size, which counts shared pages once."""
    output: str


def environment():
    """One in which `peers` can be imported."""
    path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(Path(__file__).parent)]))
    return os.environ | {"PYTHONPATH": path}


def measure(command, folder=None):
    """Runs in `folder`, or in a temporary one."""
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+") as log:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(
            list(map(str, command)),
            cwd=folder or scratch,
            stdout=log,
            stderr=log,
            env=environment(),
        )
        while True:
            with contextlib.suppress(psutil.TimeoutExpired):
                code = process.wait(5 if time.perf_counter() - start > 20 else 2)
                break
            with contextlib.suppress(psutil.NoSuchProcess):
                peak = max(
                    peak, sum(p.memory_full_info().pss for p in (process, *process.children(recursive=True)))
                )
        seconds = time.perf_counter() - start
        log.seek(0)
        output = log.read()
    if code:
        raise subprocess.SubprocessError(f"{command} exited with {code}:\n{output}")
    return Measurement(seconds, peak / 1e9, output)
