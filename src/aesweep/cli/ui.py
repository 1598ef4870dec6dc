"""`aesweep ui`."""

import argparse
import contextlib

from aesweep.store.folder import SweepFolder
from aesweep.store.storage import Storage
from aesweep.tracking.ui import serve


def ui(arguments: argparse.Namespace) -> None:
    folder = SweepFolder.existing(arguments.name or Storage().latest())

    def announce(link: str, served: bool) -> None:
        print(f"The runs of {folder.name}: {link}" + "\nCtrl-C stops the server." * served, flush=True)

    with contextlib.suppress(KeyboardInterrupt):
        serve(folder, arguments.port, announce)
