"""`aesweep report` and `aesweep ui`: looking at sweeps, finished or not."""

import argparse
import contextlib
from typing import Any

from aesweep.errors import AesweepError
from aesweep.parts import allow_own_parts

COMPARISON = "comparison.html"


def add_commands(commands: Any) -> None:
    report = commands.add_parser("report", help="rebuild a sweep's report, or compare several sweeps")
    report.add_argument("names", nargs="*", metavar="NAME", help="default: the latest sweep")
    report.set_defaults(run=_report)
    ui = commands.add_parser("ui", help="browse the runs in MLflow, served to this machine only")
    ui.add_argument("name", nargs="?", metavar="NAME", help="the sweep to open (default: the latest)")
    ui.add_argument("-p", "--port", type=int, help="default: 5000, or a free one")
    ui.set_defaults(run=_ui)


def _latest() -> str:
    from aesweep.store.folder import sweep_names

    if names := sweep_names():
        return names[-1]
    raise AesweepError("There is no sweep in this folder yet. Try: aesweep sweep quickstart")


def _report(arguments: argparse.Namespace) -> None:
    from aesweep.store.folder import OUTPUTS, SweepFolder
    from aesweep.store.results import Results

    sweeps = [Results(SweepFolder.existing(name)) for name in dict.fromkeys(arguments.names or [_latest()])]
    from aesweep.report.comparison import compare
    from aesweep.report.page import Report

    allow_own_parts()
    try:
        if len(sweeps) == 1:
            path = Report(sweeps[0]).write()
        else:
            path = (OUTPUTS / COMPARISON).absolute()
            for difference in compare(sweeps, path):
                print(difference)
    except OSError as error:
        raise AesweepError(f"Cannot write the report: {error}.") from None
    print(f"Report: {path}")


def _ui(arguments: argparse.Namespace) -> None:
    from aesweep.store.folder import SweepFolder

    name = SweepFolder.existing(arguments.name or _latest()).name
    from aesweep.tracking.ui import serve

    def announce(link: str, served: bool) -> None:
        print(f"The runs of {name}: {link}" + "\nCtrl-C stops the server." * served, flush=True)

    with contextlib.suppress(KeyboardInterrupt):
        serve(name, arguments.port, announce)
