"""Which device and environment a worker gets, and what the cluster launchers do without a cluster."""

import contextlib
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aesweep.config.defaults import PLAIN
from aesweep.errors import ConfigError, DataError
from aesweep.jobs import Job
from aesweep.launchers import memory
from aesweep.launchers.group import WorkerGroup
from aesweep.launchers.local import Local, LocalLauncher
from aesweep.launchers.ray.staging import users_modules
from aesweep.launchers.slurm import messages
from aesweep.launchers.slurm.mailbox import Mailbox
from aesweep.launchers.slurm.spec import Slurm
from aesweep.search.cohorts import capacity
from aesweep.spec import TrialSpec
from aesweep.store.folder import SweepFolder
from aesweep.trainables.base import HOST_BYTES_PER_WEIGHT, Checkpoint, Footprint
from aesweep.trainables.jobs import Segment

GIGABYTE = 1 << 30


@pytest.mark.parametrize(
    ("gpus", "workers", "devices", "firsts", "memory"),
    [(2, None, 1, [0, 1], 8), (2, 4, 1, [0, 0, 1, 1], 4), (5, None, 2, [0, 2], 8)],
)
def test_workers_share_out_the_visible_gpus(gpus, workers, devices, firsts, memory, monkeypatch, tmp_path):
    given_gpus = []
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5,GPU-8932f937,7,9")
    monkeypatch.setattr(WorkerGroup, "run", lambda *_: [8 * GIGABYTE] * gpus)
    monkeypatch.setattr(LocalLauncher, "_tend", lambda launcher, group, gpu: given_gpus.append(gpu))
    launcher = Local(workers=workers).start(tmp_path, "auto", devices)
    launcher.close()
    assert sorted(given_gpus) == firsts and launcher.gpu_memory == memory * GIGABYTE


@dataclass(frozen=True)
class AwaitThreads(Job):
    """Creates the file `data` once it has `count` threads."""

    count: int

    def run(self, context):
        import torch

        for _ in range(600):
            context.heartbeat()
            if torch.get_num_threads() == self.count:
                return self.data.touch()
            time.sleep(0.05)
        raise TimeoutError


@dataclass(frozen=True)
class AwaitFile(Job):
    def run(self, context):
        while not self.data.exists():
            time.sleep(0.05)


def test_an_idle_workers_cores_go_to_the_busy_one(tmp_path, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 6)
    with contextlib.closing(Local(workers=2).start(tmp_path, "cpu")) as launcher:
        launcher.submit(AwaitFile(tmp_path / "shared"))
        launcher.submit(AwaitThreads(tmp_path / "shared", 3)).result()
        launcher.submit(AwaitThreads(tmp_path / "alone", 6)).result()
    assert (tmp_path / "shared").exists() and (tmp_path / "alone").exists()


@dataclass(frozen=True)
class InsideSlurm(Job):
    """Leaves the worker as one that srun started would be."""

    def run(self, context):
        os.environ.update(SLURM_NTASKS="4", SLURM_PROCID="2", SLURM_LOCALID="2", SLURM_JOB_ID="7")
        os.environ.update(SLURM_NODEID="0", SLURM_JOB_NAME="train")


def test_lightning_ignores_the_slurm_job_around_it(sweep):
    sweep("name=plain", "trainer.max_epochs=2", *(f"{key}={value}" for key, value in PLAIN.items()))
    folder = SweepFolder("plain")
    Path("hpc_ckpt_1.ckpt").write_text("not a checkpoint")
    with contextlib.closing(WorkerGroup(hang_timeout=300)) as group:
        group.run(InsideSlurm(Path()), None, lambda: 1)
        (outcome,) = group.run(Segment(folder.dataset().folder, [TrialSpec()], None, 0, 2), None, lambda: 1)
    assert outcome.picture is not None
    assert outcome.scores["val/mse"] == pytest.approx(folder.ledger.trial(0).scores["val/mse"], rel=1e-4)


SCALARS = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_subnormal=False)
    | st.text()
    | st.binary()
)
NESTED = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(SCALARS, inner)
)


@given(NESTED)
def test_a_message_is_read_as_it_was_written(tmp_path_factory, message):
    path = tmp_path_factory.getbasetemp() / "message"
    messages.write(path, message)
    assert messages.read(path) == message


def test_a_job_is_claimed_once_and_keeps_its_arrays(tmp_path):
    mailbox = Mailbox(tmp_path / "mail")
    mailbox.create()
    weights = {"strided": np.arange(6.0).reshape(2, 3).T, "step": np.array(3, np.float32)}
    mailbox.post("1", Segment(tmp_path, [TrialSpec()], [Checkpoint(weights)], 1, 2))
    assert (mailbox.claim("a"), mailbox.claim("b")) == ("1", None)
    job = mailbox.job("1", "a")
    assert (job.data, job.specs, job.seconds, job.stop) == (tmp_path, [TrialSpec()], np.inf, 2)
    for name, array in weights.items():
        np.testing.assert_array_equal(job.checkpoints[0].weights[name], array, strict=True)
    mailbox.reply("1", "a", (None, DataError("gone")))
    assert repr(list(mailbox.replies())) == "[('1', 'a', (None, DataError('gone')))]"
    assert not mailbox.claims() and not list(mailbox.replies())


def test_only_importable_code_is_sent_to_rays_nodes(tmp_path):
    sent = ["mine.py", "nets/deep/wide.py", "nets/__init__.py", "src/lab/__init__.py"]
    for name in [
        *sent,
        ".env",
        "nets/keys.txt",
        ".venv/a.py",
        "env/pyvenv.cfg",
        "env/a.py",
        "outputs/a/b.py",
    ]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert sorted(users_modules(tmp_path)) == sorted(tmp_path / name for name in sent)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["launcher=slurm", "launcher.partiton=gpu"], "launcher.partition"),
        (["launcher=slurm", "+launcher.sbatch.array=0-9"], "cannot set 'array'"),
        (
            ["launcher=slurm", "launcher.minutes=5", "launcher.segment_seconds=600"],
            "half of launcher.minutes",
        ),
        (["launcher=ray", "launcher.gpus=1.5"], "whole number"),
        (["trainer.devices=0"], "devices must be at least 1"),
    ],
)
def test_bad_settings_are_refused(sweep, overrides, message):
    with pytest.raises(ConfigError, match=message):
        sweep(*overrides)


@pytest.mark.slow
def test_a_sweep_needs_no_fork(workdir):
    """Workers are spawned on macOS and Windows."""
    Path("script.py").write_text(
        "import multiprocessing, aesweep\nfrom aesweep.launchers import process\n"
        "process._CONTEXT = multiprocessing.get_context('spawn')\n"
        "print(aesweep.sweep('model.code_size=1,16', 'trainer.max_epochs=5', quiet=True).winner.number)"
    )
    assert subprocess.run([sys.executable, "script.py"], capture_output=True, text=True).stdout == "1\n"


@dataclass(frozen=True)
class VisibleGpus(Job):
    def run(self, context):
        return os.environ.get("CUDA_VISIBLE_DEVICES")


@dataclass(frozen=True)
class OneGpuEach(Job):
    def run(self, context):
        return [8 * GIGABYTE for _ in os.environ["CUDA_VISIBLE_DEVICES"].split(",")]


@dataclass(frozen=True)
class BrokenDriver(Job):
    def run(self, context):
        raise RuntimeError("The NVIDIA driver on your system is too old")


def visible(accelerator):
    with contextlib.closing(Local().start(Path(), accelerator)) as launcher:
        return launcher.submit(VisibleGpus(Path())).result()


def test_workers_see_the_gpus_of_their_own_sweep_and_cpu_workers_none(monkeypatch):
    monkeypatch.setattr("aesweep.launchers.group.Gpus", OneGpuEach)
    for devices in ("2,5", "7"):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", devices)
        assert (visible("auto"), visible("cpu")) == (devices, "")


def test_a_broken_driver_costs_one_line_unless_a_gpu_was_asked_for(monkeypatch, caplog):
    monkeypatch.setattr("aesweep.launchers.group.Gpus", BrokenDriver)
    assert visible("cpu") == "" and not caplog.messages
    assert visible("auto") == ""
    (line,) = caplog.messages
    assert "on the CPU" in line and "too old" in line and "\n" not in line
    with pytest.raises(ConfigError, match="too old"):
        visible("gpu")


@pytest.mark.parametrize(
    ("membership", "file"),
    [("0::/pod/box", "pod/memory.max"), ("4:memory:/box", "memory/memory.limit_in_bytes")],
)
def test_a_containers_memory_limits_the_workers(membership, file, monkeypatch, tmp_path):
    (tmp_path / "pod/box").mkdir(parents=True)
    (tmp_path / "memory").mkdir()
    for name, text in {"cgroup": membership, "pod/box/memory.max": "max", file: str(3 * GIGABYTE)}.items():
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    with contextlib.closing(Local().start(tmp_path, "cpu")) as launcher:
        assert (launcher.workers, launcher.host_memory) == (2, GIGABYTE // 2)


def test_a_gpu_job_asks_for_the_host_memory_that_its_cohort_needs():
    asked = Slurm(gpu_memory_gb=80).worker_options(gpus=1, devices=1)["mem"]
    footprint = Footprint(parameters=10_000_000, fuses=True, activations=0)
    members = capacity(footprint, 80 * GIGABYTE, None)
    assert int(asked.removesuffix("M")) << 20 > members * footprint.parameters * HOST_BYTES_PER_WEIGHT
    assert capacity(footprint, 80 * GIGABYTE, 4 * GIGABYTE) == 5 < members
    assert Slurm(sbatch={"mem-per-gpu": "9G"}).worker_options(1, 1)["mem"] is None


def test_the_fork_server_ends_with_the_program():
    script = "from aesweep.launchers.process import *; warm_up(); print(psutil.Process().children()[-1].pid)"
    server = int(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout)
    assert not psutil.pid_exists(server) or psutil.Process(server).status() == psutil.STATUS_ZOMBIE
