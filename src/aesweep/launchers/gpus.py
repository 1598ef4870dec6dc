"""Asking a worker which GPUs it has."""

from dataclasses import dataclass

from aesweep.jobs import Job


@dataclass(frozen=True)
class Gpus(Job[list[int]]):
    """The memory of each visible GPU, in bytes. It raises if CUDA cannot start."""

    runner = "aesweep.runtime.gpu_memories"
