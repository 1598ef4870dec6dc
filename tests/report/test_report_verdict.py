import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_sweeps import DIMENSIONS, made, random_trials, trial
from markdown_it import MarkdownIt

from aesweep.analysis.importance import importance
from aesweep.analysis.verdict import Verdict
from aesweep.config.space import Choice
from aesweep.report.search_charts import SearchCharts
from aesweep.report.tables import Table, digits, finalists_table, trials_table

MIDDLE = {"model.code_size": 15, "model.l1_weight": 1e-4, "model.noise_factor": 0.3}


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_verdict_names_the_winner_and_sets_it_against_pca():
    verdict = Verdict.of(made([trial(0, MIDDLE, mse=0.024), trial(1, MIDDLE, mse=0.0201)]))
    assert verdict.headline == "Trial 1 wins: code_size=15 l1_weight=0.0001 noise_factor=0.3"
    # PCA's error is 0.1 / sqrt(1 + components).
    assert verdict.sentences[-1] == (
        "PCA with the same 15 components has val/mse 0.025; this model's is 20% lower, and PCA needs 24 "
        "components to match."
    )
    assert verdict.warnings == [
        "Fresh seeds would test its lead.\n  aesweep continue made sweep.confirm_seeds=3 sweep.n_trials=2"
    ]


def test_the_sentence_on_pca_has_the_loss_beside_the_win():
    baselines = {"val/noisy_mse": [0.05] * 20, "val/mse": [0.01] * 20}
    results = made([trial(0, MIDDLE)], objectives=["val/noisy_mse"], baselines=baselines)
    sentence = Verdict.of(results).sentences[-1]
    assert "40% lower" in sentence and "From clean input its error is 100% higher" in sentence


@pytest.mark.parametrize(
    ("point", "outcome", "warning"),
    [
        ({"model.code_size": 62}, {"mse": 0.01}, "model.code_size=62 lies at the upper edge"),
        ({"model.l1_weight": 1.2e-6}, {}, "model.l1_weight=1.2e-06 lies at the lower edge"),
        ({"model.l1_weight": 1e-5}, {}, None),  # At the edge only on a linear scale.
        ({"model.noise_factor": 0.001}, {}, None),
        ({}, {"gain": 0.05}, "still improving: val/mse fell by 9.1% over its last 2 epochs"),
        ({}, {"dead_units": 3}, "3 of its 15 code units are dead"),
        ({}, {"dead_units": 14, "kl": 0.1}, "The posterior collapsed: 14 of 15"),
        ({}, {"kl": 9.0}, None),
        ({}, {"mse": 0.03}, "It lost to the baseline"),
        ({}, {"mse": 0.1}, "It has learnt next to nothing"),
    ],
)
def test_each_warning_comes_when_it_applies_and_alone(point, outcome, warning):
    warnings = Verdict.of(made([trial(0, MIDDLE | point, **outcome)])).warnings
    assert [warning in each for each in warnings] == [True] * bool(warning)


@pytest.mark.parametrize("seed", range(4))
def test_importance_finds_the_keys_that_the_error_depends_on(seed):
    found = importance(made(random_trials(48, seed)))
    size, l1, noise = (found.shares["val/mse"][key] for key in DIMENSIONS)
    assert size > 0.4 and 0.01 < noise < 0.2 and l1 < 0.005
    assert found.trials == 48  # The pruned ones count.
    ways = found.directions["val/mse"]
    assert (ways["model.code_size"], ways["model.l1_weight"]) == ("higher is better", "hardly matters")


def test_collapsed_trials_do_not_hide_what_else_matters():
    point = {"model.code_size": 60, "model.l1_weight": 9e-3, "model.noise_factor": 0.3}
    collapsed = [trial(48 + n, point, mse=0.1, active_units=0) for n in range(10)]
    found = importance(made([*random_trials(48), *collapsed]))
    assert found.collapsed == 10 and found.shares["val/mse"]["model.code_size"] > 0.4


def test_importance_does_not_credit_a_key_that_only_moved_along():
    sizes = [2 + 2 * n for n in range(30)]
    points = [{"model.code_size": s, "model.noise_factor": s / 120 + 0.03 * (s % 3)} for s in sizes]
    trials = [trial(n, point, mse=1 / point["model.code_size"]) for n, point in enumerate(points)]
    shares = importance(made(trials)).shares["val/mse"]
    assert shares["model.noise_factor"] < 0.001 < shares["model.code_size"]


def test_importance_is_withheld_for_a_few_trials():
    assert importance(made(random_trials(6))) is None


@pytest.mark.parametrize("objective", ["val/mse", "val/noisy_mse"])
def test_a_unet_is_never_plotted_as_compression(objective):
    trials = [
        trial(0, {"model": "unet"}, mse=0.001, noisy_mse=0.01, size=None, active_units=None, dead_units=None),
        trial(1, {"model": "deep"}, size=4, mse=0.03, noisy_mse=0.04),
        trial(2, {"model": "deep"}, size=16, mse=0.02, noisy_mse=0.03),
        trial(3, {"model": "deep"}, size=20, mse=0.025, noisy_mse=0.035),
    ]
    results = made(trials, objectives=[objective], dimensions={"model": Choice(("unet", "deep"))})
    layers = SearchCharts(results).trade_off().panels[0]["layer"]
    rows = {layer["description"]: layer["data"]["values"] for layer in layers}
    assert {row["trial"] for own in rows.values() for row in own if "trial" in row} == {1, 2, 3}
    assert [row["x"] for row in rows["Pareto front"]] == [4, 16]
    levels = {row["y"] for row in rows.get("Best without a code (trial 0)", ())}
    assert levels == ({0.01} if objective == "val/noisy_mse" else set())


def test_axes_are_logarithmic_where_the_search_was():
    panels = SearchCharts(made(random_trials(12))).effects().panels
    axes = [panel["encoding"]["x"] for panel in panels]
    assert {x["title"]: x["scale"].get("type") == "log" for x in axes} == {
        k: d.log for k, d in DIMENSIONS.items()
    }


def test_tables_have_the_digits_to_tell_trials_apart():
    results = made([trial(0, MIDDLE, mse=0.0403001), trial(1, MIDDLE, mse=0.0403004)])
    for table in (finalists_table(results), trials_table(results)):
        assert [row[table.header.index("val/mse")] for row in table.rows[:2]] == ["0.0403001", "0.0403004"]
    assert digits([0.5, 0.25]) == 4


@given(st.text("ab1 \\`*_[]()<>|&~$#!;\n", min_size=1).filter(lambda text: text == text.strip()))
def test_markdown_cells_stay_text(text):
    tokens = (
        MarkdownIt("commonmark")
        .enable(["table", "strikethrough"])
        .parse(Table(["name"], [[text]], [False]).markdown())
    )
    _, cell = (token for token in tokens if token.type == "inline")
    assert [(child.type, child.content) for child in cell.children] == [("text", text)]


def test_latex_cells_stay_text():
    latex = Table(["a_b", "n"], [[r"\input{x} & 5%", "1 ± 2"]], [False, True]).latex()
    assert latex.splitlines() == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"a\_b & n \\",
        r"\midrule",
        r"\textbackslash{}input\{x\} \& 5\% & 1 $\pm$ 2 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]
