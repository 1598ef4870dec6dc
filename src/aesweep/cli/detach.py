"""`--detach`: checking all that can be checked, and decoding the data where a download can reach the
network."""

import sys
from contextlib import closing
from pathlib import Path

from aesweep.config.plan import Plan
from aesweep.errors import AesweepError, ConfigError
from aesweep.launchers.process import Worker
from aesweep.launchers.slurm.detach import detach
from aesweep.launchers.slurm.spec import Slurm
from aesweep.search.resuming import resumed
from aesweep.store.folder import SweepFolder
from aesweep.store.storage import Storage
from aesweep.trainables.jobs import Check


def submit(plan: Plan) -> None:
    if not isinstance(launcher := plan.launcher, Slurm):
        raise ConfigError("--detach submits the coordinator as a SLURM job, so it needs launcher=slurm.")
    plan, dataset = resumed(plan, Storage())
    folder = SweepFolder(plan.name)
    launcher.require_tools(folder.path)
    if folder.exists and folder.is_running():
        raise AesweepError(f"The sweep '{folder.name}' is already running. See: aesweep status")
    with closing(Worker(launcher.hang_timeout)) as worker:
        worker.check(Check(dataset.folder if dataset else Path(), plan.sample_specs, plan.goal.keys))
    # argparse accepts any prefix of a flag.
    arguments = [word for word in sys.argv[1:] if not (len(word) > 2 and "--detach".startswith(word))]
    print(detach(launcher, folder.path, arguments))
