"""Setting up a worker's process for a job."""

import gc
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from aesweep.environment import quiet_loggers
from aesweep.jobs import JobContext
from aesweep.models.matmul import choose_library

_LIGHTNING = ("pytorch_lightning", "lightning_fabric")


def use_threads(count: int) -> None:
    if count != torch.get_num_threads():  # Setting it empties oneDNN's cache of kernels.
        torch.set_num_threads(count)


def gpu_memories(*_: object) -> list[int]:
    return [torch.cuda.get_device_properties(n).total_memory for n in range(torch.cuda.device_count())]


def set_up_worker(context: JobContext, accelerator: str = "auto") -> torch.device:
    """Apply the context's thread count, silence Lightning's notices, and choose the device."""
    use_threads(context.threads)
    # Adam's moments for an idle unit decay into denormal numbers, which are many times slower to multiply.
    torch.set_flush_denormal(True)
    for library in _LIGHTNING:
        logging.getLogger(library).setLevel(logging.ERROR)
        warnings.filterwarnings("ignore", module=library)
    if accelerator == "cpu" or (accelerator == "auto" and context.gpu is None):
        choose_library()
        return torch.device("cpu")
    if accelerator == "mps":
        return torch.device("mps")
    # Undoes `choose_library`, after which PyTorch refuses to tell Lightning the GPU's precision.
    torch.backends.mkldnn.matmul.fp32_precision = "none"  # type: ignore[attr-defined]
    # 32-true means float32 in every layer. Left to itself, cuDNN rounds convolutions to TF32.
    torch.backends.cudnn.conv.fp32_precision = torch.backends.cudnn.rnn.fp32_precision = "ieee"  # type: ignore[attr-defined]
    warnings.filterwarnings("ignore", "This instance was constructed with capturable")
    gc.collect()  # The last segment's cohort and graph hold their memory in reference cycles.
    return torch.device("cuda", context.gpu or 0)


@contextmanager
def as_a_guest() -> Iterator[None]:
    """Around a job in a user's own process, whose settings and random state are as before afterwards."""
    settings: Any = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    precision, deterministic = settings.fp32_precision, torch.are_deterministic_algorithms_enabled()
    with torch.random.fork_rng(devices=[]), warnings.catch_warnings(), quiet_loggers(*_LIGHTNING):
        try:
            yield
        finally:
            torch.set_flush_denormal(False)
            torch.use_deterministic_algorithms(deterministic)
            settings.fp32_precision = precision
            choose_library.cache_clear()
