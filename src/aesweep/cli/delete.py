"""`aesweep delete`."""

import argparse
import sys

from aesweep.api.workspace import Workspace
from aesweep.errors import AesweepError


def delete(arguments: argparse.Namespace) -> None:
    def confirm(account: str) -> bool:
        print(account)
        if (
            sys.stdin.isatty()
            and not arguments.yes
            and input("Delete it? [y/N] ").strip().lower() not in ("y", "yes")
        ):
            raise AesweepError("Nothing was deleted.")
        return True

    Workspace().delete(arguments.name, confirm)
    print("Deleted.")
