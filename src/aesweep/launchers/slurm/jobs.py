"""One sweep's jobs in SLURM's queue, found by their name, so that no list of them can go stale."""

import getpass
import hashlib
import json
import os
import re
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from aesweep.errors import AesweepError

COMMAND_SECONDS = 60
_SITE_DEFAULTS = {"account", "partition", "qos", "reservation", "constraint", "wckey"}
_OF_OWN_JOB = re.compile(r"(SLURM|SLURMD|SRUN|SUBMITIT)_(?!CONF|CLUSTERS|JWT)")


class SlurmError(AesweepError):
    """One of SLURM's commands failed, perhaps only for now."""


@dataclass(frozen=True)
class Queued:
    state: str
    reason: str

    @property
    def holds_node(self) -> bool:
        return self.state in ("RUNNING", "SUSPENDED", "CONFIGURING", "SIGNALING")


def _call(name: str, command: list[str], environment: Mapping[str, str], text: str = "") -> str:
    try:
        done = subprocess.run(
            command,
            input=text,
            env=environment,
            capture_output=True,
            text=True,
            timeout=COMMAND_SECONDS,
            start_new_session=True,  # Ctrl-C must not cut off a submission, or the cancelling that follows.
        )
    except subprocess.TimeoutExpired:
        raise SlurmError(f"{name} gave no answer within {COMMAND_SECONDS} s.") from None
    if done.returncode:
        raise SlurmError(f"{name} failed: {done.stderr.strip()}")
    return done.stdout


class Jobs:
    def __init__(self, sweep: Path, role: Literal["worker", "coordinator"]) -> None:
        self.folder = sweep.absolute() / "slurm" / f"{role}s"
        place = hashlib.sha256(os.fsencode(sweep.resolve())).hexdigest()[:8]
        self.name = f"{re.sub(r'[^A-Za-z0-9_.-]', '_', sweep.name)}-{role}-{place}"
        self._own = [f"--user={getpass.getuser()}", f"--name={self.name}"]

    def log(self, job_id: str) -> Path:
        return self.folder / f"{job_id}_0_log.out"

    def submit(
        self,
        task: str,
        arguments: list[Any],
        count: int,
        options: dict[str, Any],
        environment: Mapping[str, str],
    ) -> list[str]:
        """Queue `count` jobs, as an array, that each call `task`. Return their ids.

        submitit hands sbatch its own process's environment, so it runs in a process that has `environment`.
        """
        if "SLURM_JOB_ID" in environment:  # The submitting job's size must not pass to the new ones.
            environment = {key: value for key, value in environment.items() if not _OF_OWN_JOB.match(key)}
        # sbatch lets its variables overrule a script. Only a site's defaults for what is not set may stay.
        stated = {name for name, value in (options | options["additional_parameters"]).items() if value}
        allowed = {f"SBATCH_{name.upper()}" for name in _SITE_DEFAULTS - stated}
        environment = {k: v for k, v in environment.items() if k in allowed or not k.startswith("SBATCH_")}
        order = [str(self.folder), task, arguments, count, options | {"job_name": self.name}]
        command = [sys.executable, "-P", "-m", "aesweep.launchers.slurm.submit"]
        return _call("Submitting to SLURM", command, environment, json.dumps(order)).split()

    def queued(self) -> dict[str, Queued]:
        """By id. submitit would ask sacct, which needs accounting and lags behind."""
        command = ["squeue", *self._own, "--all", "--array", "--noheader", "--format=%i|%T|%r"]
        rows = [line.split("|", 2) for line in _call("squeue", command, _unfiltered()).splitlines()]
        return {row[0]: Queued(*row[1:]) for row in rows if len(row) == 3}

    def cancel(self) -> None:
        _call("scancel", ["scancel", *self._own], _unfiltered())
        for spent in self.folder.glob("*.pkl"):  # How submitit told the jobs what to call.
            spent.unlink(missing_ok=True)


def _unfiltered() -> dict[str, str]:
    """Without the user's own defaults for squeue and scancel, which could hide jobs or ask questions."""
    return {key: value for key, value in os.environ.items() if not key.startswith(("SQUEUE_", "SCANCEL_"))}
