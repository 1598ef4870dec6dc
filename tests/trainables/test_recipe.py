"""The default way to train: from PCA, with SOAP, and with a noise level for each sample."""

import numpy as np
import pytest
import torch
from planning import plan
from sklearn.decomposition import PCA
from training_kit import make_dataset, spec, train

from aesweep.config.defaults import Size
from aesweep.errors import ConfigError
from aesweep.jobs import JobContext
from aesweep.models.corruptions import CLEAN_SHARE, levels
from aesweep.trainables.cohort.soap import Matrix, Soap
from aesweep.trainables.jobs import Check, Segment

SOAP = ("optimizer.name=soap", "optimizer.lr=0.01", "optimizer.schedule=linear", "model.activation=silu")
RECIPE = (*SOAP, "model.linear_path=true", "model.vary_noise=true")


def pca_error(dataset, size):
    rows, held = (dataset.split(name).take(slice(None)) for name in ("train", "val"))
    pca = PCA(size, svd_solver="full").fit(rows)
    return np.square(pca.inverse_transform(pca.transform(held)) - held).mean()


def test_an_untrained_model_is_pca(tmp_path):
    random = np.random.default_rng(0)
    dataset = make_dataset(tmp_path, 3 + random.normal(size=(300, 9)) @ random.normal(size=(9, 9)))
    sizes = (1, 4, 8)
    outcomes = train(dataset, [spec(*RECIPE, "optimizer.lr=1e-12", f"model.code_size={n}") for n in sizes], 1)
    errors = [outcome.curve[0]["val/mse"] for outcome in outcomes]
    assert errors == pytest.approx([pca_error(dataset, size) for size in sizes], rel=1e-3)


def test_the_default_model_beats_pca_at_every_size(digits):
    sizes = (2, 16, 40, 55)
    outcomes = train(digits, [spec(*RECIPE, f"model.code_size={size}") for size in sizes], 8)
    for size, outcome in zip(sizes, outcomes, strict=True):
        assert outcome.scores["val/mse"] < pca_error(digits, size)


def test_a_model_that_training_only_harms_keeps_its_start_across_segments(digits):
    specs = [spec(*RECIPE, "optimizer.lr=3", "trainer.max_epochs=2", "evaluation.metrics=[val/psnr]")]
    (first,) = Segment(digits.folder, specs, None, 0, 1).run(JobContext())
    (last,) = Segment(digits.folder, specs, [first.checkpoint], 1, 2).run(JobContext())
    assert last.scores["epoch"] == 0 and last.scores["val/psnr"] > last.curve[-1]["val/psnr"]
    assert last.scores["val/mse"] <= pca_error(digits, 16)


@pytest.mark.parametrize("family", ["sparse", "variational", "convolutional"])
def test_members_agree_alone_together_and_resumed(digits, family):
    shared = (*(RECIPE if family == "sparse" else SOAP), f"model={family}", "model.hidden=[12,6]")
    shared += ("trainer.precision=64-true", "trainer.max_epochs=2", "model.noise_factor=0.2")
    specs = [spec(*shared, f"model.code_size={n}", f"optimizer.lr={lr}") for n, lr in ((3, 0.01), (9, 0.003))]
    first = Segment(digits.folder, specs, None, 0, 1).run(JobContext())
    (resumed,) = Segment(digits.folder, specs[:1], [first[0].checkpoint], 1, 2).run(JobContext())
    assert resumed.scores == pytest.approx(train(digits, specs[:1])[0].scores, rel=1e-4)


def test_soap_is_ahead_of_adam_on_a_badly_conditioned_regression():
    generator = torch.Generator().manual_seed(0)
    rotation = torch.linalg.qr(torch.randn(16, 16, generator=generator)).Q
    inputs = torch.randn(200, 16, generator=generator) * torch.logspace(0, -1.5, 16) @ rotation
    targets = inputs @ torch.randn(16, 8, generator=generator)

    def error(make):
        optimizer = make(weight := torch.zeros(1, 16, 8, requires_grad=True))
        for step in range(200):
            optimizer.param_groups[0]["lr"] = 0.1 * (1 - step / 200)
            optimizer.zero_grad()
            (loss := (inputs @ weight - targets).square().mean()).backward()
            optimizer.step()
        return loss.item()

    adam = error(lambda weight: torch.optim.Adam([weight], betas=(0.9, 0.95)))
    assert error(lambda weight: Soap([weight], [Matrix(1, 16, (1, 2))], 0.1, 0)) < adam / 2
    assert error(lambda weight: Soap([weight], [None], 0.1, 0)) == pytest.approx(adam, rel=1e-2)


def test_noise_levels_are_zero_or_even_up_to_twice_the_factor():
    drawn = levels(torch.randn(100_000, generator=torch.Generator().manual_seed(0)))
    assert (drawn == 0).float().mean() == pytest.approx(CLEAN_SHARE, abs=0.01)
    quantiles = drawn[drawn > 0].quantile(torch.tensor([0.25, 0.5, 1.0]))
    assert quantiles.tolist() == pytest.approx([0.5, 1, 2], abs=0.02)


@pytest.mark.parametrize(
    ("overrides", "linear_path"),
    [
        ((), True),
        (("model=sparse",), True),
        (("model.code_size=64",), False),
        (("model.code_size=64,8",), True),
        (("model=variational",), False),
        (("model.loss=bce",), False),
        (("data.normal=3",), False),
        (("sweep.objectives=val/separation",), False),
    ],
)
def test_only_what_suits_it_starts_from_pca(overrides, linear_path):
    assert plan(*overrides).for_data(Size(1000, 64)).sample_specs[0].model.linear_path == linear_path


def test_what_follows_from_the_data_and_the_optimiser():
    def chosen(*overrides, size=(54_000, 784), file=None):
        made = plan(*overrides, file=file).for_data(Size(*size)).sample_specs[-1]
        return made.optimizer.name, made.optimizer.lr, made.optimizer.schedule, made.batch_size

    assert chosen() == ("soap", 0.01, "linear", 256)
    assert chosen(size=(54_000, 16_384)) == ("soap", 0.0025, "linear", 64)
    assert chosen("optimizer.name=adam", size=(500, 9)) == ("adam", 1e-3, "constant", 64)
    assert chosen(file="study") == ("adam", 1e-3, "constant", 64)
    for made in (plan("model=denoising"), plan(file="study")):
        assert not any(each.model.vary_noise for each in made.sample_specs if each.model.noise_factor)


def test_an_interpolation_sees_what_auto_became():
    assert plan("optimizer.weight_decay=${optimizer.lr}").sample_specs[0].optimizer.weight_decay == 0.01


@pytest.mark.parametrize("family", ["variational", "convolutional", "deep"])
def test_a_linear_path_is_refused_where_it_cannot_be(digits, family):
    with pytest.raises(ConfigError, match="linear_path needs"):
        Check(digits.folder, [spec(f"model={family}", "model.linear_path=true")], ()).run(JobContext())
