"""The GPU path's own logic, with a tape of PyTorch's operators standing in for a CUDA graph."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from small_cohorts import EPOCHS, MODELS, assert_same, specs_of, train
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from aesweep.jobs import JobContext
from aesweep.loaders import SplitLoader
from aesweep.models.autoencoder import Autoencoder
from aesweep.models.penalties import Penalty
from aesweep.runtime import set_up_worker
from aesweep.tasks.codes import probes
from aesweep.trainables.cohort import device_loader
from aesweep.trainables.cohort.graphs import REHEARSALS, has_only_known_parts
from aesweep.trainables.cohort.module import Fused

WAITS = ("_local_scalar_dense", "nonzero", "masked_select", "equal", "lift_fresh")


class Tape(TorchDispatchMode):
    """Like a graph, it freezes Python's values and the inputs' addresses, and cannot read a tensor."""

    def __init__(self):
        super().__init__()
        self.calls, self.overwritten, self.replays = [], [], 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator.__name__.partition(".")[0] in WAITS:
            raise RuntimeError(f"{operator} is not permitted while capturing")
        for argument, value in zip(operator._schema.arguments, args, strict=False):
            if argument.alias_info and argument.alias_info.is_write:
                self.overwritten += [(tensor, tensor.detach().clone()) for tensor in tree_leaves(value)]
        result = operator(*args, **(kwargs or {}))
        if operator.namespace != "profiler":
            self.calls.append((operator, (args, kwargs or {}), result))
        return result

    def rehearse(self, work):
        work()

    def record(self, work):
        try:
            with self:
                work()
        finally:  # Recording a graph computes nothing.
            for tensor, before in reversed(self.overwritten):
                tensor.data.copy_(before)
        return self.replay

    @torch.no_grad()
    def replay(self):
        self.replays += 1
        now = {}
        for operator, inputs, recorded in self.calls:
            args, kwargs = tree_map(lambda x: now.get(id(x), x) if torch.is_tensor(x) else x, inputs)
            results = tree_leaves(operator(*args, **kwargs))
            now.update(zip(map(id, tree_leaves(recorded)), results, strict=True))


def taped(images, specs):
    tape = Tape()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Fused, "recorder", lambda cohort: tape)
        return train(images, specs), tape.replays


TAPED = [name for name in MODELS if name not in ("dictionary_BatchTopK", "dictionary_JumpReLU")]
"""On a CPU, those two find their threshold with NumPy."""


@pytest.mark.parametrize(("model", "optimizer"), [*((name, "adam") for name in TAPED), ("sparse", "adamw")])
def test_a_replayed_step_trains_what_plain_steps_do(images, model, optimizer, notices):
    specs = specs_of(MODELS[model], optimizer)
    outcomes, replays = taped(images, specs)
    assert not notices() and replays == EPOCHS * 12 - REHEARSALS
    assert_same(outcomes, train(images, specs), rel=1e-5)


class WaitsInBackward(Penalty):
    def forward(self, trace):
        trace.hidden[0].register_hook(lambda grad: grad + 0 * grad.sum().item())
        return trace.code.new_zeros(len(trace.code))


OWN = replace(MODELS["sparse"], penalties={"own": {"_target_": f"{__name__}.WaitsInBackward", "weight": 1}})


def test_a_recording_that_fails_half_way_leaves_no_trace_but_a_notice(images, notices):
    outcomes, replays = taped(images, specs_of(OWN))
    assert not replays and len(notices()) == 1 and "not permitted while capturing" in notices()[0]
    assert_same(outcomes, train(images, specs_of(OWN)), rel=1e-5)


def test_a_worker_that_ran_a_job_on_its_cpu_can_go_on_to_its_gpu():
    assert set_up_worker(JobContext()) == torch.device("cpu")
    assert set_up_worker(JobContext(gpu=1)) == torch.device("cuda:1")
    assert torch.get_float32_matmul_precision() == "highest"  # Lightning asks, on a GPU.
    assert torch.backends.cudnn.conv.fp32_precision == "ieee"
    assert torch.backends.cuda.matmul.fp32_precision != "tf32"


class WithoutWhatAppleLacks(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        assert operator.__name__.partition(".")[0] not in ("special_ndtri", "mode")
        result = operator(*args, **(kwargs or {}))
        assert not any(torch.is_tensor(x) and x.dtype == torch.float64 for x in tree_leaves(result)), operator
        return result


@pytest.mark.parametrize("model", MODELS)
def test_training_and_scoring_use_nothing_that_apples_gpus_lack(images, model):
    (spec, _), labelled = specs_of(MODELS[model]), (torch.eye(12), torch.arange(12) % 3)
    set_up_worker(JobContext())
    with WithoutWhatAppleLacks():
        assert train(images, [spec])[0].status == "finished"
        assert 0 < probes.nearest_neighbours(labelled, labelled) <= 1


def test_only_shipped_parts_are_recorded_unasked(images):
    assert all(has_only_known_parts(Autoencoder([model], images.domain)) for model in MODELS.values())
    assert not has_only_known_parts(Autoencoder([OWN], images.domain))


@pytest.mark.parametrize(("free", "resident"), [(1 << 30, True), (1000, False)])
def test_resident_and_streamed_rows_are_the_plain_ones(images, free, resident, monkeypatch):
    monkeypatch.setattr(device_loader, "_free_bytes", lambda device: free)
    device_loader._resident.cache_clear()
    loader, plain = (
        kind(images, "train", torch.device("cpu"), torch.float64)
        for kind in (device_loader.DeviceLoader, SplitLoader)
    )
    assert loader.resident.dtype == torch.uint8 if resident else loader.resident is None
    for which in (np.array([5, 199, 5, 0]), slice(190, 220)):
        torch.testing.assert_close(loader.rows(which), plain.rows(which), rtol=0, atol=0)
