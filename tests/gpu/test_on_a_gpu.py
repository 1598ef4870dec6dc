import contextlib
from dataclasses import replace

import pytest
import torch
from small_cohorts import EPOCHS, MODELS, assert_same, specs_of, train

from aesweep.jobs import JobContext
from aesweep.launchers.group import WorkerGroup
from aesweep.models.penalties import Penalty
from aesweep.models.weights import restore
from aesweep.trainables import jobs
from aesweep.trainables.cohort import device_loader
from aesweep.trainables.cohort.module import Fused
from aesweep.trainables.jobs import Segment

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture
def replays(monkeypatch):
    counted, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: counted.append(replay(graph)))
    return counted


@pytest.mark.parametrize("model", MODELS)
def test_graphs_train_what_plain_steps_and_the_cpu_do(images, model, replays, notices):
    replayed = train(images, specs_of(MODELS[model]), gpu=0)
    assert len(replays) == EPOCHS * 12 - 3 and not notices()
    assert_same(replayed, train(images, specs_of(MODELS[model], cuda_graphs=False), gpu=0), rel=1e-3)
    assert_same(replayed, train(images, specs_of(MODELS[model])), rel=1e-2)


@pytest.mark.parametrize("optimizer", ["soap", "adamw", "rmsprop", "sgd"])
def test_every_optimiser_is_replayed(images, optimizer, replays):
    specs = specs_of(MODELS["sparse"], optimizer)
    assert_same(train(images, specs, gpu=0), train(images, specs), rel=1e-2)
    assert replays


def test_bf16_comes_close(images, replays):
    mixed = train(images, specs_of(MODELS["sparse"], precision="bf16-mixed"), gpu=0)
    assert_same(mixed, train(images, specs_of(MODELS["sparse"])), rel=0.1)
    assert replays


@pytest.mark.parametrize("resident", [True, False])
def test_the_host_never_waits_inside_an_epoch(images, resident, monkeypatch):
    step = Fused.training_step

    def strict(cohort, *arguments):
        assert (cohort.training_rows.resident is not None) == resident
        torch.cuda.set_sync_debug_mode("error" if cohort.current_epoch else "default")  # The first records.
        try:
            step(cohort, *arguments)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    device_loader._resident.cache_clear()
    monkeypatch.setattr(device_loader, "RESIDENT_SHARE", float(resident))
    monkeypatch.setattr(Fused, "training_step", strict)
    assert {outcome.status for outcome in train(images, specs_of(MODELS["sparse"]), gpu=0)} == {"finished"}
    device_loader._resident.cache_clear()


class Waits(Penalty):
    def forward(self, trace):
        return trace.code.new_zeros(len(trace.code)) * trace.code.sum().item()


def test_a_step_that_cannot_be_recorded_falls_back_with_a_notice(images, replays, notices):
    model = replace(MODELS["sparse"], penalties={"own": {"_target_": f"{__name__}.Waits", "weight": 1}})
    assert_same(train(images, specs_of(model, cuda_graphs=True), gpu=0), train(images, specs_of(model)), 1e-2)
    assert not replays and "plain steps" in notices()[0]


def test_a_checkpoint_from_a_gpu_continues_and_loads_on_a_cpu(images):
    specs = specs_of(MODELS["sparse"])
    paused = Segment(images.folder, specs, None, 0, 1).run(JobContext(gpu=0))
    rest = Segment(images.folder, specs, [outcome.checkpoint for outcome in paused], 1, EPOCHS)
    finished = rest.run(JobContext(gpu=0))
    assert_same(rest.run(JobContext()), finished, rel=1e-2)
    weights = finished[0].checkpoint.weights
    assert restore([specs[0].model], images.domain, [weights]).mask.is_cpu
    test = jobs.Test(images.folder, specs[0], [weights])
    assert test.run(JobContext())[0]["test/mse"] == pytest.approx(
        test.run(JobContext(gpu=0))[0]["test/mse"], rel=1e-3
    )


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two CUDA devices")
def test_two_gpus_train_what_one_does(images):
    with contextlib.closing(WorkerGroup(hang_timeout=300)) as group:
        shared = group.run(
            Segment(images.folder, specs_of(MODELS["sparse"], devices=2), None, 0, EPOCHS), 0, lambda: 2
        )
    assert_same(shared, train(images, specs_of(MODELS["sparse"]), gpu=0), rel=1e-2)
