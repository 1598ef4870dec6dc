"""One table model and one image model, used through every verb and in every form."""

import base64
import contextlib
import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
import torch
from mlflow.exceptions import MlflowException
from mlflow.pyfunc.scoring_server import invocations
from PIL import Image
from sensors import readings
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score

import aesweep
from aesweep.errors import AesweepError
from aesweep.evaluation.selection import evaluate
from aesweep.loaders import SplitLoader
from aesweep.models.autoencoder import Autoencoder
from aesweep.spec import ModelSpec, TrialSpec
from aesweep.store.folder import SweepFolder
from aesweep.tasks.registry import metrics_with

DIGITS = load_digits().images.astype(np.float32)
NUMBERS = ["volts", "amps", "watts", "turns"]


def with_faults(table, count):
    """Each faulty `watts` is an ordinary value, which only the other columns contradict."""
    table = table.assign(state="ok")
    chosen = table.index[table.amps < 2][:count]
    table.loc[chosen, ["watts", "state"]] = 1000.0, "fault"
    return table


@pytest.fixture(scope="module")
def trained(template, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "work"
    shutil.copytree(template, folder)
    with contextlib.chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        table, brief = with_faults(readings(900, 0), 30), {"max_epochs": 2, "steps_per_epoch": 100}
        noises = {"model.noise_factor": [0.1, 0.3, 1.0]}
        aesweep.sweep("anomaly", data=table, labels="state", space=noises, trainer=brief, quiet=True)
        aesweep.sweep(
            "name=digits",
            ["model=variational,unet", "trainer.max_epochs=12", "optimizer.lr=3e-3"],
            evaluation={"metrics": ["bytes", "coded_mse"]},
            quiet=True,
        )
    return folder


@pytest.fixture
def here(trained, tmp_path, monkeypatch):
    """A copy of the working folder, which is a move as far as its stored paths go."""
    shutil.copytree(trained, tmp_path / "moved")
    monkeypatch.chdir(tmp_path / "moved")
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    return tmp_path / "moved"


def test_the_detector_finds_faults_and_names_the_faulty_column(here):
    trials = SweepFolder("anomaly").ledger.trials()
    model, table = aesweep.load("anomaly"), with_faults(readings(2000, 1), 40)
    assert sorted(model.bundle.card.trials) == [0, 1, 2]
    assert model.bundle.group("detector")["test/auroc"] > 0.99
    assert trials[1].test_scores["test/average_precision"] > 0.9
    scored, faulty = model.score(table, parts=True), table.state == "fault"
    assert roc_auc_score(faulty, scored.score) > 0.99
    assert scored.flag[faulty].all() and scored.flag[~faulty].mean() < 0.05
    assert set(scored.cause_1[faulty]) == {"watts"}
    assert scored.id.tolist() == table.id.tolist()
    np.testing.assert_allclose(scored.filter(like="score:").sum(axis=1), scored.score, rtol=1e-5)


def test_the_identity_has_the_least_error_and_separates_nothing(here):
    folder = SweepFolder("anomaly")
    dataset = folder.dataset()
    size = dataset.domain.features
    identity = Autoencoder([ModelSpec(hidden=(), code_size=size)], dataset.domain).requires_grad_(False)
    for name, tensor in identity.named_parameters():
        tensor.copy_(torch.eye(size) if name.endswith("weight") else 0)
    loader = SplitLoader(dataset, "val", torch.device("cpu"), torch.float32)
    (scores,) = evaluate(
        identity, loader, TrialSpec(metrics=metrics_with(None)), ["mse", "separation"], lambda: None
    )
    assert (scores["val/mse"], scores["val/separation"]) == (0, 0.5)
    assert all(trial.scores["val/separation"] > 0.7 for trial in folder.ledger.trials())


def test_a_row_scores_the_same_in_every_form(here, trained):

    table = readings(1500, 2)
    table.loc[3, "volts"], table.loc[4, "gear"] = np.nan, None
    model = aesweep.load("anomaly")
    expected = model.score(table).score.to_numpy()
    table.to_csv("rows.csv", index=False)
    model.score("rows.csv", "scores.csv")
    model.score("rows.csv", "scores.npy")
    model.export("exported")
    uri = aesweep.register("anomaly", "meters", "champion")
    assert uri == "models:/meters@champion" and aesweep.register("anomaly", "meters") == "models:/meters/1"
    summary = SweepFolder("anomaly").ledger.run_ids()[-1]
    location = mlflow.MlflowClient(f"sqlite:///{here}/mlflow.db").get_model_version_download_uri(
        "meters", "1"
    )
    assert str(trained) not in location
    shutil.rmtree("outputs")
    forms = {
        "csv": pd.read_csv("scores.csv").score,
        "npy": np.load("scores.npy"),
        "reordered": model.score(table.iloc[::-1, ::-1]).score.sort_index(),
        "alone": np.r_[model.score(table[:1]).score, model.score(table[1:]).score],
        "exported": aesweep.load("exported").score(table).score,
        "alias": aesweep.load(uri).score(table).score,
        "run": aesweep.load(f"runs:/{summary}/winner").score(table).score,
        "pyfunc": mlflow.pyfunc.load_model(location).predict(table).score,
    }
    for name, scores in forms.items():
        np.testing.assert_allclose(scores, expected, rtol=1e-3, err_msg=name)
    assert not [path for path in Path("mlruns").rglob("*") if path.suffix in (".pkl", ".pt", ".pth")]


def test_reconstruction_is_in_the_users_units_and_is_what_the_trial_scored(here):
    table = readings(200, 3).set_index(pd.RangeIndex(500, 700))
    rebuilt = aesweep.load("anomaly/1").reconstruct(table)
    assert rebuilt.index.equals(table.index) and rebuilt.id.equals(table.id)
    assert (rebuilt.gear == table.gear).mean() > 0.9
    assert ((rebuilt[NUMBERS] - table[NUMBERS]).abs().mean() < 0.2 * table[NUMBERS].std()).all()
    folder = SweepFolder("digits")
    val = 16 * folder.dataset().split("val").take(slice(None))
    for trial in folder.ledger.trials():
        error = np.square((aesweep.load(f"digits/{trial.number}").denoise(val) - val) / 16).mean()
        assert error == pytest.approx(trial.scores["val/mse"], rel=1e-4)


def test_a_compressed_file_has_the_bytes_and_error_that_the_sweep_measured(here):
    folder, model = SweepFolder("digits"), aesweep.load("digits")
    scores, val = folder.ledger.trial(0).scores, 16 * folder.dataset().split("val").take(slice(None))
    done = model.compress(val, "val.aesz")
    assert done.bytes == Path("val.aesz").stat().st_size
    assert done.bytes - 58 == pytest.approx(scores["val/bytes"] * len(val), abs=8)
    error = np.square((model.decompress("val.aesz").reshape(val.shape) - val) / 16).mean()
    assert error == pytest.approx(done.mse, rel=1e-4) == pytest.approx(scores["val/coded_mse"], rel=1e-2)
    coarse = model.compress(val, "coarse.aesz", coarseness=3)
    assert coarse.bytes < done.bytes and coarse.mse > done.mse
    with pytest.raises(AesweepError, match="another model"):
        aesweep.load("anomaly").decompress("val.aesz", "wrong.csv")
    assert not Path("wrong.csv").exists()


def test_ids_and_file_names_survive_compression(here):
    table, model = readings(50, 4), aesweep.load("anomaly")
    model.compress(table, "rows.aesz")
    assert model.decompress("rows.aesz").id.tolist() == table.id.tolist()
    Path("in/a").mkdir(parents=True)
    for name, digit in zip(["in/a/é.png", "in/b.png"], DIGITS, strict=False):
        Image.fromarray((digit * 15).astype(np.uint8)).save(name)
    aesweep.load("digits").compress("in", "in.aesz")
    aesweep.load("digits").decompress("in.aesz", "out")
    assert sorted(path.as_posix() for path in Path("out").rglob("*.png")) == ["out/a/é.png", "out/b.png"]


def test_samples_resemble_the_data_and_follow_their_seed(here):
    rows = aesweep.load("anomaly/1").sample(500)
    assert rows.watts.mean() == pytest.approx(690, rel=0.1) and rows.watts.corr(rows.amps) > 0.95
    model = aesweep.load("digits")
    for mixture in (False, True):
        images = model.sample(300, seed=1, mixture=mixture)
        assert np.abs(images.mean(0) - DIGITS.mean(0)).mean() < 0.6 and images.std(0).mean() > 1
    assert np.array_equal(model.sample(3), model.sample(3))
    assert not np.array_equal(model.sample(3), model.sample(3, seed=1))


def test_a_unets_code_is_never_used(here):
    model = aesweep.load("digits/1")
    for call in (lambda: model.encode(DIGITS), lambda: model.compress(DIGITS, "x"), model.sample):
        with pytest.raises(AesweepError, match="skips"):
            call()


def test_the_input_is_never_overwritten_and_a_failure_leaves_nothing(here):
    model, table = aesweep.load("anomaly"), readings(20, 5)
    table.to_csv("rows.csv", index=False)
    Path("link.csv").symlink_to("rows.csv")
    table.astype({"amps": object}).replace({table.amps[19]: "oops"}).to_csv("bad.csv", index=False)
    Path("old.csv").write_text("kept")
    before = {path: path.is_file() and path.read_bytes() for path in here.iterdir()}
    for verb in (model.encode, model.reconstruct, model.score, model.compress):
        for output in ("rows.csv", "link.csv", "outputs/../rows.csv", "."):
            with pytest.raises(AesweepError, match="would change the input"):
                verb("rows.csv", output)
        with pytest.raises(AesweepError, match="oops"):
            verb("bad.csv", "old.csv")
        with pytest.raises(AesweepError, match="Cannot write"):
            verb("rows.csv", "old.csv/inner.csv")
    with pytest.raises(AesweepError, match="exists"):
        model.export("outputs")
    assert {path: path.is_file() and path.read_bytes() for path in here.iterdir()} == before


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("digit", "Did you mean 'digits'"),
        ("digits/7", "no trial 7"),
        ("digits/best", "a trial's number"),
        ("outputs", "model.json"),
        ("models:/nothing@champion", "nothing"),
    ],
)
def test_a_wrong_model_is_named(here, model, message):
    with pytest.raises(AesweepError, match=message):
        aesweep.load(model)


def test_an_exported_folder_is_checked_and_cannot_name_code_to_run(here):
    aesweep.load("digits").export("exported")
    path = Path("exported/model.json")
    card = json.loads(path.read_text())
    calling = [card["specs"][0] | {"network": {"_target_": "os.mkdir", "path": "called"}}]
    changes = {"format 3": {"format": 3}, "damaged": {"checksum": ""}, "os.mkdir": {"specs": calling}}
    for message, change in changes.items():
        path.write_text(json.dumps(card | change))
        with pytest.raises(AesweepError, match=message):
            aesweep.load("exported")
    assert not Path("called").exists()


def test_without_the_data_the_winner_is_whole_and_another_trial_says_what_it_lacks(here):
    shutil.rmtree("outputs/.data")
    assert len(aesweep.load("anomaly").score(readings(3, 6))) == 3
    model = aesweep.load("anomaly/0")
    assert len(model.encode(readings(3, 6))) == 3
    with pytest.raises(AesweepError, match="command again"):
        model.score(readings(3, 6))


def test_the_command_gives_pythons_result_without_lightning(here):
    np.save("digits.npy", DIGITS)
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "aesweep",
        "encode",
        "digits",
        "digits.npy",
        "-o",
        "c.csv",
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "lightning" not in done.stderr and "mlflow" not in done.stderr
    np.testing.assert_allclose(pd.read_csv("c.csv"), aesweep.load("digits").encode(DIGITS), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["anomaly", "digits", "digits/1"])
def test_onnx_gives_the_same_outputs(here, name):
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    model = aesweep.load(name)
    model.export("model.onnx")
    assert b"site-packages" not in Path("model.onnx").read_bytes()
    session = onnxruntime.InferenceSession("model.onnx")
    notes = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}

    def as_numbers(raw):
        if not isinstance(raw, pd.DataFrame):
            return raw
        positions = {category: n for n, category in enumerate(notes["categories"]["gear"])}
        return raw.assign(gear=raw.gear.map(positions))[notes["columns"]].to_numpy(np.float32)

    table = readings(40, 7)
    table.loc[3, "volts"], table.loc[4, "gear"] = np.nan, None
    for raw in (table, table[:1]) if name == "anomaly" else (DIGITS[:40], DIGITS[:1]):
        rebuilt, scores, *code = session.run(None, {"input": as_numbers(raw)})
        np.testing.assert_allclose(rebuilt, as_numbers(model.reconstruct(raw)), rtol=1e-4, atol=1e-3)
        np.testing.assert_allclose(scores, model.score(raw).score, rtol=1e-2)
        assert bool(code) == (name != "digits/1")
        for each in code:
            np.testing.assert_allclose(each, model.encode(raw), atol=1e-4)


@pytest.mark.slow
def test_the_served_model_answers(here):
    import socket
    import time

    import psutil
    import requests

    uri, table = aesweep.register("anomaly", "meters", "champion"), readings(5, 8)
    table.loc[1, "turns"], table.loc[2, "volts"] = np.nan, np.nan
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    serve = f"PATH={Path(sys.executable).parent}:$PATH exec mlflow models serve --env-manager local"
    server = psutil.Popen(["bash", "-c", f"{serve} -m {uri} -h 127.0.0.1 -p {port}"])
    session, url = requests.Session(), f"http://127.0.0.1:{port}"
    session.trust_env = False
    try:
        for _ in range(240):
            with contextlib.suppress(requests.ConnectionError):
                if server.poll() is not None or session.get(f"{url}/ping").ok:
                    break
            time.sleep(0.5)
        rows = {"dataframe_records": json.loads(table.to_json(orient="records"))}
        scored, coded, refused = (
            session.post(f"{url}/invocations", json=rows | {"params": params})
            for params in ({}, {"output": "encode"}, {"output": "export"})
        )
    finally:
        for process in [*server.children(recursive=True), server]:
            process.kill()
        server.wait()
    model = aesweep.load("anomaly")
    assert scored.ok, scored.text
    np.testing.assert_allclose(
        pd.DataFrame(scored.json()["predictions"]).score, model.score(table).score, 1e-3
    )
    np.testing.assert_allclose(coded.json()["predictions"], model.encode(table), atol=1e-4)
    assert refused.status_code == 400 and "no output 'export'" in refused.text


def test_python_sweeps_arrays_resumes_and_logs_one_model(workdir):

    values = np.random.default_rng(0).normal(size=(200, 3)) @ np.diag([1, 10, 100]) @ np.eye(3, 5)
    values = values + np.arange(5)
    settings = {"data": values, "space": {"model.code_size": [1, 3]}, "quiet": True}
    first, again = (aesweep.sweep({"model": "standard"}, "trainer.max_epochs=10", **settings) for _ in "12")
    assert first.winner.point == {"model.code_size": 3}
    pd.testing.assert_frame_equal(first.trials, again.trials)
    client = mlflow.MlflowClient(f"sqlite:///{workdir}/mlflow.db")
    (logged,) = client.search_logged_models([client.get_experiment_by_name(first.name).experiment_id])
    served = mlflow.pyfunc.load_model(logged.artifact_location)
    np.testing.assert_allclose(served.predict(values), first.model.reconstruct(values), atol=1e-4)
    with pytest.raises(AesweepError, match=r"Pass data="):
        aesweep.sweep(values)


@pytest.mark.slow
def test_a_script_needs_no_main_guard(workdir):
    Path("script.py").write_text(
        "import aesweep\nprint('begun')\n"
        "done = aesweep.sweep('model.code_size=1,16', 'trainer.max_epochs=5', quiet=True)\n"
        "print(done.winner.number, done.model.sample(2).shape)"
    )
    done = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["begun", "1 (2, 8, 8)"]


def test_a_wide_table_and_image_files_are_served_and_no_path_is_read(workdir):
    draw = np.random.default_rng(0)
    frame = pd.DataFrame(draw.normal(size=(80, 120))).add_prefix("x").assign(kind=draw.choice(["a", "b"], 80))
    pixels = draw.integers(0, 256, (30, 40, 40, 3), np.uint8)
    for name, data in (("wide", frame), ("large", pixels)):
        aesweep.sweep("trainer.max_epochs=1", data=data, name=name, quiet=True)
    frame.to_csv("secret.csv", index=False)
    Image.fromarray(pixels[0]).save("one.png")

    def ask(name, **body):
        model = mlflow.pyfunc.load_model(aesweep.register(name))
        answer = invocations(json.dumps(body), "application/json", model, model.metadata.get_input_schema())
        return json.loads(answer.response)["predictions"]

    expected, rows = aesweep.load("wide").reconstruct(frame[:2]), frame[:2].to_dict("records")
    for body in ({"dataframe_records": rows}, {"inputs": rows}, {"inputs": frame[:2].to_dict("list")}):
        pd.testing.assert_frame_equal(pd.DataFrame(ask("wide", **body)), expected)
    (text,) = ask("large", inputs=[base64.b64encode(Path("one.png").read_bytes()).decode()])
    rebuilt = np.asarray(Image.open(io.BytesIO(base64.b64decode(text))), float)
    np.testing.assert_allclose(rebuilt, ask("large", inputs=pixels[:1].tolist())[0], atol=0.51)
    for name, path in (("wide", "secret.csv"), ("large", "one.png")):
        with pytest.raises(MlflowException, match=r"real numbers|in Base64"):
            ask(name, inputs=path)
