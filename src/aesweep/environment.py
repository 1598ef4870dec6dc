"""Changing the process's settings for a library that reads them from nowhere else, and changing them back."""

import logging
import os
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

_LOCK, _OVERRIDING, _USERS = threading.Lock(), threading.RLock(), Counter[str]()


@contextmanager
def default_variables(variables: Mapping[str, str]) -> Iterator[None]:
    """Those that the user has not set hold until the last thread that wants them leaves its block."""
    with _LOCK:
        ours = [name for name in variables if _USERS[name] or name not in os.environ]
        os.environ.update({name: variables[name] for name in ours})
        _USERS.update(ours)
    try:
        yield
    finally:
        with _LOCK:
            _USERS.subtract(ours)
            for name in ours:
                if not _USERS[name]:
                    os.environ.pop(name, None)


@contextmanager
def overridden_variable(name: str, value: str) -> Iterator[None]:
    """Whatever the user has set. One thread at a time may be inside such a block."""
    with _OVERRIDING:
        before, os.environ[name] = os.environ.get(name), value
        try:
            yield
        finally:
            if before is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = before


@contextmanager
def quiet_loggers(*names: str) -> Iterator[None]:
    levels = {name: logging.getLogger(name).level for name in names}
    for name in names:
        logging.getLogger(name).setLevel(logging.ERROR)
    try:
        yield
    finally:
        for name, level in levels.items():
            logging.getLogger(name).setLevel(level)
