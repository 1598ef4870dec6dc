from pathlib import Path

import pytest
from services import Ray, free_port, until
from sweeping import GATED, GRID, Background, assert_sweeps_a_project, assert_whole

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def cluster(isolated, tmp_path_factory):
    with Ray(hidden=tmp_path_factory.getbasetemp()) as cluster:
        yield cluster


@pytest.fixture
def ray(cluster, workdir, monkeypatch):
    for name, value in cluster.environment.items():
        monkeypatch.setenv(name, value)
    cluster.overrides = ["launcher=ray", f"launcher.address='{cluster.address}'"]
    return cluster


def copies(ray):
    return list(ray.folder.glob("aesweep-*/*/train.npy"))


def test_nodes_without_the_files_get_them_and_a_lost_node_loses_no_trial(ray, gate, reference):
    with Background(*ray.overrides, *GRID, *GATED) as command:
        held = gate.held(2)
        assert len(held) == len(copies(ray)) == 2
        ray.tell("kill")
        # Its worker outlives the node by a moment, in which it could still finish the segment.
        until(lambda: not all(Path(f"/proc/{pid}/cwd").exists() for _, pid in held), 60, "its worker to end")
        gate.open()
        said = command.finish()
    ray.tell("add")
    assert "2 workers" in said and "failure" not in said
    assert_whole(reference)
    assert gate.repeated() == {2}


def test_a_killed_coordinator_frees_the_cluster_and_resumes(ray, gate, reference):
    before = set(copies(ray))
    with Background(*ray.overrides, *GRID, *GATED) as command:
        held = gate.held(2)
        command.process.kill()
    until(lambda: not any(Path(f"/proc/{pid}/cwd").exists() for _, pid in held), 60, "the workers to end")
    gate.open()
    with Background(*ray.overrides, *GRID, *GATED) as command:
        command.finish()
    assert_whole(reference)
    assert gate.repeated() == {2}
    until(lambda: set(copies(ray)) <= before, 30, "the nodes' copies of the data to go")


def test_a_users_own_project(ray, cli):
    assert_sweeps_a_project(cli, *ray.overrides)


def test_what_the_cluster_cannot_give_is_refused(ray, cli):
    assert "No node" in cli("train", *ray.overrides, "launcher.gpus=0.5", code=2).stderr
    nowhere = f"launcher.address='127.0.0.1:{free_port()}'"
    assert "Cannot join" in cli("train", "launcher=ray", nowhere, code=1).stderr


@pytest.mark.skipif(Path("/dev/nvidia0").exists(), reason="needs a machine without a GPU")
def test_half_gpus_seat_two_workers_and_a_missing_card_is_named(ray, cli):
    ray.tell("gpu")
    done = cli("train", *ray.overrides, "launcher.gpus=0.5", code=1)
    assert "2 workers" in done.stdout and "0.5 GPUs, and PyTorch sees 0" in done.stderr
