"""Running `aesweep` in the background, and watching its trials."""

import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pandas as pd
import psutil
import pytest
from services import end, until

from aesweep.store.folder import SweepFolder

EPOCHS = 6
GRID = [
    "name=grid",
    "model=sparse",
    "optimizer.name=adam",  # SOAP magnifies the rounding that differs between cohorts.
    "model.code_size=4,8",
    "model.noise_factor=0,0.3",
    f"trainer.max_epochs={EPOCHS}",
    "launcher.cohort_size=2",
    "launcher.segment_seconds=0",
]
GATED = ["+model.penalties.gate._target_=gate.Gate", "+model.penalties.gate.weight=1"]
"""Adds a user's module that changes no result, and holds each worker in its third epoch until told."""
GATE = """
import inspect, os, time
from pathlib import Path

from aesweep.models.penalties import Penalty

GATE = Path({folder!r})


class Gate(Penalty):
    start = None

    def forward(self, trace):
        if self.start is None:
            caller = next(each for each in inspect.stack(0) if each.function == "training_loss")
            self.start = round(float(caller.frame.f_locals["epoch"]))
            with (GATE / "starts").open("a") as starts:
                print(*[self.start] * len(trace.code), file=starts)
        while self.start == 2 and not any((GATE / name).exists() for name in ("open", str(os.getpid()))):
            (GATE / f"held-{{os.environ.get('SLURM_JOB_ID')}}-{{os.getpid()}}").touch()
            time.sleep(0.1)
        return trace.code.new_zeros(len(trace.code))
"""


class Gate:
    def __init__(self, folder):
        self.folder = folder
        Path("gate.py").write_text(GATE.format(folder=str(folder)))

    def held(self, count):
        """Wait until this many processes have been held, and return each one's SLURM job and process id."""
        until(lambda: len(list(self.folder.glob("held-*"))) >= count, what=f"{count} held workers")
        return [path.name.split("-")[1:] for path in sorted(self.folder.glob("held-*"))]

    def open(self):
        (self.folder / "open").touch()

    def open_for(self, process_id):
        (self.folder / process_id).touch()

    def repeated(self):
        """The epochs that some trial began more than once, counting from 0."""
        starts = Counter(map(int, (self.folder / "starts").read_text().split()))
        return {epoch for epoch, count in starts.items() if count > 4}


class Background:
    def __init__(self, *arguments):
        self.log = Path("command.log")
        with self.log.open("w") as log:
            command = [sys.executable, "-m", "aesweep", "train", "-m", *arguments]
            self.process = psutil.Popen(command, stdout=log, stderr=subprocess.STDOUT)

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        end(self.process)
        if kind:
            print(self.log.read_text())

    def finish(self, code=0):
        assert self.process.wait(240) == code
        return self.log.read_text()


def assert_sweeps_a_project(cli, *launcher):
    """From a folder that every node sees, with the results of a local sweep."""
    search = [
        "--app",
        "src/train.py",
        "model.lr=0.001,0.01",
        "trainer.max_epochs=3",
        "launcher.segment_seconds=0",
    ]
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(Path(__file__).parents[2] / "examples/classifier", folder, dirs_exist_ok=True)
        for name, where in (("there", launcher), ("here", ())):
            cli("sweep", *search, *where, f"name={name}", cwd=folder)
        there, here = (pd.read_csv(f"{folder}/outputs/{name}/trials.csv") for name in ("there", "here"))
    assert there["val/loss"].tolist() == pytest.approx(here["val/loss"].tolist(), rel=1e-4)


def metrics(name="grid"):
    table = pd.read_csv(SweepFolder(name).table)
    assert list(table["state"]) == ["COMPLETE"] * 4
    return table.filter(like="val/").to_numpy()


def assert_whole(reference):
    """Every trial finished once, with every epoch, and with the results of an undisturbed local sweep."""
    ledger = SweepFolder("grid").ledger
    for trial in ledger.trials():
        assert [row["epoch"] for row in ledger.curve(trial)] == list(range(1, EPOCHS + 1))
    assert metrics() == pytest.approx(reference, rel=1e-4)
