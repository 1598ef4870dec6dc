"""Setting up a worker's process for a job."""

import logging
import os
import warnings

import torch

from aesweep.training.jobs import Place


def settle(place: Place, accelerator: str = "auto") -> torch.device:
    """Apply the place's thread count, silence Lightning's notices, and choose the device."""
    torch.set_num_threads(place.threads)
    # Adam's moments for an idle unit decay into denormal numbers, which are many times slower to multiply.
    torch.set_flush_denormal(True)
    for library in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(library).setLevel(logging.ERROR)
        warnings.filterwarnings("ignore", module=library)
    # Lightning's switch for ignoring SLURM, under which it would resume from any stray hpc_ckpt file.
    os.environ["SLURM_JOB_NAME"] = "interactive"
    if accelerator in ("cpu", "mps"):
        return torch.device(accelerator)
    if accelerator == "auto" and place.gpu is None:
        return torch.device("cpu")
    return torch.device("cuda", place.gpu or 0)
