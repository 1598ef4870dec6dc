"""How many members train together on a CPU."""

from aesweep.config.plan import Plan
from aesweep.config.request import Request
from aesweep.search.cohorts import capacity
from aesweep.training.jobs import Check, Place


def test_convolutions_fuse_only_while_their_feature_maps_are_small(digits):
    def members(*overrides):
        request = Request()
        request.add_overrides(["model=convolutional", *overrides])
        (footprint,) = Check(digits.folder, Plan(request).sample_specs, ()).run(Place())
        return capacity(footprint, gpu_memory=None, host_memory=None)

    assert members() > members("data.batch_size=512") > 1
    assert members("data.batch_size=512", "model.hidden=[128,128]") == 1
