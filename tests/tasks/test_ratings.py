import io
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import aesweep
from aesweep.data.ratings.codec import RatingsFormat
from aesweep.data.ratings.known import Biases, Ratings
from aesweep.data.ratings.source import RatingsSource
from aesweep.data.source import prepare
from aesweep.errors import DataError
from aesweep.loaders import SplitLoader
from aesweep.models.autoencoder import Autoencoder
from aesweep.models.batch import Batch
from aesweep.models.networks import autorec
from aesweep.spec import Domain, ModelSpec
from aesweep.tasks.ratings.verbs import Recommender


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def ratings():
    """Two tastes that biases cannot express, and some users who rated once."""
    rng = np.random.default_rng(0)
    users, items = np.nonzero(rng.random((150, 60)) < 0.4)
    users, items = np.append(users, np.arange(150, 250)), np.append(items, rng.integers(0, 60, 100))
    values = 2.5 + np.where(users % 2 == items % 2, 1, -1) + items / 60 + rng.normal(0, 0.4, len(users))
    table = pd.DataFrame(
        {"user": users, "item": [f"{n:04}" for n in items], "rating": values.round().clip(0, 5)}
    )
    return table.sample(frac=1, random_state=0).reset_index(drop=True)


def load(content, **settings):
    Path("r.data").write_text(content)
    return prepare(RatingsSource(path="r.data", **settings), Path("cache"))


def rmse(predicted, actual):
    return np.sqrt(np.square(predicted - actual).mean())


LAYOUTS = {
    "100K": lambda t: t.assign(time=881250949).to_csv(sep="\t", header=False, index=False),
    "1M": lambda t: t.assign(time=881250949).to_csv(header=False, index=False).replace(",", "::"),
    "latest": lambda t: t.assign(time=1).to_csv(
        header=["userId", "movieId", "rating", "timestamp"], index=False
    ),
    "reordered": lambda t: t.iloc[:, ::-1].to_csv(sep=";", decimal=",", header=["Stars", "ISBN", "User-ID"]),
    "other names": lambda t: t.to_csv(header=["who", "what", "how much"], index=False),
    "spaces": lambda t: t.to_csv(sep=" ", header=False, index=False),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_ratings(ratings, layout):
    assert load(LAYOUTS[layout](ratings)).fingerprint == load(ratings.to_csv(index=False)).fingerprint


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text + "7,0003,good\n", r"line \d+: column 'rating' has 'good'"),
        (lambda text: text + ",0003,4\n", "every rating needs its user"),
        (lambda text: "user,item\n1,2\n", "no column for the rating"),
        (lambda text: "1,5,881250949\n2,7,881250999\n", "look like times"),
        (lambda text: "1,5,1\n2,7,1\n", "one value"),
    ],
)
def test_bad_ratings_are_refused(ratings, change, message):
    with pytest.raises(DataError, match=message):
        load(change(ratings.to_csv(index=False)))


def test_a_pair_counts_once(ratings):
    note = load(pd.concat([ratings, ratings[:7]]).to_csv(index=False)).description.note
    assert note.startswith(f"{len(ratings):,} ratings")
    assert "7 ratings were replaced" in note


@pytest.mark.parametrize("by", ["item", "user"])
def test_held_out_ratings_are_all_scored_and_never_inputs(ratings, by):
    dataset = load(ratings.to_csv(index=False), by=by, val_fraction=0.2)
    for name, share in (("val", 0.2), ("test", 0.1)):
        loader = SplitLoader(dataset, name, torch.device("cpu"), torch.float32)
        batch = loader.batch(slice(None), 1, (0,))
        assert batch.inputs.any()
        assert not (batch.inputs * batch.observed).any()
        assert batch.observed.sum() + loader.split.unmodelled[1] == round(len(ratings) * share)


def test_ratings_stay_sparse():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {name: rng.integers(0, top, 40_000) for name, top in zip("uir", (5000, 5000, 6), strict=True)}
    )
    dataset = load(table.to_csv(index=False))
    assert sum(path.stat().st_size for path in dataset.folder.iterdir()) < 60 * len(table)


def test_biases_are_recovered_and_shrunk_by_the_evidence():
    rng = np.random.default_rng(0)
    rows, columns = rng.integers(0, 300, 6000), rng.integers(0, 300, 6000)
    true = rng.normal(0, 1, 300)
    biases = Biases.fit(Ratings(rows, columns, 3 + true[rows] + rng.normal(0, 1, 6000)), (300, 300))
    assert rmse(biases.mean + biases.rows[:-1], 3 + true) < 0.25
    assert biases.columns.std() < 0.05  # Their plain means would scatter by 0.22.


def test_training_on_cells_alone_equals_training_on_whole_rows(monkeypatch):
    part = "aesweep.models.{}".format
    spec = ModelSpec(
        hidden=(),
        network={"_target_": part("networks.autorec.AutoRec")},
        corruption={"_target_": part("corruptions.Masking")},
    )
    torch.manual_seed(0)
    members = [replace(spec, code_size=size, noise_factor=noise) for size, noise in ((3, 0.0), (5, 0.5))]
    model = Autoencoder(members, Domain((40,), -3, 3)).double()
    rows = torch.randn(12, 40).double().masked_fill(torch.rand(12, 40) < 0.8, torch.nan)
    rows[[4, 11]] = torch.nan
    results = []
    for share in (0, 1):
        monkeypatch.setattr(autorec, "DENSE_SHARE", share)
        losses = model.training_loss(Batch.of(rows, 5, (0,), missing=True), torch.zeros(()))
        results.append([losses, *torch.autograd.grad(losses.sum(), list(model.parameters()))])
    torch.testing.assert_close(*results)
    untouched = Batch.of(rows, 5, (0,), missing=True).inputs[None]
    torch.testing.assert_close(losses[0], (model(untouched)[0] - rows).square().nanmean())


def test_pairs_are_read_in_any_form_and_strangers_are_average(ratings):
    named = ratings.assign(user=[f"u{n}" for n in ratings.user], item=[f"film {n}" for n in ratings.item])
    dataset = load(named.to_csv(index=False))
    recommender = Recommender(RatingsFormat(**dataset.description.codec), dataset.arrays, np.tanh)
    expected = recommender.predict(named[:9])
    Path("bare.csv").write_text(named[:9].iloc[:, :2].to_csv(header=False, index=False))
    for raw in ("bare.csv", named[:9].iloc[:, ::-1], named[:9].iloc[:, :2].to_numpy().tolist()):
        np.testing.assert_allclose(recommender.predict(raw), expected, atol=1e-6)
    strangers = recommender.predict(
        [("new", "new"), ("new", "film 0059"), ("new", "film 0000"), (None, None)]
    )
    assert strangers[2] < strangers[0] == strangers[3] < strangers[1]
    assert strangers[0] == pytest.approx(ratings.rating.mean(), abs=0.05)


@pytest.mark.parametrize("by", ["item", "user"])
def test_autorec_learns_tastes_and_predicts_as_it_was_tested(ratings, sweep, by):
    train, test = ratings[400:], ratings[:400]
    for name, part in (("u1.base", train), ("u1.test", test)):
        part.to_csv(name, sep="\t", header=False, index=False)
    files = ("data.path=u1.base", "data.test_path=u1.test", f"data.by={by}")
    results = sweep(
        *files, "sweep.n_trials=2", "trainer.steps_per_epoch=20", "data.batch_size=32", file="recommend"
    )
    shutil.rmtree("outputs/.data")
    model = aesweep.load("recommend")
    error = rmse(model.predict("u1.test"), test.rating)
    assert error < 0.7  # The biases alone leave 1.1.
    assert error == pytest.approx(results.table()["test/rmse"].min(), abs=0.01)
    np.testing.assert_allclose(model.predict(test.astype({"item": int})), model.predict("u1.test"), atol=1e-5)

    best = model.recommend(4, top=5)
    assert all(int(item) % 2 == 0 for item in best.item)
    assert not set(model.recommend(4, top=60).item) & set(ratings.item[ratings.user == 4])
    np.testing.assert_allclose(best.rating, model.predict(best[["item"]].assign(user=4)), atol=1e-5)


def test_the_sweeps_model_has_learnt_from_the_held_out_ratings_too(ratings, sweep):
    ratings.to_csv("all.csv", index=False)
    held = "data.val_fraction=0.3", "data.test_fraction=0.3"
    sweep("data.path=all.csv", *held, "sweep.n_trials=1", "trainer.steps_per_epoch=20", file="recommend")
    swept, refitted = (
        rmse(aesweep.load(n).predict(ratings), ratings.rating) for n in ("recommend/0", "recommend")
    )
    assert refitted < 0.95 * swept


def test_the_commands(ratings, sweep, cli):
    ratings.to_csv("r.csv", index=False)
    sweep("name=m", "model=autorec", "data=ratings", "data.path=r.csv", "trainer.max_epochs=2")
    done = cli("recommend", "m", "--user", "nobody", "--top", 3)
    assert "has no ratings" in done.stderr
    assert (pd.read_csv(io.StringIO(done.stdout)).item > 30).tolist() == [True] * 3
    cli("predict", "m", "r.csv", "-o", "p.csv")
    predicted = pd.read_csv("p.csv", dtype={"item": str})
    pd.testing.assert_frame_equal(predicted[["user", "item"]], ratings[["user", "item"]])
    np.testing.assert_allclose(predicted.rating, aesweep.load("m").predict(ratings), atol=1e-5)


def test_an_absurd_rating_is_named_and_left_out(ratings):
    described = load(ratings.to_csv(index=False) + "7,0999,1e12\n").description
    assert "Glitches left out: 1e+12" in described.note and described.codec["range"] == [0, 5]


def test_only_registering_sends_the_ratings_to_another_store(ratings, sweep, workdir, monkeypatch):
    ratings.assign(user=[f"private-{n}" for n in ratings.user]).to_csv("r.csv", index=False)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{workdir}/team.db")

    def sent():
        files = [path for path in (Path("team.db"), *Path("mlruns").rglob("*")) if path.is_file()]
        return any(b"private-1" in path.read_bytes() for path in files)

    data = ("name=m", "model=autorec", "data=ratings", "data.path=r.csv", "trainer.max_epochs=1")
    assert sweep(*data, "model.noise_factor=0.2,0.5").goal.objectives == ("val/mse",)
    assert not sent()
    assert len(aesweep.load(aesweep.register("m")).recommend("private-1")) == 10
    assert sent()
