"""`aesweep report`: for sweeps that are finished or not."""

import argparse

from aesweep import own_code
from aesweep.errors import AesweepError
from aesweep.report.comparison import compare
from aesweep.report.page import Report
from aesweep.store.folder import SweepFolder
from aesweep.store.results import Results
from aesweep.store.storage import Storage


def report(arguments: argparse.Namespace) -> None:
    storage = Storage()
    sweeps = [
        Results(SweepFolder.existing(name)) for name in dict.fromkeys(arguments.names or [storage.latest()])
    ]
    try:
        with own_code.importable(storage.root):
            if len(sweeps) == 1:
                path = Report(sweeps[0]).write()
            else:
                for results in (each for each in sweeps if not each.folder.report.exists()):
                    Report(results).write()  # The comparison links to it.
                for difference in compare(sweeps, path := storage.outputs / "comparison.html"):
                    print(difference)
    except OSError as error:
        raise AesweepError(f"Cannot write the report: {error}.") from None
    print(f"Report: {path}")
