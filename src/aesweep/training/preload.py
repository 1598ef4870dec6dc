"""Importing this loads all that a job needs, so that a fork server does it once for every worker."""

from aesweep.imports import lasting

with lasting():
    import torch._dynamo  # noqa: F401  Optimisers import it at their first step.

    from aesweep.training import baselines, check, segment  # noqa: F401
