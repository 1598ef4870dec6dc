"""What the release at commit e463ed3 stored, as `make_v1.py` made it, still opens."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import aesweep
from aesweep.config.autoencoder import AutoencoderPlan
from aesweep.config.request import Request
from aesweep.errors import ConfigError
from aesweep.search.run import run
from aesweep.store.folder import SweepFolder
from aesweep.store.results import Results
from aesweep.store.storage import Storage
from aesweep.tasks.registry import metrics_with

STORED = Path(__file__).parent / "v1"
EXPECTED, ENDINGS = np.load(STORED / "expected.npz"), json.loads((STORED / "endings.json").read_text())
NUMBERS = ["volts", "amps", "watts"]


@pytest.fixture(autouse=True)
def stored(workdir):
    shutil.copytree(STORED, workdir, dirs_exist_ok=True)


def assert_as_released(values, name):
    np.testing.assert_allclose(values, EXPECTED[name], rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("name", ["finished", "exported/table", "exported again"])
def test_a_table_model_and_its_compressed_file(name):
    aesweep.load("exported/table").export("exported again")
    model = aesweep.load(name)
    assert_as_released(model.encode("meters.csv"), "table_codes")
    assert_as_released(model.score("meters.csv").score, "table_scores")
    assert_as_released(model.sample(5)[NUMBERS], "table_samples")
    restored = model.decompress("meters.aesz")
    assert_as_released(restored[NUMBERS], "decompressed")
    assert restored.id.tolist() == [f"m{n}" for n in range(240)]


def test_an_image_model():
    model = aesweep.load("exported/images")
    assert_as_released(model.encode("images.npy"), "image_codes")
    assert_as_released(model.score("images.npy").score, "image_scores")


@pytest.mark.parametrize("name", ["ratings", "exported/ratings", "exported again"])
def test_a_ratings_model(name):
    aesweep.load("exported/ratings").export("exported again")
    assert_as_released(aesweep.load(name).predict("ratings.csv"), "predictions")


def test_a_trial_that_was_never_used_becomes_a_model():
    scored = aesweep.load("finished/1").score("meters.csv")
    assert scored.score[::20].median() > 2 * scored.score.median()


def test_the_reports_rebuild_without_the_data(cli):
    shutil.rmtree("outputs/.data")
    for name, words in (("finished", "AUROC"), ("ratings", "biases alone")):
        cli("report", name)
        assert words in Path("outputs", name, "report.html").read_text()
    assert cli("status").stdout.count("stopped") == 2


@pytest.mark.parametrize(("key", "cache"), [("interrupted", True), ("interrupted", False), ("unnamed", True)])
def test_an_interrupted_sweep_ends_as_it_would_have(sweep, key, cache):
    if not cache:
        shutil.rmtree("outputs/.data")
    results = sweep(*ENDINGS[key]["command"][2:])
    assert results.sweep.name == ENDINGS[key]["name"]
    assert [trial.scores["val/mse"] for trial in results.trials] == pytest.approx(
        ENDINGS[key]["val/mse"], rel=0.02
    )


def test_a_shipped_sweep_file_keeps_the_settings_that_it_had(sweep):
    former = AutoencoderPlan(request_for("quickstart", "sweep.n_trials=2"), metrics_with, defaults=1)
    begun = run(former, Storage(), quiet=True)
    resumed = sweep("sweep.n_trials=3", "sweep.confirm_seeds=0", file="quickstart")
    assert resumed.sweep.id == begun.sweep.id
    config = resumed.folder.ledger.config(2)
    assert (config["optimizer"]["name"], config["optimizer"]["lr"]) == ("adam", 3e-3)
    assert (config["trainer"]["max_epochs"], config["model"]["linear_path"]) == (54, False)
    with pytest.raises(ConfigError, match="name: was adam"):
        sweep("optimizer.name=soap", file="quickstart")


def request_for(file, *overrides):
    request = Request()
    request.add_file(file)
    request.add_overrides([*overrides, "sweep.confirm_seeds=0"])
    return request


def test_a_stored_model_is_retrained():
    again = aesweep.retrain("finished", "trainer.max_epochs=5", name="again", quiet=True)
    assert not again.model.bundle.specs[0].linear_path
    assert again.results.folder.ledger.curve(again.winner)[0]["val/mse"] < 1.5 * first_error("finished")


@pytest.mark.parametrize("key", ["interrupted", "unnamed"])
def test_a_stored_sweep_goes_on_without_retyping(key):
    done = aesweep.continue_(ENDINGS[key]["name"], quiet=True)
    assert not any(trial.apart for trial in done.results.trials)
    assert [trial.scores["val/mse"] for trial in done.results.trials] == pytest.approx(
        ENDINGS[key]["val/mse"], rel=0.02
    )


def first_error(name):
    return Results(SweepFolder(name)).winner.scores["val/mse"]
