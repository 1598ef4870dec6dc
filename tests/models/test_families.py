"""One contract for every family and mixture of parts."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from planning import plan
from sklearn.decomposition import PCA
from training_kit import make_dataset, spec, train, untrained

from aesweep.data.source import prepare
from aesweep.errors import ConfigError
from aesweep.evaluation.jobs import Baselines
from aesweep.jobs import JobContext
from aesweep.models.weights import restore
from aesweep.spec import Domain
from aesweep.store.folder import SweepFolder
from aesweep.store.records import Replicate, Trial
from aesweep.trainables.jobs import Check

FAMILIES = [
    *(f"model={name}" for name in ("standard", "overcomplete", "denoising", "sparse", "contractive")),
    *(f"model={name}" for name in ("deep", "convolutional", "unet", "variational")),
    "model=denoising model.corruption=masking model.tied=true",
    "model=denoising model.corruption=salt_and_pepper model.loss=bce",
    "model=sparse model.bottleneck=top_k model.bottleneck.k=3 model.l1_layer=hidden1",
    "model=standard model.penalties=[kl,contractive] model.code_activation=sigmoid",
    "model=deep model.tied=true model.code_activation=sigmoid",
    "model=sparse model.network=convolutional model.hidden=[8] model.noise_factor=0.2",
    "model=convolutional model.bottleneck=variational model.activation=gelu",
]


@pytest.mark.parametrize("family", FAMILIES)
def test_it_learns_and_survives_saving(family, digits, workdir):
    member = spec(*family.split(), "optimizer.lr=3e-3")
    (outcome,) = train(digits, [member], epochs=8)
    val = torch.tensor(digits.split("val").take(slice(None)))
    assert outcome.scores["val/mse"] < 0.8 * (val - torch.tensor(digits.mean)).square().mean()

    folder, trial = SweepFolder("saved"), Trial(0, {}, "", [Replicate(0, finished=True)], 0.0)
    folder.save(trial, trial.replicates[0], outcome.checkpoint)
    model = restore([member.model], digits.domain, [folder.load(trial, trial.replicates[0]).weights])
    assert (model(val[None])[0] - val).square().mean().item() == pytest.approx(
        outcome.scores["val/mse"], rel=1e-4
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_it_agrees_alone_and_in_a_cohort(family, digits):
    shared = (*family.split(), "trainer.precision=64-true", "trainer.max_epochs=1", "data.batch_size=256")
    member = spec(*shared, "model.code_size=5")
    other = spec(
        *shared, "model.code_size=9", "model.noise_factor=0.7", "model.l1_weight=1e-3", "optimizer.lr=0.01"
    )
    assert member.cohort_key() == other.cohort_key()
    (alone,), (_, together) = train(digits, [member]), train(digits, [other, member])
    assert together.scores == pytest.approx(alone.scores, rel=1e-5)


def test_a_linear_autoencoder_and_the_baseline_recover_pca(tmp_path):
    rng = np.random.default_rng(0)
    values = (
        rng.normal(size=(1024, 8))
        * [3, 2, 1.5, 0.5, 0.4, 0.3, 0.2, 0.1]
        @ np.linalg.qr(rng.normal(size=(8, 8)))[0]
        + 2
    )
    dataset, pca = make_dataset(tmp_path, values), PCA(3).fit(values)
    error = np.square(pca.inverse_transform(pca.transform(values)) - values).mean()
    member = spec("model.hidden=[]", "model.code_size=3", "optimizer.lr=0.03", "optimizer.schedule=cosine")
    (outcome,) = train(dataset, [member], epochs=40)
    assert outcome.scores["val/mse"] == pytest.approx(error, rel=0.01)
    basis = np.linalg.qr(outcome.checkpoint.weights["network.decoder.0.weight"][0].T)[0]
    assert np.linalg.svd(pca.components_ @ basis).S.min() > 0.999
    curve = Baselines(dataset.folder, 3, 0.5).run(JobContext())["val/mse"]
    assert [curve[0], curve[3]] == pytest.approx([values.var(0).mean(), error], rel=1e-3)


@pytest.mark.parametrize("family", ["convolutional", "unet"])
@pytest.mark.parametrize("shape", [(1, 7, 13), (3, 33, 20), (5, 1, 2)])
def test_convolutions_take_any_image(family, shape):
    model = untrained(f"model={family}", "model.hidden=[4,4,4]", domain=Domain(shape, 0, 1))
    x = torch.rand(1, 3, model.domain.features).double()
    assert model(x).shape == x.shape
    torch.testing.assert_close(model(x)[:, 1:2], model(x[:, 1:2]))


def test_pretraining_alone_beats_random_weights(digits):
    frozen = ("model=deep", "model.hidden=[64]", "model.code_activation=sigmoid", "optimizer.lr=1e-12")
    plain, pretrained = (
        train(digits, [spec(*frozen, f"model.pretraining.epochs={n}")], 1)[0] for n in (0, 40)
    )
    assert pretrained.scores["val/mse"] < 0.7 * plain.scores["val/mse"]


@pytest.mark.parametrize("seed", range(3))
def test_small_relu_codes_stay_alive(digits, seed):
    specs = [spec("model=sparse", f"model.code_size={size}", f"seed={seed}") for size in (2, 4, 8)]
    assert [outcome.scores["val/dead_units"] for outcome in train(digits, specs, epochs=10)] == [0, 0, 0]


def test_l1_makes_codes_sparser_and_not_only_smaller(digits):
    free, penalised = train(
        digits, [spec("model=sparse", f"model.l1_weight={w}") for w in (0, 1e-3)], epochs=30
    )
    assert penalised.scores["val/active_units"] < 0.6 * free.scores["val/active_units"]
    assert penalised.scores["val/mse"] < 0.04


def test_the_default_output_follows_the_datas_range():
    standardised = Domain((12,), -4.0, 5.0)
    assert untrained().output_activation == "sigmoid"
    assert untrained(domain=standardised).output_activation == "linear"
    for activation in ("sigmoid", "relu", "tanh"):
        with pytest.raises(ConfigError, match="cannot reach the data"):
            untrained(f"model.output_activation={activation}", domain=standardised)


@pytest.mark.parametrize(
    ("overrides", "reason"),
    [
        ("model=variational model.tied=true", "two outputs a unit"),
        ("model=variational model.code_activation=relu", "Gaussian"),
        ("model=unet model.bottleneck=variational", "bypass the code"),
        ("model=convolutional model.tied=true", "dense networks only"),
        ("model=deep model.activation=relu", "logistic"),
        ("model=convolutional model.pretraining=rbm", "dense network"),
        ("model=sparse model.penalties=kl", "code_activation=sigmoid"),
        ("model=sparse model.l1_layer=hidden3", "no layer 'hidden3'"),
        ("model.loss=bce model.output_activation=linear", "sigmoid output"),
        ("model.corruption=masking model.noise_factor=1.5", "probability"),
        ("model=variational model.bottleneck.bta=2", "Did you mean 'beta'"),
    ],
)
def test_senseless_combinations_are_refused_with_the_reason(digits, overrides, reason):
    with pytest.raises(ConfigError, match=reason):
        Check(digits.folder, [spec(*overrides.split())], ()).run(JobContext())


def test_a_unet_is_never_ranked_as_if_it_compressed(sweep):
    with pytest.raises(ConfigError, match="bypass"):
        sweep("model=sparse,unet", "sweep.objectives=[val/mse,val/active_units]")
    results = sweep(
        "model=unet,standard", "model.code_size=1", "model.noise_factor=0", "trainer.max_epochs=6"
    )
    unet, standard = results.trials
    assert unet.scores["val/mse"] < standard.scores["val/mse"]
    assert results.winner.number == standard.number
    assert "val/active_units" not in unet.scores
    assert "pca_mse" not in results.baselines(unet.scores)


def test_the_example_of_a_users_own_parts(sweep, workdir):
    shutil.copytree(Path(__file__).parents[2] / "examples", workdir, dirs_exist_ok=True)
    results = sweep("launcher.segment_seconds=0", file="own_parts.yaml")
    assert len(results.complete) == 2
    assert results.winner.point == {"model.code_size": 2}
    assert results.winner.scores["val/mse"] < 0.05 * results.baselines(results.winner.scores)["mean_mse"]


def test_a_data_module_may_derive_from_either_of_lightnings_packages(workdir, monkeypatch):
    monkeypatch.syspath_prepend(workdir)
    (workdir / "theirs.py").write_text(
        "import lightning, torch\n"
        "class Rows(lightning.LightningDataModule):\n"
        "    def train_dataloader(self): return [torch.rand(100, 3)]\n"
        "    def val_dataloader(self): return [torch.rand(7, 3)]\n"
    )
    dataset = prepare(plan("data={_target_:theirs.Rows}").source, workdir / "cache")
    assert [len(dataset.split(name)) for name in ("train", "val", "test")] == [90, 7, 10]
