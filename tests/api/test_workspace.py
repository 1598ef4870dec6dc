"""Workspaces keep apart, and leave their caller's process as it was."""

import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from mlflow import MlflowClient
from sensors import readings

from aesweep import Workspace
from aesweep.errors import AesweepError

QUICK = ("name=same", "model.hidden=[8]", "trainer.max_epochs=1")
CALLER = """
import logging, os, sys
import aesweep, mlflow, optuna

def state():
    levels = [logging.getLogger(name).level for name in ("", "mlflow", "optuna", "urllib3", "alembic")]
    variables = {k: v for k, v in os.environ.items() if k != "TORCHINDUCTOR_CACHE_DIR"}  # PyTorch's doing.
    return variables, list(sys.path), os.getcwd(), levels

before = state()
space = aesweep.Workspace("elsewhere")
space.sweep("name=a", "trainer.max_epochs=1", quiet=True)
space.load(space.register("a")).sample(1)
after = state()
assert after[0] == before[0], after[0].items() ^ before[0].items()
assert after[1:] == before[1:], (after[1:], before[1:])
"""


def test_two_workspaces_in_one_process(template, tmp_path, monkeypatch):
    (caller := tmp_path / "caller").mkdir()
    monkeypatch.chdir(caller)
    shutil.copyfile(template / "mlflow.db", tmp_path / "team.db")
    team = f"sqlite:///{tmp_path}/team.db"
    MlflowClient(team).create_experiment("same", str(tmp_path / "artifacts"))
    spaces = {2: Workspace(tmp_path / "a", ""), 3: Workspace(tmp_path / "b", team)}
    for size, space in spaces.items():
        (space.storage.root / "sweeps").mkdir(parents=True)
        (space.storage.root / "sweeps/mine.yaml").write_text(f"model.code_size: {size}")
        readings(100 * size, size).to_csv(space.storage.root / "rows.csv", index=False)
        space.sweep("mine", *QUICK, data="rows.csv", quiet=True)
    for size, space in spaces.items():
        for name in ("same", space.register("same")):
            assert space.load(name).encode(readings(5, 0)).shape == (5, size)
        assert space.load("same").bundle.card.data.description.note.startswith(f"{size}00 rows")
    assert (tmp_path / "a/mlflow.db").exists() and any((tmp_path / "a/mlruns").rglob("MLmodel"))
    assert not (tmp_path / "b/mlflow.db").exists()
    assert [version.name for version in MlflowClient(team).search_model_versions()] == ["same"]
    assert not [path for path in caller.rglob("*") if path.is_file()]


@pytest.mark.slow
def test_the_callers_environment_path_and_loggers_stay(template, tmp_path):
    shutil.copytree(template, tmp_path / "elsewhere")
    done = subprocess.run([sys.executable, "-c", CALLER], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["elsewhere"]


def test_a_model_pickles_and_exports_only_what_its_task_uses(workdir):
    space, table = Workspace(), readings(300, 0)
    model = space.sweep(*QUICK, data=table, quiet=True).model
    scores = model.score(table).score
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).score(table).score, scores)

    model.export("lean")
    assert {key.partition("/")[0] for key in space.load("lean").bundle.arrays} == {
        "member0",
        "imputer",
        "detector",
        "mixture",
    }
    with pytest.raises(AesweepError, match="aesweep export same/0 -o FOLDER --with quantiser"):
        space.load("lean").compress(table, "never")
    assert not Path("never").exists()

    model.compress(table, "packed")
    restored = model.decompress("packed")
    shutil.rmtree("outputs/.data")
    space.load("same").export("whole")
    assert space.load("whole").decompress("packed").equals(restored), "what was used once is kept"


def test_export_adds_the_extras_asked_for(sweep, cli):
    sweep(*QUICK)
    assert (
        "Did you mean 'quantiser'" in cli("export", "same", "-o", "x", "--with", "quantizer", code=2).stderr
    )
    cli("export", "same", "-o", "x", "--with", "quantiser")
    assert Workspace().load("x").compress(np.zeros((3, 8, 8)), "packed").samples == 3


@pytest.mark.slow
def test_serving_imports_only_what_the_logged_model_requires(sweep):
    sweep(*QUICK)
    folder = next(Path("mlruns").rglob("MLmodel")).parent
    script = f"""
import sys, numpy
sys.modules.update(dict.fromkeys(["hydra", "optuna", "moocore", "psutil", "rich", "pytorch_lightning"]))
from aesweep.inference.served import Served, Path
model = Served(Path("{folder}/data/bundle"))
verbs = "denoise", "encode", "score"
print([len(model.predict(numpy.zeros((2, 8, 8)), dict(output=verb))) for verb in verbs])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "[2, 2, 2]\n", done.stderr
