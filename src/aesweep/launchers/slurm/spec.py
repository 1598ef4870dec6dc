"""The typed form of the `launcher` keys for SLURM."""

import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, cast

from aesweep.errors import ConfigError, require
from aesweep.launchers.base import Launcher
from aesweep.launchers.remote import RemoteSpec

WARNING_SECONDS = 60
"""How long before its time limit SLURM tells a job to requeue itself. It may do so up to a minute early."""
WORKER_GB = 3
"""What PyTorch and CUDA's libraries take in a worker."""
_RESERVED = {"array", "job-name", "output", "error", "signal", "nodes", "ntasks", "ntasks-per-node", "wrap"}


@dataclass(frozen=True, kw_only=True)
class Slurm(RemoteSpec):
    partition: str | None = None
    account: str | None = None
    qos: str | None = None
    minutes: int = 60
    memory_gb: float | None = None
    gpus: int | None = None
    """For each worker. Unset, `trainer.devices` if `trainer.accelerator` asks for a GPU, or else none."""
    setup: tuple[str, ...] = ()
    """Shell lines that run before Python does, such as `module load cuda`."""
    sbatch: dict[str, str | int | bool] = field(default_factory=dict)
    """Further options of sbatch, by their long names."""
    idle_seconds: float = 60.0
    poll_seconds: float = 10.0
    coordinator_partition: str | None = None
    coordinator_minutes: int = 720
    coordinator_memory_gb: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("minutes", "coordinator_minutes", low=5)
        self._require("gpus", low=0)
        self._require("memory_gb", "coordinator_memory_gb", "idle_seconds", "poll_seconds", low=0, above=True)
        if self.segment_seconds > 30 * self.minutes:
            raise ValueError("segment_seconds must be at most half of launcher.minutes")
        for name in self.sbatch:
            if name.replace("_", "-") in _RESERVED or not re.fullmatch(r"[a-z][a-z_-]+", name):
                raise ValueError(f"sbatch cannot set '{name}'")
        texts = (self.partition, self.account, self.qos, self.coordinator_partition, *self.sbatch.values())
        if any("\n" in str(text) for text in texts):
            raise ValueError("sbatch, partition, account and qos take one line each")

    def require_tools(self, folder: Path) -> None:
        require("submitit", "launcher=slurm", "aesweep[slurm]")
        if missing := [tool for tool in ("sbatch", "srun", "squeue", "scancel") if not shutil.which(tool)]:
            raise ConfigError(f"launcher=slurm needs {missing[0]}. Run this on the cluster's login node.")
        if re.search(r"[%\\'\n]", str(folder)):
            raise ConfigError(f"SLURM cannot write logs under {folder}, whose path has %, \\ or a quote.")

    def start(self, folder: Path, accelerator: str, devices: int = 1) -> Launcher:
        self.require_tools(folder)
        kind = resolve_name("aesweep.launchers.slurm.launcher.SlurmLauncher")
        return cast(Launcher, kind(self, folder, accelerator, devices))

    def worker_memory_gb(self, gpus: int) -> float | None:
        """A cohort that fills a GPU takes nearly half as much on the host, for its checkpoints."""
        return self.memory_gb or (gpus * (WORKER_GB + self.gpu_memory_gb / 2) if gpus else None)

    def worker_options(self, gpus: int, devices: int) -> dict[str, Any]:
        """Parameters for submitit's executor."""
        own = {k.replace("_", "-"): v for k, v in self.sbatch.items() if v is not False}
        stated = any(name.startswith("mem") for name in own)
        return self._options(
            self.partition, self.minutes, None if stated else self.worker_memory_gb(gpus)
        ) | {
            "cpus_per_task": self.cpus * devices,
            "gres": f"gpu:{gpus}" if gpus else None,
            # From SLURM 22.05 on, srun does not take this from its job.
            "srun_args": [f"--cpus-per-task={self.cpus * devices}"],
            "additional_parameters": own if "no-requeue" in own else {"requeue": True} | own,
        }

    def coordinator_options(self) -> dict[str, Any]:
        partition = self.coordinator_partition or self.partition
        return self._options(partition, self.coordinator_minutes, self.coordinator_memory_gb)

    def _options(self, partition: str | None, minutes: int, memory_gb: float | None) -> dict[str, Any]:
        return {
            "partition": partition,
            "account": self.account,
            "qos": self.qos,
            "time": minutes,
            "mem": memory_gb and f"{round(memory_gb * 1024)}M",
            "setup": list(self.setup),
            "signal_delay_s": WARNING_SECONDS,
            "stderr_to_stdout": True,
            "wckey": None,
            "additional_parameters": {"requeue": True},  # A site's JobRequeue=0 would make it the exception.
        }
