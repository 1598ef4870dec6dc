"""The commands of each recipe, run as a reader would run them: in order, in an empty folder."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

RECIPES = sorted((Path(__file__).parents[2] / "docs" / "recipes").glob("*.md"))


def commands(recipe):
    return "\n".join(re.findall(r"^```sh\n(.*?)^```", recipe.read_text(), re.DOTALL | re.MULTILINE))


@pytest.mark.slow
@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: path.stem)
def test_recipe_runs_as_written(recipe, tmp_path, monkeypatch):
    script = commands(recipe)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    shell = ["bash", "-euo", "pipefail", "-c", script]
    done = subprocess.run(shell, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    assert "aesweep " in script
    for output in re.findall(r"^aesweep .* -o (\S+)", script, re.MULTILINE):
        assert (tmp_path / output).exists()
