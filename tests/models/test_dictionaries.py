import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from training_kit import make_dataset, random_batch, spec, train, untrained

from aesweep.jobs import JobContext
from aesweep.models.sparse_products import FEWEST_FEATURES, analyse, synthesise
from aesweep.trainables.jobs import Segment

BOTTLENECKS = ["l1", "top_k", "batch_top_k", "jump_relu"]


@pytest.fixture(scope="module")
def mixtures(tmp_path_factory):
    draw = np.random.default_rng(0)
    truth = draw.normal(size=(48, 24))
    truth /= np.linalg.norm(truth, axis=1, keepdims=True)
    rows = (draw.random((4000, 48)) < 2 / 48) * draw.uniform(0.5, 1.5, (4000, 48)) @ truth
    return truth, make_dataset(tmp_path_factory.mktemp("mixtures"), rows / rows.std())


def dictionary(bottleneck, *overrides):
    own = "optimizer.lr=0.016", "data.batch_size=128", "model.expansion=4", "trainer.max_epochs=4"
    return spec("model=dictionary", f"model.bottleneck={bottleneck}", *own, *overrides)


@given(st.integers(1, 3), st.booleans(), st.floats(0, 0.3), st.integers(0, 99))
def test_sparse_products_have_the_dense_ones_gradients(members, shared, density, seed):
    torch.manual_seed(seed)
    x = torch.randn(1 if shared else members, 7, FEWEST_FEATURES).double()
    weights = [torch.randn(members, 20, FEWEST_FEATURES).double().requires_grad_() for _ in range(2)]
    kept = torch.rand(members, 7, 20) < density
    ours = synthesise(analyse(x, weights[0]) * kept, weights[1])
    theirs = (x @ weights[0].mT * kept) @ weights[1]
    found = [(each, *torch.autograd.grad(each.sin().sum(), weights)) for each in (ours, theirs)]
    torch.testing.assert_close(*found)


@pytest.mark.parametrize("bottleneck", BOTTLENECKS)
def test_each_bottleneck_finds_the_directions_that_made_the_data(mixtures, bottleneck):
    truth, dataset = mixtures
    (done,) = train(dataset, [dictionary(bottleneck, "model.bottleneck.k=4", "trainer.steps_per_epoch=300")])
    directions = done.checkpoint.weights["network.directions"][0]
    np.testing.assert_allclose(np.linalg.norm(directions, axis=1), 1, rtol=1e-5)
    assert ((truth @ directions.T).max(1) > 0.9).mean() >= 0.95
    assert 2.5 < done.scores["val/active_units"] < 5


@pytest.mark.parametrize("bottleneck", BOTTLENECKS)
def test_a_member_ends_the_same_alone_in_a_cohort_and_resumed(mixtures, bottleneck):
    folder, exact = mixtures[1].folder, "trainer.precision=64-true"
    members = [
        dictionary(bottleneck, exact, f"model.bottleneck.k={k}", f"model.code_size={size}")
        for k, size in ((2, 80), (5, 120))
    ]
    (alone,) = train(mixtures[1], members[:1])
    paused = Segment(folder, members, None, 0, 2).run(JobContext())
    resumed = Segment(folder, members, [each.checkpoint for each in paused], 2, 4).run(JobContext())
    for name, weights in alone.checkpoint.weights.items():
        np.testing.assert_allclose(resumed[0].checkpoint.weights[name], weights, atol=1e-7, err_msg=name)


def test_a_silent_unit_starts_anew_on_what_is_missing():
    model = untrained("model=dictionary", "model.bottleneck.k=2")
    batch = random_batch(model, 16)
    with torch.no_grad():
        model.network.code_bias[0, 0, 5], model.network.idle[0, 0, 5] = -100, 1e6
        missing = batch.targets - model(batch.inputs[None])[0]
        model.after_step(batch, 25, 100)
        assert model.encode(batch.inputs[None])[0].values[0, :, 5].any()
    worst = missing[missing.norm(dim=1).argmax()]
    torch.testing.assert_close(model.network.directions[0, 5].detach(), worst / worst.norm())


@pytest.mark.parametrize(
    ("overrides", "into", "out_of"),
    [
        (["model.hidden=[]"], "encoder.0", "decoder.0"),
        (["model.hidden=[9]"], "encoder.1", "decoder.0"),
        (["model.hidden=[9]"], "encoder.1", "decoder.0 decoder.1"),
        (["model.hidden=[9]", "model.l1_layer=hidden1"], "encoder.0", "encoder.1"),
    ],
)
@torch.enable_grad()
def test_small_codes_under_large_weights_do_not_dodge_the_penalty(overrides, into, out_of):
    def losses(scaled):
        model = untrained("model=sparse", "model.l1_weight=0.1", f"model.l1_scaled={scaled}", *overrides)
        batch, layer = random_batch(model, 16), model.network.get_submodule
        before = model.training_loss(batch, torch.zeros(())).item()
        *passed, last = map(layer, out_of.split())
        for tensor in (*layer(into).parameters(), *(each.bias for each in passed)):
            tensor.data /= 100
        last.weight.data *= 100
        return before, model.training_loss(batch, torch.zeros(())).item()

    assert losses(True)[1] == pytest.approx(losses(True)[0], rel=1e-3)
    assert losses(False)[1] < 0.9 * losses(False)[0]


@pytest.mark.parametrize(
    "overrides",
    [
        "model.tied=true",
        "model.linear_path=true trainer.precision=bf16-mixed",
        "model.network=convolutional model.hidden=[4]",
        "model.network=convolutional model.hidden=[4] trainer.precision=bf16-mixed",
        "model.network=unet model.hidden=[4] model.l1_layer=hidden1",
        "model.bottleneck=variational model.code_activation=linear",
        "model.linear_path=true model.l1_layer=hidden2 model.penalties=contractive",
        "model.network=dictionary model.hidden=[] model.bottleneck=jump_relu trainer.precision=bf16-mixed",
    ],
)
def test_the_scaled_penalty_trains_with_any_part(digits, overrides):
    members = [
        spec("model=sparse", "model.l1_scaled=true", f"model.code_size={size}", *overrides.split())
        for size in (8, 16)
    ]
    for outcome in train(digits, members, epochs=2):
        assert (
            outcome.status == "finished" and outcome.curve[1]["train/loss"] < outcome.curve[0]["train/loss"]
        )
