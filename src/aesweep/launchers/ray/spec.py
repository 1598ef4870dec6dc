"""The typed form of the `launcher` keys for Ray."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import cast

from aesweep.environment import default_variables
from aesweep.errors import require
from aesweep.launchers.base import Launcher
from aesweep.launchers.remote import RemoteSpec


@dataclass(frozen=True, kw_only=True)
class Ray(RemoteSpec):
    address: str = "auto"
    """HOST:PORT of the head node; `auto` is RAY_ADDRESS, or else the cluster that this machine is part of."""
    gpus: float | None = None
    """For each worker, whole or a fraction of one. Unset, `trainer.devices` if the cluster has any."""
    resources: dict[str, float] = field(default_factory=dict)
    """Ray's custom resources that each worker needs."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("gpus", low=0)
        if self.gpus and self.gpus > 1 and self.gpus % 1:
            raise ValueError(f"gpus above 1 must be a whole number, not {self.gpus}")
        if any(amount <= 0 for amount in self.resources.values()):
            raise ValueError("resources must each be above 0")

    def start(self, folder: Path, accelerator: str, devices: int = 1) -> Launcher:
        require("ray", "launcher=ray", "aesweep[ray]")
        address = os.environ.get("RAY_ADDRESS") or "auto" if self.address == "auto" else self.address
        variables = {"RAY_USAGE_STATS_ENABLED": "0"}  # Ray reads these when it is imported.
        if address.startswith(("auto", "localhost:", "127.", "[::1]:")):
            # Otherwise Ray swaps a loopback address for the one from which it can reach a public DNS server.
            variables["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        with default_variables(variables):
            kind = resolve_name("aesweep.launchers.ray.launcher.RayLauncher")
            return cast(Launcher, kind(self, address, folder.parents[1], accelerator, devices))
