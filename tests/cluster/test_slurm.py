import re
import signal
from pathlib import Path

import pytest
from services import PASSWORD, Slurm, until
from sweeping import GATED, GRID, Background, assert_sweeps_a_project, assert_whole

from aesweep.errors import AesweepError, ConfigError
from aesweep.store.folder import SweepFolder

pytestmark = pytest.mark.cluster
SLURM = ["launcher=slurm", "launcher.workers=2", "launcher.poll_seconds=0.5"]


@pytest.fixture(scope="module")
def cluster(isolated):
    with Slurm() as cluster:
        yield cluster


@pytest.fixture
def slurm(cluster, workdir, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", cluster.environment["SLURM_CONF"])
    yield cluster
    cluster.clear()


def test_requeued_and_cancelled_workers_continue_from_their_checkpoints(slurm, gate, reference, monkeypatch):
    for name, value in {
        "JOB_NAME": "theirs",
        "TIMELIMIT": "7",
        "NO_REQUEUE": "1",
        "ARRAY_INX": "0-9",
    }.items():
        monkeypatch.setenv(f"SBATCH_{name}", value)
    with Background(*SLURM, *GRID, *GATED) as command:
        gate.held(2)
        requeued, cancelled = slurm.jobs()
        assert requeued.partition("_")[0] == cancelled.partition("_")[0], "The workers form one array."
        shown = slurm.run("scontrol", "show", "job", requeued)
        assert all(text in shown for text in ("JobName=grid-worker", "TimeLimit=01:00:00", "Requeue=1"))
        slurm.run("scancel", "--signal=USR2", requeued)
        slurm.run("scancel", cancelled)
        gate.held(4)
        assert requeued in slurm.jobs("running") and len(slurm.jobs()) == 2
        gate.open()
        assert "failure" not in command.finish()
    assert_whole(reference)
    assert gate.repeated() == {2}
    until(lambda: not slurm.jobs(), 30, "the workers to end")
    assert not [*Path("outputs").rglob("*.pkl"), *Path("outputs").rglob("mail-*")]


def test_a_killed_coordinator_and_ctrl_c_leave_no_job_and_spare_others(slurm, gate, reference, sweep):
    other = slurm.run("sbatch", "--parsable", "--job-name=grid", "--output=/dev/null", "--wrap=sleep 600")
    with Background(*SLURM, *GRID, *GATED) as command:
        gate.held(2)
        command.process.kill()
    orphans = slurm.jobs().keys() - {other}
    assert len(orphans) == 2
    with Background(*SLURM, *GRID, *GATED) as command:
        gate.held(4)
        assert len(slurm.jobs()) == 3 and not orphans & slurm.jobs().keys()
        command.process.send_signal(signal.SIGINT)
        command.finish(code=130)
    until(lambda: list(slurm.jobs()) == [other], 30, "only the other job to remain")
    gate.open()
    sweep(*GRID, *GATED)
    assert_whole(reference)
    assert gate.repeated() == {2}


def test_a_detached_coordinator_outlives_its_time_limit_and_stores_no_password(
    slurm, gate, reference, cli, monkeypatch
):
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", PASSWORD)
    storage = f"sweep.storage=sqlite:///{gate.folder}/{PASSWORD}.db"
    spy = "launcher.setup=['[ -z \"$SLURM_ARRAY_JOB_ID\" ] || env > worker.env']"
    said = cli("train", "-m", *SLURM, *GRID, *GATED, storage, spy, "--detach").stdout
    job, log = re.search(r"job (\d+)\.\nIts log: (.*)", said).groups()
    gate.held(2)
    assert "already running" in cli("train", "-m", *SLURM, *GRID, *GATED, "--detach", code=1).stderr
    stored = [path for path in Path().rglob("*") if path.is_file()]
    assert Path("worker.env") in stored and any(path.suffix == ".sh" for path in stored)
    assert [path for path in stored if PASSWORD.encode() in path.read_bytes()] == []
    slurm.run("scancel", "--signal=USR2", job)
    until(lambda: "Resuming grid" in Path(log).read_text(), what="the requeued coordinator to resume")
    assert job in slurm.jobs("running")
    gate.held(4)
    gate.open()
    until(lambda: not slurm.jobs(), 240, "the sweep to end")
    assert_whole(reference)
    assert gate.repeated() == {2}
    assert (gate.folder / f"{PASSWORD}.db").exists()


def test_a_remote_failure_shows_its_traceback_and_log(slurm, sweep, caplog):
    Path("broken.py").write_text(
        "from aesweep.models.penalties import Penalty\n"
        "class Broken(Penalty):\n"
        "    def forward(self, trace):\n"
        "        raise ValueError('out of cheese')\n"
    )
    broken = ["+model.penalties.own._target_=broken.Broken", "+model.penalties.own.weight=1"]
    with pytest.raises(AesweepError, match="out of cheese"):
        sweep(*SLURM, "launcher.workers=1", "name=broken", *broken)
    for text in (caplog.text, SweepFolder("broken").ledger.trial(0).cause):
        assert 'broken.py", line 4' in text
        assert "out of cheese" in Path(re.search(r"log is (.*):", text)[1]).read_text()


def test_bad_settings_are_named_and_leave_nothing_queued(slurm, sweep):
    with pytest.raises(ConfigError, match="needs model"):
        sweep(*SLURM, "model=variational", "model.code_activation=relu")
    assert not list(Path("outputs").rglob("*.sh"))
    with pytest.raises(AesweepError, match="invalid partition specified: nowhere"):
        sweep(*SLURM, "launcher.partition=nowhere")
    with pytest.raises(AesweepError, match=r"(?s)end before they are ready.*no such module"):
        sweep(*SLURM, "launcher.setup=['echo no such module; exit 1']")
    until(lambda: not slurm.jobs(), 30, "the queue to empty")


def test_a_users_own_project(slurm, cli):
    assert_sweeps_a_project(cli, *SLURM)
