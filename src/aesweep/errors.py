"""Errors whose message is all that a user needs: the command line prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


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
