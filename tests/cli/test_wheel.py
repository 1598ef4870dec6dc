import shutil
import subprocess
from importlib import metadata
from pathlib import Path

import pytest
from uv import find_uv_bin

CHECKOUT = Path(__file__).parents[2]
OWN_SWEEP = """
data: table
data.path: wine.csv
data.label: target
model: denoising
trainer.max_epochs: 40
sweep.space: {model.code_size: [1, 6]}
"""
WINE = (
    "from sklearn.datasets import load_wine; load_wine(as_frame=True).frame.to_csv('wine.csv', index=False)"
)


@pytest.mark.slow
@pytest.mark.parametrize(("version", "extra"), [("3.15", "hydra-core"), ("3.14", "hydra-core>=1.4.0rc3")])
def test_the_wheel_works_in_a_new_environment(tmp_path, monkeypatch, version, extra):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)

    def run(*command, code=0):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == code, done.stdout[-2000:] + done.stderr[-2000:]
        return done.stdout + done.stderr

    uv, python, aesweep = find_uv_bin(), tmp_path / "venv/bin/python", tmp_path / "venv/bin/aesweep"
    run(uv, "build", "--wheel", "--out-dir", tmp_path, CHECKOUT)
    run(uv, "venv", "--python", version, "venv")
    install = (uv, "pip", "install", "--python", python)
    run(*install, "--constraint", CHECKOUT / "constraints.txt", *tmp_path.glob("*.whl"))
    run(*install, "--prerelease", "allow", extra)
    assert run(aesweep, "--version") == f"aesweep {metadata.version('aesweep')}\n"
    shipped = run(python, "-c", "from aesweep.config.locations import SHIPPED; print(SHIPPED)")
    assert shipped.startswith(str(tmp_path))

    run(aesweep, "sweep", "quickstart")
    assert (tmp_path / "outputs/quickstart/report.html").exists()
    run(python, "-c", WINE)
    (tmp_path / "own.yaml").write_text(OWN_SWEEP)
    assert "Trial 1 wins" in run(aesweep, "sweep", "own.yaml")
    run(aesweep, "encode", "own", "wine.csv", "-o", "codes.csv")
    assert len((tmp_path / "codes.csv").read_text().splitlines()) == 179
    assert "Recommended code size" in run(aesweep, "auto", "wine.csv", "sweep.timeout=15")
    if "1.4" in extra:  # Only this Hydra starts a script.
        run(*install, "--constraint", CHECKOUT / "constraints.txt", "--no-deps", "lightning")
        shutil.copytree(CHECKOUT / "examples/classifier", tmp_path, dirs_exist_ok=True)
        search = (
            "hparams_search=optuna",
            "hydra.sweeper.n_trials=3",
            "trainer.max_epochs=3",
            "+name=plugged",
        )
        assert "wins" in run(python, "src/train.py", "-m", "hydra/sweeper=aesweep", *search)
        assert (tmp_path / "outputs/plugged/winner.ckpt").exists()
    if version == "3.15":
        needing = [("compress", "own", "wine.csv", "-o", "z"), ("sweep", "compression", "data=digits")]
        for command in [*needing, ("train", "launcher=ray")]:
            assert run(aesweep, *command, code=2).endswith("has no build for this Python: use Python 3.14.\n")
