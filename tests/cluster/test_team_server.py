from pathlib import Path

import optuna
import pytest
from mlflow import MlflowClient
from services import PASSWORD, TeamServer, end, until
from sweeping import EPOCHS, GATED, GRID, Background, assert_whole

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def server(isolated):
    with TeamServer() as server:
        yield server


def test_a_server_restarted_mid_sweep_gets_every_trial_and_no_password(server, gate, reference, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://team:{PASSWORD}@127.0.0.1:{server.port}")
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", PASSWORD)
    client = MlflowClient(f"http://127.0.0.1:{server.port}")

    def runs():
        experiment = client.get_experiment_by_name("grid")
        return client.search_runs([experiment.experiment_id]) if experiment else []

    with Background(*GRID, *GATED, "launcher.workers=2", f"sweep.storage={server.storage}") as command:
        held = gate.held(2)
        until(lambda: len(runs()) == 4, what="the runs to appear")
        end(server.mlflow, grace=0)
        gate.open_for(held[0][1])
        until(lambda: "MLflow is behind" in command.log.read_text(), what="the outage to be noticed")
        server.start_mlflow()
        gate.open()
        assert "still behind" not in command.finish()

    assert_whole(reference)
    trials = [run for run in runs() if run.data.tags["state"] == "COMPLETE"]
    assert len(trials) == 4 and len(runs()) == 5
    for run in trials:
        steps = [point.step for point in client.get_metric_history(run.info.run_id, "val/mse")]
        assert sorted(steps) == list(range(1, EPOCHS + 1))
        assert run.info.artifact_uri.startswith("mlflow-artifacts:")
    study = optuna.load_study(study_name="grid", storage=server.storage)
    stored = sorted(trial.values[0] for trial in study.trials)
    assert stored == pytest.approx(sorted(run.data.metrics["val/robust_mse"] for run in trials))

    assert len(list(server.folder.glob("artifacts/**/config.yaml"))) == 5
    files = [
        path for top in (Path(), server.folder / "artifacts") for path in top.rglob("*") if path.is_file()
    ]
    assert [path for path in files if PASSWORD.encode() in path.read_bytes()] == []
    assert PASSWORD not in repr([[run.to_dictionary() for run in runs()], study.trials, study.user_attrs])


def test_a_wrong_password_is_reported_without_showing_it(server, cli, monkeypatch):
    wrong = "not-the-p4ssword"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.backend.replace(PASSWORD, wrong))
    done = cli("train", "trainer=debug", f"sweep.storage={server.storage.replace(PASSWORD, wrong)}")
    assert done.stdout.count("password authentication failed") == 2
    assert wrong not in done.stdout + done.stderr
