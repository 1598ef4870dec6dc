"""Importing large libraries without the garbage collector's help."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def gc_frozen() -> Iterator[None]:
    """For aesweep's own processes: what exists after the block is never collected.

    PyTorch or MLflow makes a million objects and no garbage. Collecting meanwhile adds a fifth to the import,
    each later collection would walk them again, and forked workers would stop sharing their pages.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
