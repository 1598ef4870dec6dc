"""Errors whose message is all that a user needs: the command line prints them without a traceback."""

import importlib.util
import sys
from collections.abc import Iterable
from difflib import get_close_matches

_WITHOUT_BUILD = ("constriction", "ray")


class AesweepError(Exception):
    """Something the user can put right."""


class ConfigError(AesweepError):
    """A key, a value or a combination of them is wrong."""


class DataError(AesweepError):
    """The data cannot be found or read."""


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or lists them all when none is near."""
    options = sorted(known)
    if nearest := get_close_matches(word, options, n=1):
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(options)}." if options else "There is none to choose from."


def require(module: str, purpose: str, install: str = "") -> None:
    """Refuse `purpose` if the optional `module` is absent. `install` is what to give pip, if not its name."""
    if importlib.util.find_spec(module):
        return
    if module in _WITHOUT_BUILD and sys.version_info >= (3, 15):
        raise ConfigError(f"{purpose} needs {module}, which has no build for this Python: use Python 3.14.")
    raise ConfigError(f"{purpose} needs {module}: pip install '{install or module}'")
