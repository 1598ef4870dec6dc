"""One cohort on several devices of a machine, through Lightning's DDP.

The launcher starts the ranks. Each takes a share of every batch, so `data.batch_size` stays the whole batch
and the result is that of one device.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy
from torch import Tensor

from aesweep.errors import AesweepError
from aesweep.jobs import JobContext
from aesweep.models.batch import Batch
from aesweep.spec import TrainerSpec


class _Started(LightningEnvironment):
    """Tells Lightning that the ranks are running already, and which one this is."""

    def __init__(self, rank: int) -> None:
        super().__init__()
        self._rank = rank

    @property
    def creates_processes_externally(self) -> bool:
        return True

    def local_rank(self) -> int:
        return self._rank

    def node_rank(self) -> int:
        return 0


@contextmanager
def joined(context: JobContext, spec: TrainerSpec, device: torch.device) -> Iterator[DDPStrategy]:
    """Meet the other ranks, and part from them when the block ends."""
    if (rank := context.rank) is None:
        raise AesweepError(f"This launcher cannot start the processes of trainer.devices={spec.devices}.")
    if sys.platform == "linux":  # All ranks share a machine, so nothing need listen on its network.
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
        os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
    torch.distributed.init_process_group(
        "nccl" if device.type == "cuda" else "gloo",
        store=torch.distributed.FileStore(str(rank.rendezvous), spec.devices),  # type: ignore[attr-defined]
        rank=rank.number,
        world_size=spec.devices,
    )
    yield DDPStrategy(
        cluster_environment=_Started(rank.number),
        find_unused_parameters=spec.strategy == "ddp_find_unused_parameters_true",
    )
    # After an error the launcher ends every rank, and parting could wait for ever.
    torch.distributed.destroy_process_group()


def _values(batch: Batch) -> Tensor | int:
    return batch.targets.numel() if batch.observed is None else batch.observed.sum().clamp(min=1)


def share_of(batch: Batch, rank: int, ranks: int) -> tuple[Batch, Tensor | float]:
    """A rank's rows, and the weight of their loss in the whole batch's."""
    pieces = batch.split(-(-len(batch) // ranks))
    if rank >= len(pieces):  # An epoch's last batch may have too few rows, but every rank must take the step.
        return pieces[0], 0.0
    return pieces[rank], _values(pieces[rank]) / _values(batch)
