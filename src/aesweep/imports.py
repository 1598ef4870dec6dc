"""Importing: a package's own folders, and large libraries without the garbage collector's help."""

import gc
import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType


def subpackages(package: str) -> list[ModuleType]:
    found = pkgutil.iter_modules(import_module(package).__path__, f"{package}.")
    return [import_module(each.name) for each in found if each.ispkg]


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
