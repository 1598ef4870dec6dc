"""Importing this loads all that a job needs, so that a fork server does it once for every worker."""

from aesweep.imports import gc_frozen

with gc_frozen():
    import torch._dynamo  # noqa: F401  Optimisers import it at their first step.

    import aesweep.evaluation.baselines
    import aesweep.trainables.cohort.trainable  # noqa: F401
