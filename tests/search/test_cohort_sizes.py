"""How many members train together on a CPU."""

from aesweep.config.planning import make_plan
from aesweep.config.request import Request
from aesweep.jobs import JobContext
from aesweep.search.cohorts import capacity
from aesweep.tasks.registry import metrics_with
from aesweep.trainables.jobs import Check


def test_convolutions_fuse_only_while_their_feature_maps_are_small(digits):
    def members(*overrides):
        request = Request()
        request.add_overrides(["model=convolutional", *overrides])
        (footprint,) = Check(digits.folder, make_plan(request, metrics_with).sample_specs, ()).run(
            JobContext()
        )
        return capacity(footprint, gpu_memory=None, host_memory=None)

    assert members() > members("data.batch_size=512") > 1
    assert members("data.batch_size=512", "model.hidden=[128,128]") == 1
