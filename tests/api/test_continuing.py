"""Working on with a sweep: `continue`, `delete` and `calibrate`."""

import shlex
import shutil
from pathlib import Path

import optuna
import pytest
from made_sweeps import Page
from mlflow.entities import ViewType
from sensors import sensors

import aesweep
from aesweep.analysis.verdict import doubts
from aesweep.errors import AesweepError, ConfigError

SMALL = ("name=it", "model.hidden=[16]", "trainer.max_epochs=2")
SEARCH = (
    *SMALL,
    "model.code_size=int(interval(2,8))",
    "model.noise_factor=interval(0,0.5)",
    "sweep.n_trials=6",
)
pytestmark = pytest.mark.usefixtures("workdir")


def go_on(*overrides):
    return aesweep.continue_("it", overrides, quiet=True).results


def test_more_trials_a_wider_space_and_another_key_keep_the_history(sweep, runs):
    first = sweep(*SEARCH)
    more = go_on()
    assert len(more.trials) == 14 and [t.scores for t in more.trials[:6]] == [t.scores for t in first.trials]
    wider = go_on(
        "model.code_size=int(interval(2,40))", "optimizer.lr=interval(1e-3,3e-2)", "sweep.n_trials=20"
    )
    assert len(wider.ranked) == 20 and wider.winner.point["model.code_size"] > 8
    assert {trial.point["optimizer.lr"] for trial in wider.trials[:14]} == {0.01}
    assert len(wider.sweep.baselines["val/mse"]) == 41 and len(runs("it")) == 21
    study = optuna.load_study(study_name="it", storage="sqlite:///outputs/it/optuna.db")
    assert [each.params for each in study.trials] == [trial.point for trial in wider.trials]


def test_longer_training_ranks_the_earlier_trials_apart_and_begins_with_their_best(sweep, runs):
    first = sweep(*SEARCH, "sweep.confirm_seeds=0")
    longer = go_on("trainer.max_epochs=5")
    assert {trial.apart for trial in longer.trials[:6]} == {"trainer.max_epochs=2"}
    assert longer.trials[6].point == first.winner.point
    assert all(trial.number >= 6 and trial.replicates[0].epoch == 5 for trial in longer.finalists)
    assert "apart trainer.max_epochs=2" in Page(longer.folder.report).texts["trial-0"]
    assert runs("it")[first.winner.number].data.tags.items() >= {"state": "APART", "winner": "false"}.items()
    back = go_on("trainer.max_epochs=2", "sweep.n_trials=14")
    assert [trial.number for trial in back.ranked] == list(
        range(6)
    ) and back.winner.number == first.winner.number


def test_a_narrowed_grid_trains_nothing_and_forgets_nothing(sweep):
    sweep(*SMALL, "model.code_size=2,4,16")
    narrowed = go_on("model.code_size=2,4")
    assert [trial.apart for trial in narrowed.trials] == ["", "", "outside the space"]
    assert aesweep.load("it").trained.model.width == 4
    assert go_on("model.code_size=2,4,16").winner.number == 2


def test_every_piece_of_advice_is_a_command_that_works(sweep):
    results = sweep(*SMALL, "model.code_size=2,3,4", "model.linear_path=false", "optimizer.name=adam")
    advice = [shlex.split(text.partition("\n")[2]) for text in doubts(results) if "\n" in text]
    assert {words[3].partition("=")[0] for words in advice} == {
        "trainer.max_epochs",
        "model.code_size",
        "sweep.confirm_seeds",
    }
    for words in advice:
        assert words[:3] == ["aesweep", "continue", "it"]
        after = go_on(*words[3:])
    assert after.winner.scores["val/mse"] < results.winner.scores["val/mse"]


@pytest.mark.parametrize(
    "override", ["data.split_seed=1", "evaluation.noise_factor=0.1", "model.code_sise=3"]
)
def test_what_cannot_go_on_changes_nothing(sweep, override):
    before = sweep(*SMALL)
    with pytest.raises(ConfigError):
        go_on(override)
    assert before.folder.ledger.sweep() == before.sweep


def test_delete_says_what_goes_and_spares_registered_models(sweep, cli, runs):
    sweep(*SMALL, "model.code_size=2,4")
    sweep(*SMALL, "name=other")
    ids, uri = [run.info.run_id for run in runs("it").values()], aesweep.register("it", "kept")
    said = cli("delete", "it").stdout
    assert "3 MLflow runs" in said and "kept/1 stays" in said and "decoded data" not in said
    assert not Path("outputs/it").exists() and not [
        path for each in ids for path in Path("mlruns").rglob(each)
    ]
    everything = [each.experiment_id for each in runs.client.search_experiments(ViewType.ALL)]
    assert len(runs.client.search_runs(everything, run_view_type=ViewType.ALL)) == len(runs("other")) == 2
    assert aesweep.load(uri).trained.model.width == 4


def test_a_folder_removed_by_hand_leaves_no_old_run_among_the_new(sweep, runs):
    sweep(*SMALL, "model.code_size=2,4")
    shutil.rmtree("outputs/it")
    again = sweep(*SMALL)
    assert {run.data.tags["aesweep.sweep_id"] for run in runs("it").values()} == {again.sweep.id}


def test_calibrating_sets_the_share_of_fresh_rows_that_is_flagged(cli):
    sensors(6000).to_csv("normal.csv", index=False)
    done = aesweep.sweep("anomaly", "trainer.max_epochs=2", data="normal.csv", quiet=True)
    fresh, before = sensors(20_000, seed=1), done.model.score(sensors(5, seed=2)).score
    done.model.export("copy")
    assert "10% of normal" in cli("calibrate", "anomaly", "--rate", "0.1").stdout
    assert aesweep.load("anomaly").score(fresh).flag.mean() == pytest.approx(0.1, abs=0.03)
    assert "10% of normal" in Page(done.report).texts["anomalies"]
    aesweep.calibrate("copy", sensors(20_000, seed=3), rate=0.002)
    assert aesweep.load("copy").score(fresh).flag.mean() == pytest.approx(0.002, abs=0.001)
    assert aesweep.load("copy").score(sensors(5, seed=2)).score.tolist() == before.tolist()
    with pytest.raises(AesweepError, match="no longer has its validation rows"):
        aesweep.calibrate("copy", rate=0.01)
    with pytest.raises(ConfigError, match="is a share"):
        aesweep.calibrate("copy", fresh, rate=5)
