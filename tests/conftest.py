import contextlib
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

os.environ |= {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
}  # Tests use MLflow directly too.

pytest_plugins = ["browsing"]

settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("quick")

# A shell starts background jobs with Ctrl-C ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

TESTS = Path(__file__).parent


@pytest.fixture(autouse=True)
def _subnormals():
    """A job run in this process turns subnormal numbers off, as in a worker. Hypothesis needs them."""
    yield
    if torch := sys.modules.get("torch"):
        torch.set_flush_denormal(False)


@pytest.fixture(scope="session")
def template(tmp_path_factory):
    """A working folder with the digits decoded and MLflow's schema made, which takes seconds."""
    from aesweep.data.named import Digits
    from aesweep.data.source import prepare
    from aesweep.store.storage import DATA_CACHE, Storage
    from aesweep.tracking.mlflow_store import tracking_uri

    folder = tmp_path_factory.mktemp("template")
    with contextlib.chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        prepare(Digits(), DATA_CACHE)
        tracking_uri(Storage())
    return folder


@pytest.fixture
def workdir(template, tmp_path, monkeypatch):
    """A new working folder, made the current one."""
    folder = tmp_path / "work"
    shutil.copytree(template, folder)
    monkeypatch.chdir(folder)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    return folder


@pytest.fixture
def sweep(workdir):
    """Runs overrides in this process, where workers start in an instant after the first time."""
    from aesweep import Workspace
    from aesweep.config.request import Request

    def run(*overrides, file=None):
        request = Request()
        if file:
            request.add_file(file)
        request.add_overrides(overrides)
        return Workspace().run(request, quiet=True)

    return run


@pytest.fixture
def cli(workdir):
    """Runs the real command, and checks its exit code and that it printed no traceback."""

    def run(*arguments, code=0, **options):
        command = [sys.executable, "-m", "aesweep", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
        assert done.returncode == code, done.stdout + done.stderr
        assert "Traceback" not in done.stderr and "leaked" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def digits(template):
    from aesweep.data.named import Digits
    from aesweep.data.source import prepare
    from aesweep.store.storage import DATA_CACHE

    return prepare(Digits(), template / DATA_CACHE)


@pytest.fixture
def faulty(workdir):
    """Overrides for a user's penalty that misbehaves as `model.penalties.fault.mode` says."""
    shutil.copy(TESTS / "faults.py", workdir)
    return ["model.penalties.fault._target_=faults.Fault", "model.penalties.fault.weight=1"]


@pytest.fixture
def runs(workdir):
    """A function from a sweep's name to its MLflow runs by trial number; the summary's is -1."""
    from mlflow import MlflowClient

    from aesweep.tracking.optuna_study import sqlite_url

    def find(name):
        find.client = MlflowClient(sqlite_url(Path("mlflow.db").absolute()))
        found = find.client.search_runs([find.client.get_experiment_by_name(name).experiment_id])
        by_trial = {int(run.data.tags["trial"]): run for run in found}
        assert len(by_trial) == len(found), "a trial has two runs"
        return by_trial

    return find
