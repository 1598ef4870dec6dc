"""The sweep file that trains a model again, whether it is one trial or pools several."""

from collections.abc import Sequence

from aesweep.config.compose import Config
from aesweep.config.goal import Goal
from aesweep.parts import flatten


def rerun_config(configs: Sequence[Config], goal: Goal | None) -> Config:
    """`configs` are its trials'. They are searched again under the same goal, which pools them as before."""
    members, config = [flatten(config) for config in configs], dict(configs[0])
    sweep = dict(config.get("sweep", {}))
    if goal:
        sweep = {"objectives": list(goal.objectives), "constraints": list(map(str, goal.constraints))} | sweep
    varied = [key for key, value in members[0].items() if any(each.get(key) != value for each in members)]
    if varied:
        sweep["space"] = {key: [each.get(key) for each in members] for key in varied}
    if len(varied) > 1:
        sweep |= {
            "start": [{key: each.get(key) for key in varied} for each in members],
            "n_trials": len(members),
        }
    return {key: value for key, value in config.items() if key != "sweep"} | {"sweep": sweep}
