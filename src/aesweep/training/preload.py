"""Importing this loads all that a job needs, so that a fork server does it once for every worker."""

import gc

gc.disable()  # The imports make a million objects and no garbage; collecting meanwhile adds a fifth.
import torch._dynamo  # noqa: E402, F401  Optimisers import it at their first step.

from aesweep.training import baselines, check, segment  # noqa: E402, F401

gc.freeze()  # Collections no longer touch these objects, so forked workers go on sharing their pages.
gc.enable()
