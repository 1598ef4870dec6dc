"""Which kind of plan a request needs."""

from aesweep.config import locations
from aesweep.config.app import AppPlan
from aesweep.config.autoencoder import AutoencoderPlan
from aesweep.config.compose import Composer
from aesweep.config.module import ModulePlan
from aesweep.config.plan import Metrics, Plan
from aesweep.config.request import APP, Request
from aesweep.parts import TARGET


def make_plan(request: Request, metrics_with: Metrics) -> Plan:
    if APP in request.settings:
        return AppPlan(request, metrics_with)
    first = {key: each.samples()[0] for key, each in request.searched.items()} | request.settings
    model = {key: first[key] for key in ("model", f"model.{TARGET}") if key in first}
    named = model.get("model")
    file = locations.options(request.root, "model").get(named) if isinstance(named, str) else None
    if file and not file.is_relative_to(locations.SHIPPED / "conf"):
        named = Composer(request.root).compose(model)["model"]
    is_own = f"model.{TARGET}" in model or (isinstance(named, dict) and TARGET in named)
    return (ModulePlan if is_own else AutoencoderPlan)(request, metrics_with)
