"""Kills one sweep at random moments, runs it again each time, and audits what it ends with."""

import argparse
import contextlib
import os
import random
import shutil
import signal
import subprocess
import tempfile
import time
import uuid

import psutil
from apps import PROJECT
from measure import AESWEEP

from aesweep.store.folder import SweepFolder

MARK = f"kills-{uuid.uuid4().hex}"
"""In the environment of every process that this benchmark starts."""
WAYS = ("SIGKILL", "SIGTERM", "Ctrl-C", "SIGKILL of the group", "SIGKILL of a worker")


def strays():
    return [p for p in psutil.process_iter(["environ"]) if MARK in (p.info["environ"] or {})]


def start(trials, app):
    sweep = ["--app", "src/train.py", "hparams_search=optuna", "name=quickstart"] if app else ["quickstart"]
    command = [*AESWEEP, "sweep", *sweep, f"sweep.n_trials={trials}", "launcher.segment_seconds=0.2"]
    return psutil.Popen(
        command,
        env=os.environ | {MARK: "1"},
        start_new_session=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )


def kill(process, way, rng):
    if way == "SIGKILL of a worker":
        workers = [grandchild for child in process.children() for grandchild in child.children()]
        if workers:
            rng.choice(workers).kill()
    elif way in ("SIGKILL", "SIGTERM"):
        process.send_signal(getattr(signal, way))
    else:
        os.killpg(process.pid, signal.SIGINT if way == "Ctrl-C" else signal.SIGKILL)


def audit(trials, curve):
    import optuna
    from mlflow import MlflowClient

    folder = SweepFolder("quickstart")
    recorded = folder.ledger.trials()
    study = optuna.load_study(study_name="quickstart", storage=f"sqlite:///{folder.study}")
    client = MlflowClient(f"sqlite:///{os.path.abspath('mlflow.db')}")  # noqa: PTH100
    runs = client.search_runs([client.get_experiment_by_name("quickstart").experiment_id], max_results=50_000)
    by_trial = {int(run.data.tags["trial"]): run for run in runs}
    return {
        "trials lost or failed": trials - sum(trial.state in ("COMPLETE", "PRUNED") for trial in recorded),
        "points repeated": len(recorded) - len({str(trial.point) for trial in recorded}),
        "Optuna trials that differ": sum(
            ours.state != theirs.state.name or ours.point != theirs.params
            for ours, theirs in zip(recorded, study.trials, strict=True)
        ),
        "MLflow runs missing or doubled": abs(len(runs) - trials - 1),
        "MLflow runs left open": sum(
            run.info.status == "RUNNING" or run.data.tags["state"] in ("RUNNING", "INTERRUPTED")
            for run in runs
        ),
        "curves with a gap or a repeat": sum(
            sorted(
                point.step for point in client.get_metric_history(by_trial[trial.number].info.run_id, curve)
            )
            != list(range(1, trial.replicates[0].epoch + 1))
            for trial in recorded
        ),
        "stray files": len(
            set(folder.path.glob("checkpoints/*")) - {p for t in recorded for p in folder.kept_checkpoints(t)}
        ),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--trials", type=int, default=1600)
    parser.add_argument(
        "--app", action="store_true", help="sweep examples/classifier in place of the quickstart"
    )
    arguments, rng = parser.parse_args(), random.Random(0)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores Ctrl-C.
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        shutil.copytree(PROJECT, scratch, dirs_exist_ok=True)
        process, left_behind = None, 0
        for number in range(arguments.kills):
            way = WAYS[number % len(WAYS)]
            if process is None:
                process = start(arguments.trials, arguments.app)
                if way == "SIGKILL of a worker" or rng.random() > 0.3:  # The others are hit as they start up.
                    process.stdout.readline()
            time.sleep(rng.uniform(0.1, 3.5))
            if process.poll() is not None:
                raise SystemExit(
                    f"The sweep exited with {process.returncode} after {number} kills. Raise --trials."
                )
            kill(process, way, rng)
            if way != "SIGKILL of a worker":
                process.wait(60)
                process, deadline = None, time.monotonic() + 15
                while strays() and time.monotonic() < deadline:
                    time.sleep(0.05)
                left_behind += len(strays())
        process = process or start(arguments.trials, arguments.app)
        process.communicate()
        time.sleep(1)
        faults = {"exit code": process.returncode, "stray processes": left_behind + len(strays())} | audit(
            arguments.trials, "val/acc" if arguments.app else "val/mse"
        )
    print(
        f"{arguments.kills} kills, {arguments.trials} trials:",
        *(f"{k}: {v}" for k, v in faults.items()),
        sep="\n  ",
    )
    raise SystemExit(any(faults.values()))


if __name__ == "__main__":
    main()
