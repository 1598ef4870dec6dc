"""`auto` and `retrain`, as users run them."""

import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import aesweep
from aesweep.data.ratings.reading import holds_ratings
from aesweep.errors import AesweepError

BRIEF = "sweep.timeout=2"
SHORT = ("trainer.max_epochs=2", "trainer.steps_per_epoch=30")


def spiral(rows=400, seed=0):
    """Eight columns that two numbers describe, and a category."""
    random = np.random.default_rng(seed)
    angle, height = random.uniform(0, 5, rows), random.normal(size=rows)
    columns = [np.sin(angle), np.cos(angle), angle, angle**2, height, -height, height + angle, 3 * height]
    frame = pd.DataFrame(np.transpose(columns) + random.normal(0, 0.02, (rows, 8)), columns=list("abcdefgh"))
    return frame.assign(side=np.where(angle > 2.5, "far", "near"))


def test_auto_ends_with_the_sizes_a_recommendation_and_commands_that_work(cli):
    spiral().to_csv("my beans (1).csv", index=False)
    said = cli("auto", "my beans (1).csv", "sweep.timeout=6").stdout
    assert "Recommended code size: 2 " in said and "PCA" in said.partition("code size ")[2]
    assert Path("outputs/my_beans_1/sweep.yaml").read_text() in said
    cli(*shlex.split(said.splitlines()[-1].replace("INPUT", "'my beans (1).csv'"))[1:])
    assert list(pd.read_csv("codes.csv")) == ["code_0", "code_1"]
    assert "Resuming my_beans_1" in cli("sweep", "outputs/my_beans_1/sweep.yaml").stdout


@pytest.mark.slow
def test_each_purpose_gets_its_own_name_and_verb(workdir, capsys):
    frame = spiral()
    codes = aesweep.auto(frame, BRIEF, quiet=True)
    assert (codes.sizes["val/mse"] <= codes.sizes["PCA"] + 1e-6).all() and not capsys.readouterr().out
    assert aesweep.auto(frame, BRIEF, quiet=True).name == codes.name == "DataFrame"
    for purpose, verb in (("denoising", "denoise"), ("anomalies", "score"), ("compression", "compress")):
        done = aesweep.auto(frame, BRIEF, *SHORT, for_=purpose)
        assert done.name == f"DataFrame-{purpose}"
        assert f"aesweep {verb} {done.name}" in capsys.readouterr().out


@pytest.mark.slow
def test_a_folder_of_images_is_denoised_and_retrained_on_larger_ones(workdir):
    for folder, side in (("small", 16), ("large", 24)):
        Path(folder).mkdir()
        for n in range(40):
            Image.new("L", (side, side), 6 * n).save(f"{folder}/{n}.png")
    done = aesweep.auto("small", BRIEF, for_="denoising", quiet=True)
    assert done.winner.family == "unet"
    again = aesweep.retrain("small", *SHORT, data="large", name="again", quiet=True)
    assert again.model.bundle.domain.shape == (1, 16, 16)


@pytest.mark.parametrize(
    ("header", "levels", "expected"),
    [
        (["userId", "movieId", "rating"], 5, True),
        (False, 5, True),
        (False, 500, False),
        (list("xyz"), 5, False),
    ],
)
def test_ratings_are_told_from_other_tables(tmp_path, header, levels, expected):
    random = np.random.default_rng(0)
    user, item = np.nonzero(random.random((40, 30)) < 0.5)
    table = pd.DataFrame({"u": user + 1, "i": item + 5, "r": random.integers(1, levels + 1, len(user))})
    table.to_csv(tmp_path / "t.csv", header=header, index=False)
    assert holds_ratings(str(tmp_path / "t.csv")) == expected


def test_multirun_without_a_space_says_so(cli):
    assert "Nothing is searched" in cli("train", "-m", "--cfg", "job").stderr
    assert not cli("train", "-m", "model.code_size=2,3", "--cfg", "job").stderr


@pytest.fixture
def first(workdir):
    spiral().to_csv("may.csv", index=False)
    return aesweep.sweep("model.code_size=2", "trainer.max_epochs=10", data="may.csv", name="may", quiet=True)


def test_retraining_starts_from_the_weights_on_another_file_and_on_all_rows(first, cli):
    june = spiral(seed=1).query("side == 'far'").assign(extra=lambda rows: rows.a * 7)
    june[june.columns[::-1]].to_csv("june.csv", index=False)
    still = ("optimizer.lr=1e-12", "trainer.max_epochs=1")
    assert "beginning" not in cli("retrain", "may", "name=june", "data.path=june.csv", *still).stdout
    np.testing.assert_allclose(aesweep.load("june").encode(june), first.model.encode(june), atol=1e-4)

    longer = aesweep.retrain("may", "trainer.max_epochs=30", name="longer", quiet=True)
    assert longer.winner.scores["val/mse"] < 0.8 * first.winner.scores["val/mse"]
    whole = aesweep.retrain("may/0", "data.all_rows=true", *SHORT, name="whole", quiet=True)
    assert len(whole.results.folder.dataset().split("train")) == 400


def test_retraining_says_what_stands_in_its_way(first, capsys):
    first.model.export("copy")
    for model, overrides, words in (
        ("may", (), "name=NEW"),
        ("may", ("name=x", "model.code_size=3"), "fit only its own model.code_size"),
        ("may", ("name=x", "data.val_fraction=0"), "data.all_rows=true"),
        ("copy", ("name=x",), "data.path=FILE"),
    ):
        with pytest.raises(AesweepError, match=words):
            aesweep.retrain(model, overrides)
    with pytest.raises(AesweepError, match="'c'"):
        aesweep.retrain("may", data=spiral().drop(columns="c"), name="x")
    aesweep.retrain("copy", *SHORT, data=spiral().replace("far", "beyond"), name="other")
    assert "(side=beyond, side=far), so its settings train from the beginning" in capsys.readouterr().out


@pytest.mark.slow
def test_a_detector_is_retrained_whole_and_its_threshold_rows_stay_apart(workdir):
    frame = spiral()
    first = aesweep.auto(frame, *SHORT, for_="anomalies", quiet=True)
    again = aesweep.retrain(first.name, "optimizer.lr=1e-12", name="again", quiet=True)
    assert len(again.model.bundle.specs) == 4
    np.testing.assert_allclose(again.model.score(frame).score, first.model.score(frame).score, rtol=1e-2)
    whole = aesweep.retrain(first.name, "data.all_rows=true", name="whole", quiet=True)
    assert len(whole.results.folder.dataset().split("train")) == 360
