"""Penalties, corruptions and metrics against independent calculations."""

from typing import get_args

import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import distributions
from torchmetrics.functional.image import peak_signal_noise_ratio, structural_similarity_index_measure
from training_kit import make_dataset, random_batch, spec, train, untrained

from aesweep.jobs import JobContext
from aesweep.models.layers import UpConv
from aesweep.models.penalties import Trace
from aesweep.models.weights import restore
from aesweep.spec import Activation
from aesweep.trainables import jobs

LATE = torch.tensor(100.0)


def penalty_of(model, batch):
    return (
        model.training_loss(batch, LATE) - (model(batch.inputs[None]) - batch.inputs).square().mean()
    ).item()


@pytest.mark.parametrize("outputs", [1, 3, 8])
def test_upsampling_is_each_members_transposed_convolution(outputs):
    layer, maps = UpConv(2, 5, outputs, (7, 6)), torch.randn(3, 2, 5, 4, 3)
    expected = [
        torch.conv_transpose2d(maps[:, n], layer.weight[n], layer.bias[n], stride=2, padding=1)
        for n in (0, 1)
    ]
    torch.testing.assert_close(layer(maps.flatten(1, 2)), torch.cat(expected, 1)[..., :7, :])


@pytest.mark.parametrize("layer", ["code", "hidden1"])
def test_l1_is_on_activations(layer):
    model = untrained("model=sparse", "model.hidden=[7]", "model.l1_weight=0.25", f"model.l1_layer={layer}")
    batch, (first, second) = random_batch(model, 9), model.network.down
    hidden = ((batch.inputs - 0.5) @ first.weight[0] + first.bias[0]).relu()
    activations = hidden if layer == "hidden1" else (hidden @ second.weight[0] + second.bias[0]).relu()
    assert penalty_of(model, batch) == pytest.approx(0.25 * activations.sum().item() / 9)


def test_the_rate_penalty_is_a_bernoulli_divergence():
    model = untrained("model.penalties=kl", "model.code_activation=sigmoid", "model.penalties.kl.weight=2")
    batch = random_batch(model, 20)
    rates = model.encode(batch.inputs[None])[0].values[0].mean(0)
    expected = distributions.kl_divergence(distributions.Bernoulli(0.1), distributions.Bernoulli(rates)).sum()
    assert penalty_of(model, batch) == pytest.approx(2 * expected.item(), rel=1e-5)


def test_top_k_keeps_the_largest():
    plain, sparse = untrained(), untrained("model.bottleneck=top_k", "model.bottleneck.k=3")
    x = random_batch(plain, 5).inputs[None]
    dense, kept = (model.encode(x)[0].values for model in (plain, sparse))
    assert torch.equal(kept, dense * (dense >= dense.topk(3).values[..., -1:]))


@pytest.mark.parametrize("activation", get_args(Activation))
@pytest.mark.parametrize(
    "network", ["model.hidden=[]", "model.hidden=[6,5]", "model.hidden=[2] model.network=convolutional"]
)
def test_the_contractive_penalty_is_the_jacobians_norm_in_expectation(activation, network):
    activations = f"model.activation={activation}", f"model.code_activation={activation}"
    model = untrained("model=contractive", "model.code_size=3", *activations, *network.split())
    x = random_batch(model, 1).inputs
    # All eight sign patterns on one sample make the expectation exact.
    signs = torch.cartesian_prod(*[torch.tensor([-1.0, 1.0])] * 3)
    inputs = x.expand(8, -1)[None].clone().requires_grad_()
    code, hidden = model.encode(inputs)
    estimate = model.penalties[0](Trace(inputs, hidden, code.centre, model.mask, signs, None))[0]
    jacobian = torch.autograd.functional.jacobian(
        lambda row: model.encode(row[None])[0].centre, x, create_graph=True
    )
    exact = jacobian.square().sum()
    torch.testing.assert_close(estimate, exact)
    ours, theirs = (
        torch.autograd.grad(v, list(model.parameters()), materialize_grads=True) for v in (estimate, exact)
    )
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize("rows", [1, 50])
@pytest.mark.parametrize("loss", ["mse", "bce"])
def test_beta_one_is_the_evidence_lower_bound(rows, loss):
    model = untrained("model=variational", f"model.loss={loss}")
    batch = random_batch(model, rows)
    head = model.network.encode(batch.inputs[None])[0][0]
    posterior = distributions.Normal(head[:, 0::2], (head[:, 1::2] / 2).exp())
    divergence = distributions.kl_divergence(posterior, distributions.Normal(0, 1)).sum(1)
    output = model.decode((posterior.mean + posterior.stddev * batch.code_noise)[None])[0]
    likelihood = (
        distributions.Normal(output, 0.05**0.5)
        if loss == "mse"
        else distributions.Bernoulli(output, validate_args=False)
    )
    bound = (likelihood.log_prob(batch.inputs).sum(1) - divergence).mean().item()

    def nats(epoch):
        return 12 * (
            model.training_loss(batch, epoch).item() * model.loss.nats_per_unit + model.loss.nats_offset
        )

    torch.testing.assert_close(model.encode(batch.inputs[None])[0].divergence[0], divergence)
    assert nats(LATE) == pytest.approx(-bound)
    assert nats(LATE) - nats(torch.tensor(0.5)) == pytest.approx(0.75 * divergence.mean().item())


@pytest.mark.parametrize(
    ("corruption", "zeros", "ones"), [("masking", 0.3, 0), ("salt_and_pepper", 0.15, 0.15)]
)
def test_corruptions_hit_the_stated_share(corruption, zeros, ones):
    model = untrained(f"model.corruption={corruption}", "model.noise_factor=0.3")
    batch = random_batch(model, 5000)
    corrupted = model.corrupt(batch)
    shares = [(corrupted == value).float().mean().item() for value in (0, 1, batch.inputs)]
    assert shares == pytest.approx([zeros, ones, 0.7], abs=0.01)


def test_probes_and_counts_match_scikit_learn(digits):
    member = spec("model=sparse", "model.l1_weight=3e-3", "evaluation.metrics=[knn_accuracy,linear_accuracy]")
    (outcome,) = train(digits, [member], epochs=15)
    outcome.checkpoint.weights["network.encoder.2.bias"][..., :2] = -100
    (scores,) = jobs.Test(digits.folder, member, [outcome.checkpoint.weights]).run(JobContext())
    model = restore([member.model], digits.domain, [outcome.checkpoint.weights])
    known, asked = (
        (
            model.encode(torch.tensor(split.take(slice(None)))[None])[0].values[0].detach().numpy(),
            split.labels,
        )
        for split in map(digits.split, ("train", "test"))
    )
    logistic = make_pipeline(StandardScaler(), LogisticRegression(max_iter=500))
    assert scores["test/knn_accuracy"] == pytest.approx(
        KNeighborsClassifier(10).fit(*known).score(*asked), abs=0.01
    )
    assert scores["test/linear_accuracy"] == pytest.approx(logistic.fit(*known).score(*asked), abs=0.015)
    assert scores["test/active_units"] == pytest.approx((asked[0] != 0).sum(1).mean(), abs=0.01)
    assert scores["test/dead_units"] == (asked[0].max(0) == 0).sum() >= 2
    assert "val/knn_accuracy" not in outcome.curve[0]
    assert "val/knn_accuracy" in outcome.curve[-1]


def test_image_metrics_match_torchmetrics(tmp_path):
    images = torch.rand(40, 3, 14, 12, generator=torch.Generator().manual_seed(0))
    dataset, member = make_dataset(tmp_path, images.numpy()), spec("evaluation.metrics=[psnr,ssim]")
    (outcome,) = train(dataset, [member], epochs=20)
    model = restore([member.model], dataset.domain, [outcome.checkpoint.weights])
    output = model(images.flatten(1)[None]).view_as(images).detach()
    psnr = peak_signal_noise_ratio(output, images, data_range=1.0, dim=(1, 2, 3))
    ssim = structural_similarity_index_measure(output, images, data_range=1.0)
    assert [outcome.scores["val/psnr"], outcome.scores["val/ssim"]] == pytest.approx(
        [psnr.item(), ssim.item()], rel=1e-3
    )
