import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_the_wheel_holds_all_that_the_quickstart_needs(tmp_path):
    def python(*arguments, **options):
        return subprocess.run(
            [sys.executable, *arguments], check=True, capture_output=True, text=True, **options
        )

    python("-m", "build", "--wheel", "--outdir", tmp_path, Path(__file__).parents[1])
    python("-m", "pip", "install", "--no-deps", "--target", tmp_path / "site", *tmp_path.glob("*.whl"))
    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    shipped = python("-c", "from aesweep.config.locations import SHIPPED; print(SHIPPED)", **outside).stdout
    assert shipped.startswith(str(tmp_path))
    python("-m", "aesweep", "sweep", "quickstart", "sweep.n_trials=8", **outside)
    assert (tmp_path / "outputs/quickstart/report.html").exists()
