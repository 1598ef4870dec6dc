"""How many workers one coordinator keeps busy.

    python benchmarks/workers.py [WORKERS ...]

The workers are simulated: each waits out its segment, then returns made-up scores with checkpoints and
pictures of the real size. All else is real: the sampler, pruning, the ledger, checkpoint files and MLflow.
"""

import argparse
import contextlib
import math
import random
import sys
import tempfile
import threading
import time
from concurrent.futures import Future
from dataclasses import dataclass, replace
from pathlib import Path

from peers.workloads import WORKLOADS

from aesweep import Workspace
from aesweep.config.request import Request
from aesweep.launchers.base import Launcher, LauncherSpec
from aesweep.launchers.process import Worker
from aesweep.store.folder import SweepFolder
from aesweep.trainables.jobs import Segment

TARGET_WORKERS, TARGET_BUSY = 128, 0.9
MODEL = ["data=digits", "model=sparse", "model.hidden=[512,128]"]
"""As many weights as the image workload's network, on data that needs no download."""


class Enough(Exception):
    """Ends the sweep with the share of time that the workers were busy."""


@dataclass(frozen=True, kw_only=True)
class Simulated(LauncherSpec):
    rounds: float = 3

    def start(self, folder, accelerator, devices=1):
        return Waiters(self)


class Waiters(Launcher):
    def __init__(self, spec):
        self.spec, self.workers, self.here = spec, spec.workers, Worker(spec.hang_timeout)
        self.spans, self.timers, self.random, self.real = [], [], random.Random(0), None

    def run_here(self, job):
        return self.here.check(job)

    def submit(self, job):
        future = Future()
        if not isinstance(job, Segment):
            future.set_result(self.run_here(job))
            return future
        if not self.real:
            spec = replace(job.specs[0], model=replace(job.specs[0].model, code_size=64))
            (self.real,) = self.run_here(replace(job, specs=[spec], stop=1))
        now, seconds = time.monotonic(), job.seconds * self.random.uniform(0.8, 1.2)
        # The first round is left out, since every worker is idle until the sampler has proposed its trials.
        if len(self.spans) >= self.workers:
            start = self.spans[self.workers - 1][0]
            if now > start + self.spec.rounds * job.seconds:
                busy = sum(max(0, min(end, now) - max(begin, start)) for begin, end in self.spans)
                raise Enough(busy / (self.workers * (now - start)), start - self.spans[0][0])
        self.spans.append((now, now + seconds))
        self.timers.append(threading.Timer(seconds, future.set_result, [self.outcomes(job)]))
        self.timers[-1].start()
        return future

    def outcomes(self, job):
        """A segment covers three epochs, or fewer before a rung."""
        stop, outcomes = min(job.stop, job.start + 3), []
        for spec in job.specs:
            level = 1 + abs(spec.model.noise_factor - 0.3) + 1 / spec.model.code_size
            units = spec.model.code_size * -math.log10(spec.model.l1_weight) / 6
            curve = [
                self.real.scores
                | {"epoch": n, "val/robust_mse": level * (1 + 1 / n), "val/active_units": units}
                for n in range(job.start + 1, stop + 1)
            ]
            done = stop == spec.trainer.max_epochs
            checkpoint = replace(self.real.checkpoint, optimizer={}) if done else self.real.checkpoint
            picture = self.real.picture if stop == job.stop else None
            status = "finished" if done else "paused"
            outcomes.append(type(self.real)(status, curve, curve[-1], checkpoint, picture))
        return outcomes

    def close(self):
        self.here.close()
        for timer in self.timers:
            timer.cancel()


def measure(workers, options):
    request = Request()
    request.add_overrides(
        [*MODEL, *WORKLOADS["image"].space(), "trainer.max_epochs=27", "sweep.n_trials=100000"]
    )
    request.add_overrides([f"name=w{workers}", f"launcher.workers={workers}", *options.set])
    request.add_overrides(
        [f"launcher.cohort_size={options.cohort}", f"launcher.segment_seconds={options.seconds}"]
    )
    request.add_overrides([f"launcher._target_={__name__}.Simulated", f"+launcher.rounds={options.rounds}"])
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(Path(scratch)):
        try:
            Workspace().run(request, quiet=True)
        except Enough as enough:
            return *enough.args, len(SweepFolder(f"w{workers}").ledger.trials())
    raise AssertionError("The sweep ended before the measurement did.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workers", type=int, nargs="*", default=[TARGET_WORKERS])
    parser.add_argument("--cohort", type=int, default=4, help="trials in a segment")
    parser.add_argument("--seconds", type=float, default=30, help="of a segment")
    parser.add_argument("--rounds", type=float, default=3, help="segments a worker to measure over")
    parser.add_argument("--set", nargs="*", default=[], metavar="KEY=VALUE", help="further overrides")
    options, missed = parser.parse_args(), False
    for workers in options.workers:
        busy, filling, trials = measure(workers, options)
        print(
            f"{workers} workers: {busy:.1%} busy; all had work after {filling:.1f} s; {trials} trials",
            flush=True,
        )
        missed |= workers <= TARGET_WORKERS and busy < TARGET_BUSY
    sys.exit(missed)


if __name__ == "__main__":
    main()
