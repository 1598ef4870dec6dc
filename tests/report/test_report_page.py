import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from made_sweeps import HOSTILE, Page, made, random_trials, trial
from mlflow import MlflowClient
from PIL import Image
from safetensors.numpy import load_file

from aesweep.config.space import Choice
from aesweep.errors import AesweepError
from aesweep.report.page import Report
from aesweep.search import live
from aesweep.store.ledger import SUMMARY
from aesweep.store.storage import Storage
from aesweep.tracking.mlflow_store import tracking_uri

QUICK = ("trainer.max_epochs=3", "optimizer.lr=0.01")
WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from aesweep.cli.main import main; main()"


def test_a_sweep_ends_with_its_report_its_papers_files_and_its_summary_run(sweep):
    results = sweep("name=four", "model=standard,sparse,variational,unet", "sweep.finalists=4", *QUICK)
    folder, winner = results.folder, results.winner
    page = Page(folder.report)
    sections = [attributes["id"] for tag, attributes in page.tags if tag == "section"]
    assert sections == ["verdict", "tradeoff", "reconstructions", "codes", "generation", "mattered", "all"]
    assert f"Trial {winner.number} wins" in page.texts["verdict"]
    assert f"{winner.test_scores['test/mse']:#.4g}" in page.texts["finalists"]
    assert "model=unet" in page.texts["figure-samples"] and "model=unet" not in page.texts["figure-codes"]
    assert "projected by PCA" in page.texts["figure-codes"]
    pictures = [attributes["alt"] for tag, attributes in page.tags if tag == "img"]
    for title, family in [("First-layer", "sparse"), ("Samples from the prior", "variational")]:
        assert [family in alt for alt in pictures if alt.startswith(title)] == [True]
    sources = [value for _, each in page.tags for key, value in each.items() if key.endswith(("src", "href"))]
    assert all(source.startswith(("data:", "#")) for source in sources)

    paper = folder.path / "paper"
    for name in ("tradeoff", "samples", "codes", "effects", "curves"):
        assert (paper / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert np.asarray(Image.open(paper / f"{name}.png")).std() > 10
    assert f"| {winner.number} | {winner.settings} |" in (paper / "finalists.md").read_text()

    client, run_id = MlflowClient(tracking_uri(Storage())), folder.ledger.run_ids()[SUMMARY]
    run = client.get_run(run_id)
    assert run.info.status == "FINISHED"
    assert run.data.tags["mlflow.note.content"].startswith(f"**Trial {winner.number} wins")
    assert {"report.html", "paper", "trials.csv"} <= {each.path for each in client.list_artifacts(run_id)}

    before = folder.report.read_bytes()
    folder.report.unlink()
    shutil.rmtree(folder.path.parent / ".data")
    subprocess.run([sys.executable, "-c", WITHOUT_TORCH, "report", "four"], check=True, capture_output=True)
    assert folder.report.read_bytes() == before


def test_the_printed_command_trains_the_winner_again(sweep):
    results = sweep("name=my sweep", "model=denoising", "model.code_size=2,6", *QUICK)
    command = re.search(r"aesweep sweep (.*)", Page(results.folder.report).texts["verdict"])[1]
    file, *overrides = shlex.split(command)
    again = sweep(*overrides, file=file)
    assert again.winner.scores["val/mse"] == pytest.approx(results.winner.scores["val/mse"], rel=1e-3)


def test_a_tables_hostile_names_stay_text_and_its_noisy_column_stands_out(sweep, workdir):
    draw = np.random.default_rng(0)
    signal = draw.normal(size=600)
    table = pd.DataFrame({"=1+1": signal, "b": 2 * signal, "c": -signal, "<b>$noise$": draw.normal(size=600)})
    table["kind"] = np.where(signal > 0, "_<i>up", "$\\frac{$")
    table.to_csv(workdir / "<u>rows.csv", index=False)
    data = ("data=table", "data.path=<u>rows.csv", "data.label=kind")
    results = sweep(
        "name=one", *data, "model.code_size=1", "model.hidden=[]", "trainer.max_epochs=30", QUICK[1]
    )
    page = Page(results.folder.report)
    assert not {"i", "u"} & {tag for tag, _ in page.tags}
    assert "One run" in page.texts["verdict"] and "<u>rows" in page.texts["verdict"]
    assert "_<i>up" in page.texts["figure-codes"] and "$\\frac{$" in page.texts["figure-codes"]
    columns = page.texts["figure-columns"]
    assert columns.index("<b>$noise$") < columns.index("=1+1")
    (inspection,) = map(load_file, results.folder.path.glob("pictures/0/look*"))
    assert inspection["column_errors"].mean() == pytest.approx(results.winner.scores["val/mse"], rel=1e-3)


def test_all_but_one_trial_failed(workdir):
    failed = [trial(n, {"model.loss": HOSTILE}, "FAIL", f"Traceback\nError: {HOSTILE}") for n in range(4)]
    dimensions = {"model.loss": Choice((HOSTILE, "mse"))}
    results = made([*failed, trial(4, {"model.loss": "mse"})], dimensions=dimensions, data_name=HOSTILE)
    page = Page(Report(results).write())
    assert "Trial 4 wins" in page.texts["verdict"]
    assert f"4 of 5 trials failed. Trial 0: Error: {HOSTILE}" in page.texts["verdict"]
    assert f"failed Error: {HOSTILE}" in page.texts["trial-3"]
    assert "The finalists cannot be shown" in page.texts["reconstructions"]  # It has no weights.
    assert not [attributes for _, attributes in page.tags if "onerror" in attributes]
    assert "<img" not in (results.folder.path / "paper" / "trials.md").read_text()


@pytest.mark.parametrize(
    ("states", "headline"),
    [
        ([], "No trial has finished yet"),
        (["RUNNING", "PRUNED"], "No trial has finished yet"),
        (["FAIL", "FAIL"], "Every trial failed"),
        (["RUNNING", "COMPLETE"], "Trial 1 leads"),
    ],
)
def test_an_unfinished_sweep(workdir, states, headline):
    trials = [trial(n, {"model.code_size": 4 + n}, state) for n, state in enumerate(states)]
    page = Page(Report(made(trials, finished=False)).write())
    assert headline in page.texts["verdict"]
    assert page.marked_trials() == {n for n, state in enumerate(states) if state != "FAIL"}


def test_two_thousand_trials_make_a_small_page(workdir):
    path = Report(made(random_trials(2000), objectives=["val/mse", "val/active_units"])).write()
    assert sum(name.startswith("trial-") for name in Page(path).texts) == 2000
    assert path.stat().st_size < 5e6


def test_comparing_sweeps_says_when_their_data_differ(cli, workdir):
    winners = {
        name: made(random_trials(9, seed), name, fingerprint=fingerprint).winner
        for seed, (name, fingerprint) in enumerate([("a", "same"), ("b", "same"), ("c", "other")])
    }
    assert "differ" not in cli("report", "a", "b").stdout
    page = Page(workdir / "outputs" / "comparison.html")
    assert all(f"{winners[name].scores['val/mse']:#.4g}" in page.texts["winners"] for name in "ab")
    assert "data differ" in cli("report", "a", "c").stdout
    assert "data differ" in Page(workdir / "outputs" / "comparison.html").texts["verdict"]


def test_a_sweep_whose_every_trial_fails_has_a_report_of_the_causes(sweep, faulty):
    with pytest.raises(AesweepError, match="Report: "):
        sweep("name=doomed", *faulty, "model.penalties.fault.mode=-1", "model.code_size=2,3")
    page = Page(Path("outputs/doomed/report.html"))
    assert "2 trials: ZeroDivisionError" in page.texts["failures"] and "faults.py" in page.texts["failures"]


def test_the_report_is_there_and_current_while_the_sweep_runs(workdir, monkeypatch):
    monkeypatch.setattr(live, "FIRST_SECONDS", 0.01)
    monkeypatch.setattr(live, "LEAST_SECONDS", 0.01)
    monkeypatch.setattr(live, "COST_SHARE", 100)
    results = made([trial(0, {"model.code_size": 4})], finished=False)

    def shows(words):
        for _ in range(600):
            if results.folder.report.exists() and words in Page(results.folder.report).texts["verdict"]:
                return True
            time.sleep(0.05)
        return False

    with live.live_report(results.folder):
        assert shows("reloads itself")
        better, _ = trial(1, {"model.code_size": 9}, mse=0.001)
        results.folder.ledger.commit(results.sweep, [better], {1: {"evaluation": {"metrics": []}}})
        assert shows("Trial 1 leads")


@pytest.mark.parametrize("command", ["report", "ui"])
def test_a_wrong_name_is_refused(cli, command):
    assert "no sweep in this folder" in cli(command, code=1).stderr
    made(random_trials(2), "mine")
    assert "Did you mean 'mine'?" in cli(command, "mien", code=1).stderr
