"""What runs on the cluster's nodes. The launcher makes actors of these classes."""

import socket
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray

from aesweep.errors import AesweepError
from aesweep.jobs import Job
from aesweep.launchers import process
from aesweep.launchers.base import JobFailed, WorkerLost
from aesweep.launchers.group import WorkerGroup


class Worker:
    """Jobs run in child processes, as on one machine, so a crash or a hang leaves the actor in place."""

    def __init__(self, gpus: float, threads: int, hang_timeout: float) -> None:
        self._gpus, self._threads, self._group = (
            gpus,
            threads,
            WorkerGroup(hang_timeout, sees_gpus=bool(gpus)),
        )
        process.warm_up()

    def locate(self) -> tuple[str, str]:
        """The node's id, and this worker in words."""
        context = ray.get_runtime_context()
        logs = f"/tmp/ray/session_latest/logs/worker-{context.get_worker_id()}-*"
        return context.get_node_id(), f"On Ray node {socket.gethostname()}, whose log is by default {logs}:"

    def prepare(self, code: str) -> None:
        """Load PyTorch in a process that can import the user's modules from the folder `code`."""
        sys.path.append(code)
        if len(found := self._group.gpus()) < self._gpus:
            raise AesweepError(f"Ray gave this worker {self._gpus:g} GPUs, and PyTorch sees {len(found)}.")

    def run(self, job: Job[Any], data: str) -> tuple[Any, Exception | None]:
        try:
            return self._group.run(
                replace(job, data=Path(data)), 0 if self._gpus else None, lambda: self._threads
            ), None
        except (JobFailed, WorkerLost, AesweepError) as error:
            print(error, file=sys.stderr)
            return None, error


class NodeCache:
    """A node's copy of the data and of the user's modules, for as long as the sweep runs."""

    def __init__(self) -> None:
        self._folder = tempfile.mkdtemp(prefix="aesweep-")
        # Ray ends an actor and its children without warning, so a grandchild waits to remove the copy.
        janitor = 'exec 3<&0; (read line <&3; rm -rf -- "$0") &'
        self._janitor = subprocess.Popen(
            ["sh", "-c", janitor, self._folder], stdin=subprocess.PIPE, start_new_session=True
        )

    def folder(self) -> str:
        return self._folder

    def has(self, path: str) -> bool:
        return Path(path).exists()

    def append(self, name: str, piece: bytes) -> None:
        path = Path(self._folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(piece)
