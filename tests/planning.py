from aesweep.config.planning import make_plan
from aesweep.config.request import Request
from aesweep.own_code import importable
from aesweep.tasks.registry import metrics_with


def plan(*overrides, file=None):
    request = Request()
    if file:
        request.add_file(file)
    request.add_overrides(overrides)
    with importable(request.root):
        return make_plan(request, metrics_with)
