"""The stored study, beside one filled through Optuna's own calls."""

from dataclasses import replace
from datetime import datetime

import optuna
import pytest
from optuna.trial import TrialState

from aesweep.tracking.optuna_study import StoredStudy, frozen, sqlite_url


@pytest.fixture
def results(sweep):
    return sweep(
        *("name=kept", "model=sparse", "model.hidden=[8],[16]", "trainer.max_epochs=4", "sweep.n_trials=8"),
        *("model.code_size=int(interval(2,24))", "model.l1_weight=tag(log,interval(1e-6,1e-2))"),
        *("sweep.constraints='val/active_units <= 10'", "sweep.confirm_seeds=0"),
    )


def contents(trial):
    return trial.number, trial.state, trial.values, trial.params, trial.distributions, trial.system_attrs


@pytest.mark.parametrize("seen_running", ["never", "in the same pass", "in an earlier pass"])
def test_trials_are_stored_as_optuna_would_store_them(results, workdir, seen_running):
    url, trials = sqlite_url(workdir / "again.db"), results.trials
    trials[-1] = replace(trials[-1], state="FAIL", cause="out of cheese")
    stored = StoredStudy(results.folder, url)
    for trial in trials if seen_running != "never" else ():
        stored.sync(replace(trial, state="RUNNING", cause="", ended=None))
    if seen_running == "in an earlier pass":
        stored.flush()
    for trial in trials * 2:
        stored.sync(trial)
    stored.flush()
    stored.close()

    study = optuna.load_study(study_name="kept", storage=url)
    own = optuna.create_study(storage=sqlite_url(workdir / "own.db"), directions=study.directions)
    for trial in trials:
        scores = None if trial.cause else trial.scores
        own.add_trial(frozen(trial, stored.space, results.goal, TrialState[trial.state], scores))
    assert list(map(contents, study.trials)) == list(map(contents, own.trials))
    assert [t.datetime_start for t in study.trials] == [datetime.fromtimestamp(t.started) for t in trials]
    assert study.trials[-1].user_attrs == {"cause": "out of cheese"}
    assert study.ask().number == len(trials)
