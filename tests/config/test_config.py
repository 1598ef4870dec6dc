import re

import hydra
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from planning import plan

from aesweep.config import locations
from aesweep.config.goal import Goal
from aesweep.config.planning import make_plan
from aesweep.config.request import Request
from aesweep.config.space import Choice, Interval
from aesweep.config.sweep_spec import Constraint
from aesweep.errors import ConfigError
from aesweep.tasks.registry import metrics_with


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("model.code_size=2,8", Choice((2, 8))),
        ("model.code_size=range(2,9,3)", Choice((2, 5, 8), ordered=True)),
        ("model.hidden=[8],[16,8]", Choice(([8], [16, 8]))),
        ("model=sparse,denoising", Choice(("sparse", "denoising"))),
        ("model.code_size=int(interval(2,64))", Interval(2, 64, log=False, whole=True)),
        ("model.noise_factor=interval(0,1)", Interval(0, 1, log=False, whole=False)),
        ("model.noise_factor=tag(log,interval(0.1,1))", Interval(0.1, 1, log=True, whole=False)),
        ("optimizer.lr=interval(1e-4,1e-1)", Interval(1e-4, 0.1, log=True, whole=False)),
        ("optimizer.lr=tag(linear,interval(1e-4,1e-1))", Interval(1e-4, 0.1, log=False, whole=False)),
    ],
)
def test_hydras_sweep_syntax(override, expected):
    assert list(plan(override).space.dimensions.values()) == [expected]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("model.cod_size=4", "Did you mean 'model.code_size'"),
        ("data.batchsize=4", "Did you mean 'data.batch_size'"),
        ("modle.code_size=4", "Did you mean 'model'"),
        ("sweep.ntrials=4", "Did you mean 'sweep.n_trials'"),
        ("launcher.worker=4", "Did you mean 'launcher.workers'"),
        ("model=spars", "Did you mean 'sparse'"),
        ("model.corruption=mask", "Did you mean 'masking'"),
        ("model.code_size=8,0", "model.code_size must be at least 1"),
        ("model.code_size=many", "model.code_size='many' is not allowed"),
        ("model.code_size=interval(2,64)", r"int\(interval"),
        ("model.l1_weight=nan", "model.l1_weight"),
        ("optimizer.lr=0", "optimizer.lr must be above 0"),
        ("data.batch_size=0", "batch_size must be at least 1"),
        ("model.l1_weight=tag(log,interval(0,1))", "above 0"),
        ("model.code_size=range(1,1000000000)", "100,000"),
        ("sweep.objectives=[test/mse]", "must not see the test split"),
        ("sweep.objectives=[train/loss]", "penalties"),
        ("sweep.objectives=val/msee", "Did you mean 'val/mse'"),
        ("sweep.sampler=grid model.noise_factor=interval(0,1)", "A grid needs"),
        ("data=digits,mnist", "cannot be ranked together"),
        ("evaluation.noise_factor=0.1,0.5", "cannot be ranked together"),
        ("name=../up", "cannot name a folder"),
        ("model.code_size", "KEY=VALUE"),
        ("model.hidden=[1,", "Cannot read"),
        ("model.code_size=${nothing}", "nothing"),
        pytest.param("model.hidden=" + "[" * 3000 + "]" * 3000, "levels deep", id="deep"),
        ("trainer=null", "trainer"),
        ("data=5", "data"),
    ],
)
def test_bad_config_is_refused_with_its_cause(overrides, message):
    with pytest.raises(ConfigError, match=message):
        plan(*overrides.split())


def test_paths_are_taken_as_typed():
    path = "/data/Zoë's [new], a=b (1)"
    assert plan("data=mnist", f"data.root={path}").source.root == path


def test_interpolations_follow_the_searched_value():
    made = plan("model.code_size=2,8", "model.hidden=[64,${model.code_size}]")
    assert made.trial_config({"model.code_size": 8})["model"]["hidden"] == [64, 8]


def test_the_working_folder_adds_groups_and_sweeps(workdir):
    (workdir / "conf/model").mkdir(parents=True)
    (workdir / "conf/model/mine.yaml").write_text("defaults: [sparse, _self_]\ncode_size: 3\n")
    (workdir / "sweeps").mkdir()
    text = (
        "model: mine\r\ntrainer: {max_epochs: 2}\r\nsweep:\r\n  space:\r\n    optimizer.lr: [1e-3, 1e-2]\r\n"
    )
    (workdir / "sweeps/études.yaml").write_text(text, "utf-8-sig")
    made = plan(file="études")
    model = made.sample_specs[0].model
    assert (made.name, model.family, model.code_size, model.code_activation) == ("études", "mine", 3, "relu")
    assert made.grid == [{"optimizer.lr": 1e-3}, {"optimizer.lr": 1e-2}]
    assert plan("optimizer.lr=0.5", file="études").n_trials == 1


def test_a_conditional_key_is_searched_only_where_it_applies(workdir):
    (workdir / "s.yaml").write_text(
        "sweep:\n  space:\n    model.bottleneck.beta: [1, 4]\n    model: [standard, variational]\n"
        "  when:\n    model.bottleneck.beta: {model: variational}\n"
    )
    betas = [{"model": "variational", "model.bottleneck.beta": beta} for beta in (1, 4)]
    assert plan(file="s.yaml").grid == [{"model": "standard"}, *betas]
    assert plan("model=standard", file="s.yaml").n_trials == 1
    assert plan("model=variational", file="s.yaml").n_trials == 2
    fixed = plan("model.bottleneck.beta=9", file="s.yaml")
    assert [each.model.bottleneck.get("beta") for each in fixed.sample_specs] == [None, 9]


def test_defaults_follow_what_is_searched():
    grid, sampled = (
        plan("model.code_size=2,4"),
        plan("model.l1_weight=interval(0,1)", "model.noise_factor=0,0.5"),
    )
    assert (grid.sampler, grid.prunes, grid.goal.objectives) == ("grid", False, ("val/mse",))
    assert (sampled.sampler, sampled.prunes) == ("gp", True)
    assert sampled.goal.objectives == ("val/robust_mse", "val/active_units")
    assert (
        plan("model.code_size=2,4", "launcher.workers=1").name
        == grid.name
        != plan("model.code_size=2,5").name
    )


@pytest.mark.parametrize("name", locations.sweep_files(locations.SHIPPED))
def test_shipped_sweeps_are_valid(name, workdir):
    needs_path = re.search(
        "^data: (table|ratings|series|vectors)",
        locations.sweep_files(locations.SHIPPED)[name].read_text(),
        re.MULTILINE,
    )
    assert plan(*(["data.path=x.csv"] if needs_path else []), file=name).name == name


def scored(*pairs):
    return [{"val/mse": error, "val/active_units": units, "model.code_size": 64} for error, units in pairs]


def test_the_winner_is_the_sparsest_within_tolerance():
    scores, both = scored((1.0, 30), (1.04, 12), (1.06, 3), (1.03, 20)), ("val/mse", "val/active_units")
    assert Goal(both).leaders(scores, 1) == [1]
    assert Goal(both[:1]).leaders(scores, 4) == [0, 3, 1, 2]
    assert Goal(both[:1], (Constraint.parse("val/active_units <= 12", {}),)).leaders(scores, 4) == [
        1,
        2,
        3,
        0,
    ]


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1, max_size=25))
def test_the_front_is_what_nothing_dominates(pairs):
    layers = Goal(("val/mse", "val/active_units")).layers(scored(*pairs))
    for point, layer in zip(pairs, layers, strict=True):
        assert (layer > 0) == any(
            other != point and other[0] <= point[0] and other[1] <= point[1] for other in pairs
        )
    single = Goal(("val/mse",)).layers(scored(*pairs))
    assert single == [sorted({error for error, _ in pairs}).index(error) for error, _ in pairs]


def test_a_callers_own_hydra_app_is_left_as_it_is(tmp_path):
    (tmp_path / "theirs.yaml").write_text("size: 3\n")
    with hydra.initialize_config_dir(str(tmp_path), version_base="1.2"):
        assert plan("model=sparse").sample_specs[0].model.code_activation == "relu"
        assert hydra.compose("theirs") == {"size": 3} and str(hydra.version.getbase()) == "1.2"


def test_a_tilde_removes_a_key_or_restores_its_default():
    made = plan(
        "~model.noise_factor", "optimizer.lr=1", "~optimizer.lr", "~sweep.n_trials", file="quickstart"
    )
    assert list(made.space.dimensions) == ["model.code_size", "model.l1_weight"]
    assert (made.sample_specs[0].optimizer.lr, made.n_trials) == (0.01, 32)
    assert plan("model=contractive", "~model.penalties.contractive").sample_specs[0].model.penalties == {}
    assert plan("model=deep", "~model.pretraining").sample_specs[0].model.pretraining is None
    with pytest.raises(ConfigError, match="Cannot delete 'data'"):
        plan("~data")


def test_choices_may_be_quoted_lists_or_numpys():
    assert plan('model.hidden="[64]","[128,64]"').grid == [
        {"model.hidden": [64]},
        {"model.hidden": [128, 64]},
    ]
    request = Request()
    space = {
        "model.code_size": 2 ** np.arange(1, 3),
        "optimizer.lr": [np.float32(0.5)],
        "model.hidden": [np.array([8])],
    }
    request.add_mapping({"sweep.space": space, "seed": np.int64(3)})
    assert make_plan(request, metrics_with).grid == [
        {"model.code_size": n, "optimizer.lr": 0.5, "model.hidden": [8]} for n in (2, 4)
    ]


def test_the_default_family_has_its_name():
    assert plan().sample_specs[0].model.family == "standard" and plan().name.startswith("standard-digits-")


@pytest.mark.parametrize("file", ["s.yaml", "conf/model/s.yaml"])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)), "aliases"),
        ("a: &a [*a]", "aliases"),
        ("a: " + "[" * 5000 + "]" * 5000, "levels deep"),
        (
            "model:\n a0: x\n" + "".join(f" a{n + 1}: {f'${{.a{n}}}' * 9}\n" for n in range(12)),
            "interpolations",
        ),
    ],
    ids=["aliases", "a loop", "nesting", "interpolations"],
)
def test_yaml_without_an_end_is_refused(workdir, file, text, message):
    (workdir / "conf/model").mkdir(parents=True)
    (workdir / file).write_text(text)
    with pytest.raises(ConfigError, match=message):
        plan("model=s") if "conf" in file else plan(file=file)
