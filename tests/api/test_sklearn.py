import numpy as np
import pytest
import torch
from sensors import sensors
from sklearn.datasets import load_wine
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from aesweep.sklearn import Autoencoder, Detector

BRIEF = {"max_epochs": 1, "settings": {"trainer.steps_per_epoch": 3, "model.hidden": [8]}}


@pytest.mark.slow
@pytest.mark.parametrize("kind", [Autoencoder, Detector])
def test_scikit_learns_own_checks(kind):
    assert {check["status"] for check in check_estimator(kind(**BRIEF), on_skip=None)} <= {
        "passed",
        "skipped",
    }


def test_a_pipeline_under_cross_validation_leaves_no_trace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    pipeline = make_pipeline(Autoencoder(3, random_state=0), LogisticRegression())
    assert cross_val_score(pipeline, *load_wine(return_X_y=True), cv=3).mean() > 0.9
    assert not list(tmp_path.iterdir())
    assert torch.equal(torch.get_rng_state(), state) and torch.get_num_threads() == threads


def test_the_detector_finds_a_broken_relation():
    detector, fresh = Detector(max_epochs=2, random_state=0).fit(sensors(1000)), sensors(400, seed=1)
    fresh.loc[:99, "s0"] = fresh.s0[:100].to_numpy()[::-1]
    ours, theirs = (
        roc_auc_score(np.arange(400) >= 100, each.score_samples(fresh))
        for each in (detector, IsolationForest(random_state=0).fit(sensors(1000)))
    )
    assert ours > max(0.85, theirs)
    assert (detector.predict(fresh[100:]) == -1).mean() < 0.05
