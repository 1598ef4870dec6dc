"""A member's result depends on its own settings alone, and is what plain PyTorch would give."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from training_kit import spec, train

from aesweep.jobs import JobContext
from aesweep.models import noise
from aesweep.models.matmul import affine, choose_library
from aesweep.models.weights import initial_weights
from aesweep.trainables.cohort.torch_internals import FusedAdam
from aesweep.trainables.jobs import Segment

EXACT = ("model=sparse", "model.hidden=[24,12]", "trainer.precision=64-true", "trainer.max_epochs=2")
MEMBERS = [
    ("model.code_size=5", "model.l1_weight=1e-3", "model.noise_factor=0.3", "optimizer.lr=3e-3"),
    ("model.code_size=11", "model.l1_weight=0", "model.noise_factor=0", "optimizer.lr=1e-2"),
    ("model.code_size=2", "model.l1_weight=1e-2", "model.noise_factor=0.6", "optimizer.lr=1e-4"),
]
OPTIMIZERS = {
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
    "rmsprop": torch.optim.RMSprop,
    "sgd": lambda *args, **options: torch.optim.SGD(*args, momentum=0.9, **options),
}


def reference(member, digits):
    """The same trial in torch.nn and torch.optim. Only the first weights and the random draws are shared."""
    start = initial_weights(member.model, digits.domain, digits.mean, member.seed)
    layers = {}
    for name in [f"network.{side}.{n}" for side in ("encoder", "decoder") for n in range(3)]:
        layers[name] = nn.Linear(*start[f"{name}.weight"].shape[1:]).double()
        layers[name].load_state_dict(
            {
                "weight": torch.tensor(start[f"{name}.weight"][0].T),
                "bias": torch.tensor(start[f"{name}.bias"][0, 0]),
            }
        )
    a, b, c, d, e, f = layers.values()
    encoder = nn.Sequential(a, nn.ReLU(), b, nn.ReLU(), c, nn.ReLU())
    decoder = nn.Sequential(d, nn.ReLU(), e, nn.ReLU(), f, nn.Sigmoid())
    parameters = [*encoder.parameters(), *decoder.parameters()]
    options = member.optimizer
    optimizer = OPTIMIZERS[options.name](parameters, options.lr, weight_decay=options.weight_decay)
    rows, mean = torch.tensor(digits.split("train").take(slice(None))).double(), torch.tensor(digits.mean)
    steps = 2 * -(-len(rows) // 64)
    schedule = (
        torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps) if options.schedule == "cosine" else None
    )
    losses = []
    for epoch in range(2):
        shuffled = rows[np.random.default_rng([member.seed, epoch]).permutation(len(rows))]
        draws = noise.normal(tuple(rows.shape), (0, member.seed, epoch, 0, 0), torch.device("cpu")).double()
        total = 0
        for x, draw in zip(shuffled.split(64), draws.split(64), strict=True):
            code = encoder((x + member.model.noise_factor * draw).clamp(0, 1) - mean)
            loss = F.mse_loss(decoder(code), x) + member.model.l1_weight * code.abs().sum(1).mean()
            optimizer.zero_grad()
            loss.backward()
            if member.trainer.gradient_clip_val:
                nn.utils.clip_grad_norm_(parameters, member.trainer.gradient_clip_val)
            optimizer.step()
            if schedule:
                schedule.step()
            total += loss.item() * len(x)
        losses.append(total / len(rows))
    val = torch.tensor(digits.split("val").take(slice(None))).double()
    return layers, losses, F.mse_loss(decoder(encoder(val - mean)), val).item()


@pytest.mark.parametrize(
    "shared",
    [
        (),
        ("optimizer.lr=2e-3",),
        ("trainer.gradient_clip_val=0.01", "optimizer.schedule=cosine", "seed=7"),
        *[(f"optimizer.name={name}", "optimizer.weight_decay=0.01") for name in OPTIMIZERS],
    ],
    ids=" ".join,
)
def test_every_member_follows_plain_pytorch(digits, shared):
    specs = [spec(*EXACT, *member, *shared) for member in MEMBERS]
    for member, outcome in zip(specs, train(digits, specs), strict=True):
        layers, losses, error = reference(member, digits)
        assert [epoch["train/loss"] for epoch in outcome.curve] == pytest.approx(losses, rel=1e-5)
        assert outcome.scores["val/mse"] == pytest.approx(error, rel=1e-5)
        for name, layer in layers.items():
            weight = outcome.checkpoint.weights[f"{name}.weight"][0]
            np.testing.assert_allclose(weight.T, layer.weight.detach(), atol=1e-5)


def test_float32_members_agree_alone_and_together(digits):
    specs = [spec("model=sparse", *member) for member in MEMBERS]
    for member, together in zip(specs, train(digits, specs, epochs=1), strict=True):
        assert train(digits, [member], epochs=1)[0].scores == pytest.approx(together.scores, rel=2e-3)


def test_a_member_resumes_in_another_cohort(digits):
    specs = [
        spec(*EXACT, *member, "optimizer.schedule=one_cycle", "trainer.max_epochs=3") for member in MEMBERS
    ]
    first = Segment(digits.folder, specs, None, 0, 1).run(JobContext())
    rest = Segment(digits.folder, [specs[2], specs[0]], [first[2].checkpoint, first[0].checkpoint], 1, 3).run(
        JobContext()
    )
    for resumed, straight in zip(
        first[0].curve + rest[1].curve, train(digits, specs[:1])[0].curve, strict=True
    ):
        assert resumed == pytest.approx(straight, rel=1e-6)


def test_a_diverging_member_harms_no_other(digits):
    shared = (
        *EXACT,
        "trainer.precision=32-true",
        "trainer.gradient_clip_val=1",
        "model.output_activation=linear",
    )
    healthy, wild = spec(*shared), spec(*shared, "optimizer.lr=1e30")
    survivor, lost = train(digits, [healthy, wild])
    assert lost.status == "diverged"
    assert lost.checkpoint is None
    assert survivor.scores == pytest.approx(train(digits, [healthy])[0].scores, rel=2e-3)


def test_early_stopping_keeps_each_members_best_epoch(digits):
    shared = (*EXACT, "trainer.max_epochs=25", "trainer.patience=2")
    erratic, steady = train(digits, [spec(*shared, "optimizer.lr=0.1"), spec(*shared, "optimizer.lr=1e-3")])
    best = min(erratic.curve, key=lambda epoch: epoch["val/mse"])
    assert erratic.scores == best
    assert len(erratic.curve) == best["epoch"] + 2 < len(steady.curve) == 25


def test_bfloat16_learns_across_the_steps_of_a_chunk_although_autocast_caches(digits, monkeypatch):
    monkeypatch.setattr(
        "pytorch_lightning.plugins.MixedPrecision.autocast_context_manager",
        lambda _: torch.autocast("cpu", torch.bfloat16, cache_enabled=True),
    )
    full, half = (
        train(digits, [spec(f"trainer.precision={p}")], epochs=3)[0] for p in ("32-true", "bf16-mixed")
    )
    assert half.scores["val/mse"] == pytest.approx(full.scores["val/mse"], rel=0.05)
    assert half.scores["val/mse"] != full.scores["val/mse"]


def test_the_faster_library_keeps_float32_exact():
    choose_library()
    generator = torch.Generator().manual_seed(1)
    x, weight, bias = (
        torch.randn(s, generator=generator) for s in [(1, 64, 784), (4, 784, 128), (4, 1, 128)]
    )
    assert (affine(x, weight, bias) - (x.double() @ weight.double() + bias)).abs().max() < 1e-3


@given(st.integers(1, 70), st.integers(1, 40), st.integers(0, 40), st.integers(0, 1000))
def test_a_units_noise_does_not_depend_on_the_cohorts_width(rows, units, spare, position):
    narrow, wide = (noise.per_unit(rows, n, (position,), torch.device("cpu")) for n in (units, units + spare))
    assert torch.equal(narrow, wide[:, :units])


def test_pytorchs_private_adam_kernel_is_still_its_public_adam():
    ours, theirs = (torch.optim.Adam([torch.ones(5), torch.ones(2, 3)], 0.1, fused=True) for _ in "12")
    for step in range(4):
        for optimizer in (ours, theirs):
            for tensor in optimizer.param_groups[0]["params"]:
                tensor.grad = tensor * (step - 1.5)
        theirs.step()
        FusedAdam(ours).step([each.grad for each in ours.param_groups[0]["params"]]) if step else ours.step()
    torch.testing.assert_close(*(each.param_groups[0]["params"] for each in (ours, theirs)), rtol=0, atol=0)
