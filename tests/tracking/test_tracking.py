"""What a sweep leaves in MLflow and on disk, and what the command prints."""

import gzip
import socket
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from mlflow import MlflowClient
from PIL import Image
from safetensors.numpy import load_file

from aesweep.config.typed import trial_spec
from aesweep.data.named import FashionMnist, Mnist
from aesweep.data.source import prepare
from aesweep.errors import DataError
from aesweep.models.weights import restore

SMALL = ("model.hidden=[16]", "trainer.max_epochs=3")


def test_the_command_line_tracks_a_sweep_without_chatter(cli, runs, workdir, sweep):
    done = cli(
        "train", "name=mine", "-m", "model=sparse", *SMALL, "model.code_size=2,8", "model.l1_weight=4e-6"
    )
    assert done.stderr == ""
    assert "\x1b" not in done.stdout
    assert "Trial 1 wins" in done.stdout
    table, found = pd.read_csv("outputs/mine/trials.csv"), runs("mine")
    assert list(table.columns[:4]) == ["trial", "state", "run_id", "model.code_size"]
    assert list(table.run_id) == [found[0].info.run_id, found[1].info.run_id]
    run, client = found[1], runs.client
    assert run.info.run_name == "#1 code_size=8"
    assert float(run.data.params["model.l1_weight"]) == 4e-6
    assert f"torch {torch.__version__.partition('+')[0]}" in run.data.tags["versions"]
    assert len(run.data.tags["data.fingerprint"]) == 16
    assert [point.step for point in client.get_metric_history(run.info.run_id, "val/noisy_mse")] == [1, 2, 3]
    assert np.array(Image.open(client.download_artifacts(run.info.run_id, "samples.png"))).std() > 20
    assert found[-1].data.tags["winner.trial"] == "1"
    assert "trials.csv" in [artifact.path for artifact in client.list_artifacts(found[-1].info.run_id)]
    assert not [path for path in workdir.rglob("*") if path.suffix in (".pkl", ".pt", ".ckpt", ".pth")]

    rerun = sweep(file=client.download_artifacts(run.info.run_id, "config.yaml"))
    assert rerun.winner.scores["val/mse"] == pytest.approx(table["val/mse"][1], rel=1e-3)


def test_the_saved_model_is_the_one_that_was_scored(sweep, runs, digits):
    results = sweep("name=best", "optimizer.lr=0.05", "trainer.patience=3", "trainer.max_epochs=200")
    trial, folder = results.winner, results.folder
    assert trial.scores["epoch"] == trial.replicates[0].epoch - 3
    run = runs("best")[0].info.run_id
    steps = [point.step for point in runs.client.get_metric_history(run, "val/mse")]
    assert steps == list(range(1, trial.replicates[0].epoch + 1))
    arrays = load_file(folder.checkpoint(trial, trial.replicates[0]))
    weights = {name.removeprefix("weights/"): array for name, array in arrays.items()}
    model = restore([trial_spec(folder.ledger.config(0)).model], digits.domain, [weights])
    val = torch.tensor(digits.split("val").take(slice(None)))
    error = (model(val[None]) - val).square().mean().item()
    assert [trial.scores["val/mse"], runs("best")[0].data.metrics["val/mse"]] == pytest.approx(
        [error] * 2, rel=1e-4
    )


def test_logging_is_batched_whatever_the_number_of_steps(sweep, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///" + str(Path("other.db").absolute()))
    calls, log_batch = [], MlflowClient.log_batch

    def counted(self, run_id, metrics=(), *rest, **options):
        calls.append([metric for metric in metrics if metric.key == "train/loss" and not metric.model_id])
        return log_batch(self, run_id, metrics, *rest, **options)

    monkeypatch.setattr(MlflowClient, "log_batch", counted)
    sweep(*SMALL, "data.batch_size=4")
    assert sum(map(len, calls)) == 3
    assert len(calls) < 12


def test_the_embedded_store_holds_what_mlflows_client_would_have_written(sweep, workdir, monkeypatch):
    def stored(uri):
        client = MlflowClient(uri)
        for run in client.search_runs(["1"], "tags.trial != '-1'", order_by=["tags.trial"]):
            info, data = run.info, run.data
            curves = {
                key: [(point.step, point.value) for point in client.get_metric_history(info.run_id, key)]
                for key in data.metrics
            }
            files = [artifact.path for artifact in client.list_artifacts(info.run_id)]
            facts = info.run_name, info.status, info.user_id, info.lifecycle_stage, bool(info.end_time)
            yield facts, data.metrics, data.params, data.tags, curves, files

    request = (
        "name=both",
        *SMALL,
        "optimizer.name=sgd",
        "optimizer.lr=0.1,1e38",
        "model.output_activation=linear",
    )
    assert [trial.state for trial in sweep(*request).trials] == ["COMPLETE", "FAIL"]
    monkeypatch.setenv("MLFLOW_TRACKING_URI", other := f"sqlite:///{workdir}/other.db")
    sweep(*request)
    in_bulk = list(stored(f"sqlite:///{workdir}/mlflow.db"))
    assert len(in_bulk) == 2
    assert in_bulk == list(stored(other))


def test_long_values_and_odd_keys_survive(sweep, runs, workdir):
    callback = {
        "_target_": "pytorch_lightning.callbacks.ModelCheckpoint",
        "dirpath": "saved",
        "filename": "x",
    }
    config = {"trainer": {"max_epochs": 1, "callbacks": {"odd(key)*é": callback}}, "model.family": "f" * 9000}
    (workdir / "odd.yaml").write_text(yaml.dump(config))
    sweep(file="odd.yaml")
    run = runs("odd")[0]
    with open(runs.client.download_artifacts(run.info.run_id, "config.yaml"), "rb") as file:  # noqa: PTH123
        assert yaml.safe_load(file)["model"]["family"] == "f" * 9000
    assert run.info.status == "FINISHED"
    assert torch.load("saved/x.ckpt", weights_only=True)["global_step"] == 21


def test_lightnings_early_stopping_callback_ends_its_trial(sweep):
    stopper = "{_target_:pytorch_lightning.callbacks.EarlyStopping,monitor:val/mse,min_delta:1,patience:2}"
    results = sweep("model.code_size=2,3", f"trainer.callbacks.stop={stopper}")
    assert [(trial.state, trial.scores["epoch"]) for trial in results.trials] == [("COMPLETE", 3)] * 2


def test_help_cfg_and_config_errors(cli, workdir):
    assert "sparse" in cli("train", "--help").stdout
    config = yaml.safe_load(cli("train", "model=sparse", "--cfg", "job", "model.code_size=5").stdout)
    assert (config["model"]["code_size"], config["model"]["code_activation"]) == (5, "relu")
    assert "Add -m" in cli("train", "model.code_size=2,4", code=2).stderr
    assert "Did you mean 'tradeoff'" in cli("sweep", "tradeof", code=2).stderr
    assert "no sweep 'x'" in cli("status", "x", code=1).stderr


def write_idx(folder, suffix):
    folder.mkdir()
    rng = np.random.default_rng(0)
    for name, shape in zip(Mnist.file_names, [(50, 4, 5), (50,), (7, 4, 5), (7,)], strict=True):
        raw = (
            struct.pack(f">HBB{len(shape)}I", 0, 8, len(shape), *shape)
            + rng.integers(0, 10, shape, np.uint8).tobytes()
        )
        (folder / f"{name}{suffix}").write_bytes(gzip.compress(raw) if suffix else raw)
    return Mnist(root=str(folder))


def test_idx_files_load_plain_or_gzipped_and_damage_is_named(tmp_path):
    plain, zipped = (
        prepare(write_idx(tmp_path / n, s), tmp_path / "cache") for n, s in (("a", ""), ("b", ".gz"))
    )
    assert plain.folder == zipped.folder
    assert [len(plain.split(name)) for name in ("train", "val", "test")] == [45, 5, 7]
    assert plain.domain.shape == (1, 4, 5)
    broken = tmp_path / "b/t10k-images-idx3-ubyte.gz"
    broken.write_bytes(broken.read_bytes()[:-20])
    with pytest.raises(DataError, match=broken.name):
        prepare(Mnist(root=str(tmp_path / "b")), tmp_path / "cache")


def test_a_download_that_hangs_times_out_and_says_where_the_files_go(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(
            "torchvision.datasets.FashionMNIST.mirrors", [f"http://127.0.0.1:{silent.getsockname()[1]}/"]
        )
        with pytest.raises(DataError, match=rf"not in {tmp_path}.*timed out.*train-images-idx3-ubyte"):
            prepare(FashionMnist(root=str(tmp_path), download_timeout=0.2), tmp_path / "cache")


@pytest.mark.slow
def test_each_searched_key_does_its_job_on_fashion_mnist(sweep):
    grid = ("model.code_size=4,32", "model.l1_weight=1e-6,1e-3", "model.noise_factor=0,0.4")
    table = sweep("model=sparse", "data=fashion_mnist", "trainer.max_epochs=2", *grid).table()
    for key, metric in zip(grid, ("val/mse", "val/active_units", "val/noisy_mse"), strict=True):
        key = key.partition("=")[0]
        smaller, larger = (group[metric].to_numpy() for _, group in table.groupby(key))
        assert (larger < smaller).all(), key
