import subprocess
import sys
import venv
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[1]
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
def test_the_wheel_works_in_a_new_environment(tmp_path):
    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
        return done.stdout

    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, CHECKOUT)
    venv.create(tmp_path / "venv", with_pip=True)
    python, aesweep = tmp_path / "venv/bin/python", tmp_path / "venv/bin/aesweep"
    run(python, "-m", "pip", "install", "--constraint", CHECKOUT / "constraints.txt", *tmp_path.glob("*.whl"))
    shipped = run(python, "-c", "from aesweep.config.locations import SHIPPED; print(SHIPPED)")
    assert shipped.startswith(str(tmp_path))

    run(aesweep, "sweep", "quickstart")
    assert (tmp_path / "outputs/quickstart/report.html").exists()
    run(python, "-c", WINE)
    (tmp_path / "own.yaml").write_text(OWN_SWEEP)
    assert "Trial 1 wins" in run(aesweep, "sweep", "own.yaml")
    run(aesweep, "encode", "own", "wine.csv", "-o", "codes.csv")
    assert len((tmp_path / "codes.csv").read_text().splitlines()) == 179
