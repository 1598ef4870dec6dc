"""How much memory this machine lets a sweep use."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import psutil

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
COORDINATOR_BYTES, WORKER_BYTES = 1 << 30, 1 << 29
"""What the coordinator and the shared libraries take, and each worker beside its cohort."""


def memory_limit() -> int:
    """The machine's bytes, or fewer inside a container or a cluster's job."""
    return min(psutil.virtual_memory().total, *_cgroup_limits(), 1 << 62)


def process_limit() -> int:
    """The bytes that `ulimit` leaves to one process."""
    names = [getattr(psutil, name) for name in ("RLIMIT_AS", "RLIMIT_DATA") if hasattr(psutil, name)]
    return min((soft for name in names if (soft := psutil.Process().rlimit(name)[0]) >= 0), default=1 << 62)


def _cgroup_limits() -> Iterator[int]:
    """A group is bound by those above it too. Version 1 keeps memory in a tree of its own."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controller, name = line.split(":", 2)
        if file := {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller):
            group = Path(name.lstrip("/"))
            for folder in (group, *group.parents):
                with contextlib.suppress(OSError, ValueError):  # Not mounted here, or "max".
                    yield int((CGROUPS / controller / folder / file).read_text())
