"""What `python train.py -m hydra/sweeper=aesweep` runs."""

import os
from typing import Any

from aesweep.api.workspace import Workspace
from aesweep.cli.main import reporting
from aesweep.config.request import APP, Request
from aesweep.report.outcome import print_outcome


def sweep(script: str | None, hydra: Any, arguments: list[str]) -> None:
    """`hydra` is that section of the composed config."""
    request, folders = Request(), {source.provider: source for source in hydra.runtime.config_sources}
    request.set(APP, os.path.relpath(str(script)))
    request.set("config_name", hydra.job.config_name)
    if (main := folders.get("main")) and main.schema == "file":
        request.set("config_path", os.path.relpath(main.path, os.path.dirname(os.path.realpath(str(script)))))  # noqa: PTH120
    further = [f"hydra.searchpath=['{each.path}']" for each in [folders.get("command-line")] if each]
    with reporting():
        request.add_overrides([*hydra.overrides.hydra, *further, *arguments])
        print_outcome(Workspace().run(request))
