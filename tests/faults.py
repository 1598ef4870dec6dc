"""A penalty of zero that breaks its worker on request. Its modes are numbers, so they share a cohort."""

import os
import signal
import time

import torch

from aesweep.models.penalties import Penalty

RAISE, KILL, HANG, NAN, INFINITY, MEMORY = range(-1, -7, -1)


class Fault(Penalty):
    def __init__(self, mode):
        super().__init__()
        self.mode = mode.flatten()

    def forward(self, trace):
        if RAISE in self.mode:
            raise ZeroDivisionError("this trial is unlucky")
        if MEMORY in self.mode:
            torch.empty(2**60, dtype=torch.uint8)
        if KILL in self.mode:
            os.kill(os.getpid(), signal.SIGKILL)
        if HANG in self.mode:
            time.sleep(1000)
        poison = torch.where(self.mode == NAN, trace.code.sum((1, 2)), 0) * torch.where(
            self.mode == NAN, torch.nan, 0
        )
        return poison + torch.where(self.mode == INFINITY, torch.inf, 0)
