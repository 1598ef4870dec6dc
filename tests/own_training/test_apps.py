"""Sweeping a user's own Hydra script."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
from made_sweeps import Page

import aesweep
from aesweep.analysis.verdict import commands
from aesweep.errors import AesweepError, ConfigError

EXAMPLE = Path(__file__).parents[2] / "examples" / "classifier"
APP = {"app": "src/train.py", "quiet": True}
PLAIN = """
import os, sys, time, hydra
CALLS = []

def space(cfg, trial):
    if trial.suggest_categorical("+kind", ["near", "far away"]) == "far away":
        trial.suggest_int("+steps", 2, 10, step=4)

def moving(cfg, trial):
    trial.suggest_float("+z", 0, 2 + trial.params["x"])

@hydra.main(version_base=None, config_path=".", config_name="plain")
def main(cfg):
    CALLS.append(1)
    assert len(CALLS) == 1, "state was carried over"
    match cfg.fault:
        case "raise": raise ZeroDivisionError(f"unlucky {cfg.token}")
        case "exit": sys.exit(3)
        case "hang": time.sleep(1000)
        case "crash": os.kill(os.getpid(), 11)
        case "kill": os.kill(os.getpid(), 9)
        case "diverge": return float("nan")
        case "nothing": return None
    return [(cfg.x - 0.3) ** 2, cfg.x] if cfg.pair else (cfg.x - 0.3) ** 2

main()
"""


@pytest.fixture
def project(workdir):
    shutil.copytree(EXAMPLE, workdir, dirs_exist_ok=True)


@pytest.fixture
def plain(workdir):
    Path("plain.py").write_text(PLAIN)
    Path("plain.yaml").write_text("x: 0\nfault: none\npair: false\ntoken: ${oc.env:TOKEN,none}\n")
    return {"app": "plain.py", "quiet": True}


def weights(done):
    return torch.load(done.results.folder.path / "winner.ckpt", weights_only=False)["state_dict"]


def test_a_project_is_pruned_tracked_and_reproduced_without_an_edit(project, cli, runs):
    overrides = ["hparams_search=optuna", "logger=mlflow", "trainer.max_epochs=4", "hydra.sweeper.n_trials=5"]
    said = cli(
        "sweep",
        "--app",
        "src/train.py",
        *overrides,
        "name=mine",
        "sweep.finalists=1",
        "sweep.confirm_seeds=1",
    ).stdout
    table, found = pd.read_csv("outputs/mine/trials.csv"), runs("mine")
    assert set(table.state) == {"COMPLETE", "PRUNED"} and len(found) == 6 and not Path("logs/mlruns").exists()
    winner = table.loc[table[table.state == "COMPLETE"].objective.idxmax()]
    assert f"Trial {winner.trial} wins" in said and winner.objective == winner["val/acc_best"]
    run_id = found[winner.trial].info.run_id
    for key in ("train/loss", "val/acc"):
        assert [point.step for point in runs.client.get_metric_history(run_id, key)] == [1, 2, 3, 4]
    assert {"output.log", "winner.ckpt"} <= {each.path for each in runs.client.list_artifacts(run_id)}
    (folder,) = Path("logs").iterdir()
    assert f"model.lr={winner['model.lr']}" in (folder / f"{winner.trial}/.hydra/overrides.yaml").read_text()
    assert table["test/acc"].notna().tolist() == (table.state == "COMPLETE").tolist()
    page = Page(Path("outputs/mine/report.html"))
    assert "PCA" not in page.texts["verdict"] and "codes" not in page.texts and "figure-curves" in page.texts
    done = aesweep.continue_("mine", "sweep.n_trials=5", quiet=True)
    again = aesweep.sweep(*shlex.split(commands(done.results)["Train it again"])[2:], quiet=True)
    assert again.winner.scores["objective"] == pytest.approx(winner.objective, abs=1e-9)
    with pytest.raises(AesweepError, match=r"winner\.ckpt"):
        aesweep.load("mine")


@pytest.mark.parametrize("package", ["lightning.pytorch", "pytorch_lightning"])
def test_a_trial_paused_after_every_epoch_ends_as_under_plain_lightning(project, package):
    for path in (*Path("src").glob("*.py"), *Path("configs").rglob("*.yaml")):
        path.write_text(
            path.read_text()
            .replace("lightning.pytorch", package)
            .replace("import lightning as", f"import {package} as")
        )
    overrides = ["model.lr=0.05", "trainer.max_epochs=30", "callbacks.stopping.patience=3", "seed=7"]
    done = aesweep.sweep(overrides, "launcher.segment_seconds=0", **APP)
    script = (
        "import sys, hydra, torch; sys.path.insert(0, 'src'); import train; torch.set_num_threads(1)\n"
        f"with hydra.initialize_config_dir({str(Path('configs').resolve())!r}, version_base='1.3'):\n"
        f"    config = hydra.compose('train', {overrides} + ['trainer.default_root_dir=alone', "
        "'~logger.csv', 'callbacks.checkpoint.dirpath=alone'])\n"
        "print(train.main(config))"
    )
    alone = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.winner.scores["objective"] == float(alone.stdout.split()[-1])
    (best,) = (torch.load(path, weights_only=False) for path in Path("alone").glob("*.ckpt"))
    assert best["epoch"] + 1 == done.winner.scores["epoch"] == done.winner.replicates[0].epoch - 3
    assert best["epoch"] > 1
    torch.testing.assert_close(weights(done), best["state_dict"], rtol=1e-4, atol=1e-5)


def test_each_fault_costs_its_own_trial_and_leaves_its_traceback(plain, runs, monkeypatch):
    monkeypatch.setenv("TOKEN", "s3cret-token")
    causes = {
        "raise": "ZeroDivisionError: unlucky ${oc.env:TOKEN}",
        "exit": "sys.exit(3)",
        "hang": "no progress for 1 s",
        "crash": "SIGSEGV",
        "kill": "SIGKILL",
        "diverge": "returned nan",
        "nothing": "returned None",
    }
    done = aesweep.sweep(
        f"fault={','.join(causes)},none,fine", "launcher.hang_timeout=1", "name=odd", **plain
    )
    *failed, first, second = done.results.trials
    assert first.scores["objective"] == second.scores["objective"] == pytest.approx(0.09)
    for trial, (fault, words) in zip(failed, causes.items(), strict=True):
        assert trial.state == "FAIL" and words in trial.short_cause, trial.cause
        assert "plain.py" in trial.cause or fault in ("kill", "diverge", "nothing")
    run_id = runs("odd")[0].info.run_id
    assert "failure.txt" in [each.path for each in runs.client.list_artifacts(run_id)]
    assert b"s3cret" not in Path("outputs/odd/sweep.db").read_bytes()


def test_a_script_without_a_trainer_is_searched_by_what_it_returns(plain):
    search = ["x=interval(-1,1)", "sweep.confirm_seeds=0", "hydra.sweeper.n_trials=14"]
    assert aesweep.sweep(search, **plain).winner.point["x"] == pytest.approx(0.3, abs=0.1)
    both = aesweep.sweep("x=0,0.3,0.9", "pair=true", "hydra.sweeper.direction=[minimize,maximize]", **plain)
    assert [trial.point["x"] for trial in both.results.front] == [0.3, 0.9]


def test_the_stock_sweepers_sampler_and_custom_space_are_read(plain):
    stock = [
        "hydra/sweeper=optuna",
        "hydra/sweeper/sampler=random",
        "hydra.sweeper.sampler.seed=3",
        "x=interval(0,1)",
    ]
    stock += ["hydra.sweeper.n_trials=8", "sweep.confirm_seeds=0", "hydra.sweeper.study_name=theirs"]
    done = aesweep.sweep(stock, "hydra.sweeper.custom_search_space=__main__.space", **plain)
    points = [trial.point for trial in done.results.complete]
    assert done.name == "theirs" and len(points) == 8
    assert {point["kind"] for point in points} == {"near", "far away"}
    assert all(point.get("steps") in ((None,) if point["kind"] == "near" else (2, 6, 10)) for point in points)
    with pytest.raises(ConfigError, match="moves with other keys"):
        aesweep.sweep(
            "hydra.sweeper.params={x:'interval(0,1)'}",
            "hydra.sweeper.custom_search_space=__main__.moving",
            **plain,
        )


def test_a_script_goes_on_with_a_wider_space_and_sets_trials_from_before_an_edit_apart(plain):
    aesweep.sweep("x=0,1", "name=it", **plain)
    done = aesweep.continue_("it", "x=0,0.3,1", quiet=True)
    assert [(trial.point["x"], trial.apart) for trial in done.results.trials] == [(0, ""), (1, ""), (0.3, "")]
    Path("plain.py").write_text(PLAIN.replace("0.3", "0.9"))
    with pytest.raises(ConfigError, match="your own code"):
        aesweep.sweep("x=0,0.3,1", "name=it", **plain)
    done = aesweep.continue_("it", quiet=True)
    assert (
        done.winner.point == {"x": 1}
        and [bool(trial.apart) for trial in done.results.trials] == [True] * 3 + [False] * 3
    )


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["y=1,2"], "Could not override 'y'"),
        (["hydra.sweeper.n_trails=3"], "Did you mean 'n_trials'"),
        (["sweep.objectives=val/thing"], "val/thing:max or"),
    ],
)
def test_mistakes_are_refused_before_anything_runs(plain, overrides, words):
    with pytest.raises(ConfigError, match=words):
        aesweep.sweep(overrides, **plain)
    assert not Path("multirun").exists()


def test_being_installed_loads_nothing_into_other_hydra_programs():
    script = "import sys; from hydra.core.plugins import Plugins; Plugins.instance(); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, env=os.environ
    ).stdout.split()
    assert "hydra_plugins.aesweep_sweeper" in loaded
    assert not {"aesweep", "torch", "numpy"} & set(loaded)
