import contextlib
import shutil
import socket
import tempfile
from pathlib import Path

import pytest
from sweeping import GRID, Gate, metrics


@pytest.fixture(scope="session")
def isolated():
    if [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))]:
        pytest.fail("These tests start servers, and need a network of their own: run `make test-cluster`.")


@pytest.fixture(scope="session")
def reference(template, tmp_path_factory):
    """The grid's metrics under the local launcher."""
    from aesweep import Workspace
    from aesweep.config.request import Request

    folder = tmp_path_factory.mktemp("reference") / "work"
    shutil.copytree(template, folder)
    with contextlib.chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        request = Request()
        request.add_overrides(GRID)
        Workspace().run(request, quiet=True)
        return metrics()


@pytest.fixture
def gate(workdir):
    with tempfile.TemporaryDirectory() as folder:  # Outside the folders that are hidden from Ray's nodes.
        yield Gate(Path(folder))
