import numpy as np
import pandas as pd
from made_sweeps import Page
from sensors import sensors

import aesweep
from aesweep.inference.packaging import Packaging
from aesweep.report.outcome import print_outcome


def test_an_anomaly_sweep_shows_its_detector(sweep, capsys):
    draw = np.random.default_rng(0)
    rows = draw.normal(size=(500, 1)) + 0.1 * draw.normal(size=(500, 4))
    rows[:25] = draw.normal(size=(25, 4))
    np.savez("rows.npz", X=rows, y=(np.arange(500) < 25).astype(int))
    data = ("data=table", "data.path=rows.npz", "data.normal=0")
    results = sweep("name=odd", *data, "sweep.objectives=val/separation", "trainer.max_epochs=3")
    page, findings = Page(results.folder.report), Packaging(results).stored().group("detector")
    auroc = f"AUROC {findings['test/auroc'][0]:.4f}"
    assert auroc in page.texts["anomalies"] and f"{findings['threshold'][0]:.4g}" in page.texts["anomalies"]
    assert page.texts["verdict"].count("AUROC") == 0 and "test/auroc" not in page.texts["all"]
    assert f"catches {findings['counts'][0, 0]} of 25 anomalies" in page.texts["anomalies"]
    assert "false alarm rate" in page.texts["figure-anomalies"]
    print_outcome(results)
    printed = capsys.readouterr().out
    assert auroc in printed and str(results.folder.report) in printed
    assert all("aesweep score odd INPUT" in text for text in (printed, page.texts["verdict"]))


def test_a_pooled_detector_is_named_as_such_and_trained_again_whole(sweep):
    sensors(300).to_csv("rows.csv", index=False)
    results = sweep(
        "data.path=rows.csv", "trainer.max_epochs=1", "trainer.steps_per_epoch=20", file="anomaly"
    )
    assert "The detector pools trials 0, 1, 2 and 3" in Page(results.folder.report).texts["verdict"]
    sweep("name=again", file="outputs/anomaly/winner.yaml")
    first, again = (aesweep.load(name).score("rows.csv").score for name in ("anomaly", "again"))
    np.testing.assert_allclose(again, first, rtol=1e-2)


def test_a_compression_sweep_shows_bytes_against_quality(sweep):
    objectives = "sweep.objectives=[val/coded_mse,val/bytes]"
    results = sweep("name=small", "model.code_size=2,8", objectives, "trainer.max_epochs=3")
    page = Page(results.folder.report)
    assert "val/bytes" in page.texts["figure-tradeoff"] and "PCA" not in page.texts["figure-tradeoff"]
    rates = Packaging(results).stored().group("rates")
    assert len(rates["bytes"]) == 5 and (np.diff(rates["bytes"]) < 0).all()
    for size, psnr in zip(rates["bytes"], rates["psnr"], strict=True):
        assert f"{size:.4g} {psnr:.4g}" in page.texts["task"]


def test_ratings_are_set_against_biases_alone(sweep):
    draw = np.random.default_rng(0)
    pairs = [(user, item) for user in range(60) for item in range(30) if draw.random() < 0.5]
    ratings = [(user, item, 1 + 4 * (user % 2 == item % 2)) for user, item in pairs]
    pd.DataFrame(ratings, columns=["user", "item", "rating"]).to_csv("ratings.csv", index=False)
    data = ("data=ratings", "data.path=ratings.csv", "model=autorec")
    results = sweep("name=films", *data, "sweep.objectives=val/rmse", "trainer.max_epochs=2")
    page, (biases,) = Page(results.folder.report), results.sweep.baselines["test/rmse"]
    assert f"biases alone have {biases:#.4g}" in page.texts["recommendation"]
    assert "aesweep recommend films" in page.texts["verdict"] and "PCA" not in page.texts["verdict"]
    assert "reconstructions" not in page.texts
