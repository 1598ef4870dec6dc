"""Parsing the command line, and turning errors and signals into messages and exit codes."""

import gc
import io
import signal
import sys
from collections.abc import Buffer, Iterator
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import NoReturn

import argcomplete

from aesweep.cli.parser import parser
from aesweep.errors import AesweepError, ConfigError
from aesweep.imports import gc_frozen


class Terminated(KeyboardInterrupt):
    """SIGTERM, which unwinds a sweep just as Ctrl-C does."""


def _terminate(*_: object) -> NoReturn:
    raise Terminated


class _Output(io.FileIO):
    """A reader that has seen enough, as `head` does, must not end the work."""

    def write(self, content: Buffer) -> int:
        try:
            return super().write(content)
        except BrokenPipeError:
            return len(memoryview(content))


def _candidates(**typed: object) -> object:
    return resolve_name("aesweep.cli.completion.candidates")(**typed)


@contextmanager
def reporting() -> Iterator[None]:
    """Errors and signals become a message and an exit code."""
    signal.signal(signal.SIGTERM, _terminate)
    try:
        yield
    except (AesweepError, OSError, MemoryError) as error:
        print(f"Error: {str(error) or 'Out of memory.'}", file=sys.stderr)
        sys.exit(2 if isinstance(error, ConfigError) else 1)
    except KeyboardInterrupt as stop:
        print("\nStopped. A sweep continues from here when you run the same command again.", file=sys.stderr)
        sys.exit(128 + (signal.SIGTERM if isinstance(stop, Terminated) else signal.SIGINT))


@reporting()
def main() -> None:
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(_Output(s.fileno(), "w", closefd=False), s.encoding, "replace", write_through=True)
        for s in (sys.stdout, sys.stderr)
    )
    root = parser()
    argcomplete.autocomplete(root, always_complete_options=False, default_completer=_candidates)  # type: ignore[arg-type]
    # argparse stops collecting positionals at a flag, and Hydra's users put flags anywhere.
    arguments, extra = root.parse_known_args()
    if extra and (not hasattr(arguments, "overrides") or any(word.startswith("-") for word in extra)):
        root.error(f"unrecognized arguments: {' '.join(extra)}")
    if extra:
        arguments.overrides += extra
    try:
        if hasattr(arguments, "overrides") and not arguments.cfg:
            # First of all: training can begin only when the workers' imports end.
            resolve_name("aesweep.launchers.process.warm_up")()
        with gc_frozen():
            function = resolve_name(arguments.function)
        function(arguments)
    finally:
        # Python takes a second to collect its libraries on the way out. Only Triton minds if it does not.
        (gc.unfreeze if "triton" in sys.modules else gc.freeze)()
