"""Parsing the command line, and turning errors and signals into messages and exit codes."""

import argparse
import gc
import io
import signal
import sys
from collections.abc import Buffer
from typing import NoReturn

from aesweep.cli import completion, recommend, report, status, train, use
from aesweep.errors import AesweepError, ConfigError


class Terminated(KeyboardInterrupt):
    """SIGTERM, which unwinds a sweep just as Ctrl-C does."""


def _terminate(*_: object) -> NoReturn:
    raise Terminated


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> NoReturn:
        from importlib.metadata import version

        print(f"aesweep {version('aesweep')}")
        parser.exit()


class _Output(io.FileIO):
    """A reader that has seen enough, as `head` does, must not end the work."""

    def write(self, content: Buffer) -> int:
        try:
            return super().write(content)
        except BrokenPipeError:
            return len(memoryview(content))


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser("aesweep", description="Find the right autoencoder for your data.")
    root.add_argument("--version", action=_Version, nargs=0, help="print aesweep's version")
    commands = root.add_subparsers(title="commands", dest="command", metavar="COMMAND", required=True)
    for module in (train, status, report, use, recommend, completion):
        module.add_commands(commands)
    return root


def main() -> None:
    signal.signal(signal.SIGTERM, _terminate)
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(_Output(s.fileno(), "w", closefd=False), s.encoding, "replace", write_through=True)
        for s in (sys.stdout, sys.stderr)
    )
    root = parser()
    completion.answer(root)
    # argparse stops collecting positionals at a flag, and Hydra's users put flags anywhere.
    arguments, extra = root.parse_known_args()
    if extra and (not hasattr(arguments, "overrides") or any(word.startswith("-") for word in extra)):
        root.error(f"unrecognized arguments: {' '.join(extra)}")
    if extra:
        arguments.overrides += extra
    try:
        arguments.run(arguments)
    except (AesweepError, OSError, MemoryError) as error:
        print(f"Error: {str(error) or 'Out of memory.'}", file=sys.stderr)
        sys.exit(2 if isinstance(error, ConfigError) else 1)
    except KeyboardInterrupt as stop:
        print("\nStopped. A sweep continues from here when you run the same command again.", file=sys.stderr)
        sys.exit(128 + (signal.SIGTERM if isinstance(stop, Terminated) else signal.SIGINT))
    finally:
        gc.freeze()  # Otherwise Python takes a second to collect its libraries on the way out.
