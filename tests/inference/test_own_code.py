"""Weights belong to the code that made them, and secrets stay in the environment."""

import importlib
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import aesweep
from aesweep import own_code
from aesweep.errors import AesweepError, ConfigError
from aesweep.own_code import importable

NETS = """
from torch import nn
from bends import Bend

def layer(inputs, outputs, token=None):
    assert token in (None, "hunter2-s3cret")
    if outputs == 3:
        raise PermissionError(f"{token} was refused")
    return nn.Sequential(nn.Flatten(), nn.Linear(inputs, outputs), Bend())

def encoder(features, code_size, token): return layer(features, code_size, token)
def decoder(features, code_size): return layer(code_size, features)
"""
BENDS = "import torch\nclass Bend(torch.nn.Module):\n    def forward(self, x): return x.tanh()\n"
NETWORK = {
    "_target_": "aesweep.models.networks.custom.Custom",
    "encoder": {"_target_": "nets.encoder", "token": "${oc.env:NET_TOKEN}"},
    "decoder": {"_target_": "nets.decoder"},
}
DIGITS = np.random.default_rng(0).random((5, 8, 8))


@pytest.fixture
def run(workdir, monkeypatch):
    monkeypatch.setattr(own_code, "SIGNATURES", workdir.parent / "signatures")
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setenv("NET_TOKEN", "hunter2-s3cret")
    Path("nets.py").write_text(NETS)
    Path("bends.py").write_text(BENDS)
    settings = {"model.network": NETWORK, "model.family": "for ${model.network.encoder.token}"}
    return lambda: aesweep.sweep(
        "name=own", "model.code_size=2,3", "trainer.max_epochs=1", settings, quiet=True
    )


def test_an_edit_is_noticed_and_the_old_model_keeps_its_code(run):
    expected = run().model.reconstruct(DIGITS)
    Path("bends.py").write_text(f"# A comment.\n{BENDS}")
    assert run().winner.number == 0
    Path("bends.py").write_text(BENDS.replace("tanh", "relu"))
    with pytest.raises(ConfigError, match=r"your own code: was bends\.py"):
        run()
    np.testing.assert_array_equal(aesweep.load("own").reconstruct(DIGITS), expected)


def test_an_exported_folder_runs_only_code_that_this_account_has_run(run, workdir, monkeypatch):
    model = run().model
    model.export(exported := workdir.parent / "exported")
    for name in ("nets.py", "bends.py"):
        Path(name).unlink()
    np.testing.assert_array_equal(aesweep.load(exported).encode(DIGITS), model.encode(DIGITS))
    with (exported / "own-code/bends.py").open("a") as file:
        file.write("open('ran', 'w').close()\n")
    with pytest.raises(AesweepError, match="has not trained with"):
        aesweep.load(exported)
    assert not Path("ran").exists()
    shutil.rmtree(own_code.SIGNATURES)
    monkeypatch.syspath_prepend(exported / "own-code")
    np.testing.assert_array_equal(aesweep.load(exported).encode(DIGITS), model.encode(DIGITS))


def test_what_comes_from_the_environment_is_stored_as_written(run, workdir):
    done = run()
    done.model.export("exported")
    assert "${oc.env:NET_TOKEN} was refused" in done.trials.cause[1]
    assert "${oc.env:NET_TOKEN}" in Path("outputs/own/winner.yaml").read_text()
    files = [path for path in workdir.rglob("*") if path.is_file() and path.suffix not in (".py", ".pyc")]
    assert [path for path in files if b"s3cret" in path.read_bytes()] == []


def test_only_the_folders_own_modules_are_forgotten(tmp_path, monkeypatch):
    """A virtual environment in the folder may be named after a library that it holds."""
    (installed := tmp_path / "library-env").mkdir()
    (installed / "library.py").touch()
    (tmp_path / "mine.py").write_text("import library")
    monkeypatch.syspath_prepend(installed)
    with importable(tmp_path):
        importlib.import_module("mine")
    assert "mine" not in sys.modules and sys.modules.pop("library")
