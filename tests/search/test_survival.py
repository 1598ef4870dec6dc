"""Failures and interruptions, with real processes and real signals."""

import contextlib
import os
import resource
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import faults
import numpy as np
import optuna
import psutil
import pytest
from mlflow.tracking._tracking_service.utils import _artifact_repos_cache
from training_kit import spec

import aesweep
from aesweep.errors import AesweepError, ConfigError
from aesweep.jobs import JobContext
from aesweep.store.folder import SweepFolder
from aesweep.store.results import Results
from aesweep.tracking.optuna_study import sqlite_url
from aesweep.trainables.jobs import Check

pytestmark = pytest.mark.slow

SMALL = ("model.hidden=[16]", "data.batch_size=256", "trainer.max_epochs=2")
MODE = "model.penalties.fault.mode"


def start(*overrides, **options):
    command = [sys.executable, "-m", "aesweep", "train", "-m", *overrides]
    return psutil.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        **options,
    )


def until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def epochs(name):
    folder = SweepFolder(name)
    return sum(trial.replicates[0].epoch for trial in folder.ledger.trials()) if folder.exists else 0


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_only_the_guilty_trials_fail(sweep, faulty, runs):
    causes = {
        faults.RAISE: "ZeroDivisionError: this trial is unlucky",
        faults.KILL: "SIGKILL",
        faults.NAN: "was nan",
        faults.INFINITY: "was inf",
        faults.MEMORY: "allocate memory",
    }
    modes = ",".join(map(str, [1, *causes, 2, 3]))
    results = sweep("name=mixed", *SMALL, *faulty, f"{MODE}={modes}", "launcher.cohort_size=8")
    assert [trial.point[MODE] for trial in results.complete] == [1, 2, 3]
    for trial in results.trials[1:6]:
        assert trial.state == "FAIL"
        assert causes[trial.point[MODE]] in trial.short_cause
    assert "faults.py" in results.trials[1].cause
    run = runs("mixed")[1]
    assert (run.info.status, run.data.tags["cause"]) == ("FAILED", causes[faults.RAISE])


def test_a_hung_worker_is_ended_while_the_other_goes_on(sweep, faulty):
    options = ("launcher.hang_timeout=3", "launcher.cohort_size=1", "launcher.workers=2")
    hung, *others = sweep(*SMALL, *faulty, f"{MODE}={faults.HANG},1,2,3", *options).trials
    assert "no progress for 3 s" in hung.cause
    assert all(trial.state == "COMPLETE" and trial.ended < hung.ended for trial in others)


def test_when_all_fail_it_stops_early_with_the_first_cause(cli, faulty):
    search = ("model.noise_factor=interval(0,1)", "sweep.n_trials=500", "launcher.cohort_size=2")
    done = cli("train", "-m", "name=doomed", *SMALL, *faulty, f"{MODE}={faults.RAISE}", *search, code=1)
    assert "this trial is unlucky" in done.stderr
    assert len(SweepFolder("doomed").ledger.trials()) < 30
    assert "this trial is unlucky" in cli("status", "doomed").stdout


def test_every_kind_of_interruption_ends_as_if_there_had_been_none(sweep, cli, runs):
    command = (
        "model.hidden=[16]",
        "model.code_size=range(1,11)",
        "model.noise_factor=0.2",
        "trainer.max_epochs=60",
        "optimizer.name=adam",  # SOAP magnifies the rounding that differs between cohorts.
    )
    command += ("trainer.precision=64-true", "launcher.cohort_size=2", "launcher.workers=2")
    for number in (signal.SIGINT, signal.SIGKILL, signal.SIGTERM):
        before, process = epochs("hit"), start("name=hit", *command, "launcher.segment_seconds=0")
        until(lambda: epochs("hit") > before + 20)  # noqa: B023
        family = process.children(recursive=True)
        if number == signal.SIGINT:
            with contextlib.closing(sqlite3.connect("outputs/hit/sweep.db", timeout=60)) as ledger:
                ledger.execute("BEGIN EXCLUSIVE")  # So that it is not frozen in the middle of a commit.
                process.suspend()  # Holds the sweep where it is for as long as the next command takes.
            assert "running" in cli("status").stdout
            process.resume()
            next(worker for child in process.children() for worker in child.children()).kill()
            until(lambda: epochs("hit") > before + 60)  # noqa: B023
            os.killpg(process.pid, number)  # As a terminal sends it.
        else:
            process.send_signal(number)
        output = process.communicate(timeout=60)[0]
        assert process.returncode == (-9 if number == signal.SIGKILL else 128 + number), output
        assert "Traceback" not in output
        until(lambda: all(map(gone, family)), 20)  # noqa: B023
    interrupted = runs("hit")
    assert "RUNNING" not in {run.info.status for run in interrupted.values()}
    assert 0 < len(Results(SweepFolder("hit")).trials) < 10

    resumed, straight = sweep("name=hit", *command), sweep("name=calm", *command)
    assert len(resumed.complete) == 10
    for ours, theirs in zip(resumed.trials, straight.trials, strict=True):
        assert ours.scores == pytest.approx(theirs.scores, rel=1e-6)
    final = runs("hit")
    assert all(final[number].info.run_id == run.info.run_id for number, run in interrupted.items())
    assert {run.info.status for run in final.values()} == {"FINISHED"}
    history = runs.client.get_metric_history(final[0].info.run_id, "val/mse")
    assert sorted(point.step for point in history) == list(range(1, 61))
    study = optuna.load_study(study_name="hit", storage=sqlite_url(resumed.folder.study))
    assert [trial.state.name for trial in study.trials] == ["COMPLETE"] * 10


def test_a_full_disk_loses_nothing(cli, sweep):
    command = ("name=full", "model.hidden=[16],[2048]", "trainer.max_epochs=2", "launcher.workers=1")

    def limit():  # Writing past this fails as a full disk does. Only the wide model's file is larger.
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_200_000, 1_200_000))

    assert "Cannot write" in cli("train", "-m", *command, code=1, preexec_fn=limit).stderr
    kept = SweepFolder("full").ledger.trial(0)
    assert kept.state == "COMPLETE"
    results = sweep(*command)
    assert (len(results.complete), results.trials[0].ended) == (2, kept.ended)


def test_tracking_catches_up_after_an_outage(sweep, runs, monkeypatch):
    command = ("name=offline", *SMALL, "model.code_size=2,3")
    with socket.socket() as closed, monkeypatch.context() as patch:
        closed.bind(("127.0.0.1", 0))  # Ours, and not listening.
        patch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{closed.getsockname()[1]}")
        offline = sweep(*command)
    assert len(offline.complete) == 2
    assert sweep(*command).trials == offline.trials
    assert runs("offline")[1].data.metrics["val/mse"] == offline.trials[1].scores["val/mse"]


def test_sweeps_that_start_together_share_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    processes = [start(f"name={name}", *SMALL, "launcher.workers=1") for name in "abcd"]
    outputs = [process.communicate(timeout=400)[0] for process in processes]
    assert [process.returncode for process in processes] == [0] * 4, outputs
    assert not any("behind" in output for output in outputs), outputs
    assert all(0 in SweepFolder(name).ledger.run_ids() for name in "abcd")


def test_a_sweep_does_not_run_twice_at_once(sweep):
    with SweepFolder("busy").lock, pytest.raises(AesweepError, match="already running"):
        sweep("name=busy", *SMALL)


def test_a_moved_folder_resumes_and_keeps_its_artifacts(sweep, runs, workdir, monkeypatch):
    command = ("name=moved", *SMALL, "model.code_size=2,3,4")
    sweep(*command, "sweep.n_trials=2")
    monkeypatch.chdir(shutil.move(workdir, workdir.with_name("new home é")))
    _artifact_repos_cache.clear()  # As in a new process.
    assert len(sweep(*command).complete) == 3
    for run in runs("moved").values():
        assert "config.yaml" in [artifact.path for artifact in runs.client.list_artifacts(run.info.run_id)]
    assert not workdir.exists()


def test_a_model_that_cannot_fit_in_memory_is_refused(sweep):
    with pytest.raises(ConfigError, match="GB of memory"):
        Check(sweep(*SMALL).folder.dataset().folder, [spec("model.code_size=1000000")], (), 16 << 30).run(
            JobContext()
        )


def test_a_reader_that_leaves_does_not_stop_the_sweep(workdir):
    process = start("name=piped", *SMALL)
    process.stdout.close()
    assert process.wait(120) == 0 and Results(SweepFolder("piped")).finished


def test_damage_costs_only_what_is_damaged(sweep, cli):
    sweep("name=good", *SMALL)
    expected = aesweep.load("good").sample(2)
    for name, content in (
        ("junk", b"junk" * 999),
        ("cut", Path("outputs/good/sweep.db").read_bytes()[:5000]),
    ):
        Path("outputs", name).mkdir()
        Path("outputs", name, "sweep.db").write_bytes(content)
    done = cli("status", code=1)
    assert "finished" in done.stdout and done.stdout.count("damaged") == 2 and "junk/sweep.db" in done.stderr
    (arrays,) = Path("outputs/good").rglob("model.safetensors")
    arrays.write_bytes(arrays.read_bytes()[:500])
    shutil.rmtree("mlruns")
    for name in ("good", aesweep.register("good")):
        np.testing.assert_allclose(aesweep.load(name).sample(2), expected, atol=0.01)


@pytest.mark.cluster  # Only a mount can keep root from writing.
def test_a_read_only_folder_can_be_read_and_refuses_the_rest(sweep, workdir):
    sweep("name=kept", *SMALL, "model.code_size=2,3")

    def run(*arguments):
        script = 'mount --bind -o ro . "$PWD" && cd "$PWD" && exec "$@"'
        command = [
            "unshare",
            "--mount",
            "sh",
            "-c",
            script,
            "sh",
            sys.executable,
            "-m",
            "aesweep",
            *arguments,
        ]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PWD": str(workdir)})
        assert "Traceback" not in done.stderr, done.stderr
        return done.returncode and done.stderr

    assert not run("status") and not run("sample", "kept/0", "-o", workdir.parent / "drawn.npy")
    for command in (["train", *SMALL], ["report"], ["register", "kept"], ["export", "kept", "-o", "new"]):
        assert "Read-only" in run(*command)
