"""Replaying a training step as a CUDA graph: one launch from Python in place of a hundred."""

import logging
import warnings
from collections.abc import Callable
from functools import cache
from typing import Protocol

import torch
from torch import Tensor, nn

from aesweep.models.batch import Batch

Work = Callable[[], None]
REHEARSALS = 3
"""Plain steps before recording, in which the optimiser and the GPU's libraries allocate their state."""


class Recorder(Protocol):
    def rehearse(self, work: Work) -> None:
        """Run `work` as it will be recorded."""

    def record(self, work: Work) -> Work:
        """Without running `work`, return what repeats it on the same tensors."""


class CudaRecorder:
    def __init__(self, device: torch.device) -> None:
        self.device, self.stream = device, _side_stream(device)
        self.waits = False

    def rehearse(self, work: Work) -> None:
        main, mode = torch.cuda.current_stream(self.device), torch.cuda.get_sync_debug_mode()
        self.stream.wait_stream(main)
        with torch.cuda.stream(self.stream), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                work()
            finally:
                torch.cuda.set_sync_debug_mode(mode)
        main.wait_stream(self.stream)
        self.waits = any("called a synchronizing" in str(each.message) for each in caught)

    def record(self, work: Work) -> Work:
        if self.waits:  # Known beforehand, because a capture that is broken off may leave CUDA unusable.
            raise RuntimeError("the step waits for a value from the GPU")
        graph = torch.cuda.CUDAGraph()
        # The outer block restores the current stream even if ending the capture raises.
        with torch.cuda.stream(self.stream), torch.cuda.graph(graph, stream=self.stream):
            work()
        return graph.replay


@cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """One for all segments, since the allocator and cuBLAS keep memory for each stream."""
    return torch.cuda.Stream(device)


@cache
def _notice(reason: str) -> None:
    logging.getLogger("aesweep").warning(f"Training with plain steps: no CUDA graph was recorded ({reason}).")


def has_only_known_parts(model: nn.Module) -> bool:
    """A graph repeats kernels, not Python, so it would freeze a counter or a branch in a user's module."""
    return all(type(part).__module__.startswith(("aesweep.", "torch.")) for part in model.modules())


class ReplayedStep:
    """Stands in for `step`, with the same results. Batches of another size than `rows` take plain steps."""

    def __init__(
        self, step: Callable[[Batch, float | Tensor], None], model: nn.Module, rows: int, recorder: Recorder
    ) -> None:
        self.step, self.model, self.rows = step, model, rows
        self.recorder: Recorder | None = recorder
        self.replay: Work | None = None
        self.rehearsed = 0
        self.share = next(model.parameters()).new_zeros(())
        self.batch: Batch | None = None

    def __call__(self, batch: Batch, share: float) -> None:
        if self.recorder is None or len(batch) != self.rows:
            self.step(batch, share)
            return
        self._load(batch, share)
        if self.replay:
            self.replay()
        elif self.rehearsed < REHEARSALS:
            self.recorder.rehearse(self._work)
            self.rehearsed += 1
        else:
            self._record(self.recorder)
            (self.replay or self._work)()

    def _load(self, batch: Batch, share: float) -> None:
        """A graph reads its inputs from fixed addresses."""
        if self.batch is None:
            self.batch = Batch(*(each if each is None else each.clone() for each in batch.tensors()))  # type: ignore[arg-type]
        for fixed, new in zip(self.batch.tensors(), batch.tensors(), strict=True):
            if fixed is not None and new is not None:
                fixed.copy_(new)
        self.share.fill_(share)

    def _work(self) -> None:
        assert self.batch is not None
        self.step(self.batch, self.share)

    def _record(self, recorder: Recorder) -> None:
        try:
            self.replay = recorder.record(self._work)
        except RuntimeError as error:
            self.recorder = None
            self.model.zero_grad()  # Gradients from a capture were never computed.
            _notice(str(error).strip().partition("\n")[0])
