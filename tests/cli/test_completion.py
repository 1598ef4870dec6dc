"""Tab completion, as bash asks for it."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")


def offered(line):
    script = f"""
        eval "$(aesweep completion bash)"
        compopt() {{ :; }}
        COMP_LINE={shlex.quote(line)} COMP_POINT={len(line)} COMP_TYPE=9
        _python_argcomplete aesweep
        printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-c", script], env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.stderr == ""
    return sorted(done.stdout.split())


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("aesweep rec", ["recommend", "reconstruct"]),
        ("aesweep sweep tra", ["tradeoff"]),
        ("aesweep train model.code_", ["model.code_activation=", "model.code_size="]),
        ("aesweep train -m model=sparse,de", ["sparse,deep", "sparse,denoising"]),
        ("aesweep train optimizer.name=ad", ["adam", "adamw"]),
        ("aesweep sweep anomaly data.dec", ["data.decimal="]),
        ("aesweep train launcher=slurm launcher.par", ["launcher.partition="]),
        ("aesweep train data=table data.path=mlf", ["mlflow.db"]),
        ("aesweep train model=nonsense model.co", []),
    ],
)
def test_commands_files_keys_and_choices_complete(line, expected, workdir):
    assert offered(line) == expected


def test_sweeps_complete_by_name(sweep):
    sweep("name=mine", "trainer.max_epochs=1")
    assert offered("aesweep encode m") == offered("aesweep status ") == ["mine"]
