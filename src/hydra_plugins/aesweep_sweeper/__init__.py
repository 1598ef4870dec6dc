"""`hydra/sweeper=aesweep`. Hydra imports this in every program, so it loads nothing that Hydra has not."""

import sys
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from hydra.core.config_store import ConfigStore
from hydra.plugins.sweeper import Sweeper

SAMPLERS = {
    "tpe": "TPE",
    "random": "Random",
    "grid": "Grid",
    "cmaes": "CmaEs",
    "nsgaii": "NSGAII",
    "nsgaiii": "NSGAIII",
    "gp": "GP",
    "qmc": "QMC",
}
_KEYS = (
    "params",
    "direction",
    "n_trials",
    "n_jobs",
    "storage",
    "study_name",
    "max_failure_rate",
    "custom_search_space",
)


class AesweepSweeper(Sweeper):
    """Its settings are read where the script's config is composed again, as under `--app`."""

    def __init__(self, **settings: object) -> None:
        self.config: Any = None

    def setup(self, *, hydra_context: object, task_function: Callable[..., Any], config: Any) -> None:
        self.config = config

    def sweep(self, arguments: list[str]) -> Any:
        from aesweep.cli.plugin import sweep

        return sweep(sys.modules["__main__"].__file__, self.config.hydra, arguments)


def register_sweeper(name: str, **defaults: object) -> None:
    """With the stock Optuna sweeper's keys."""
    node = {"defaults": ["_self_", {"sampler": None}], "_target_": f"{__name__}.AesweepSweeper"}
    node |= {**dict.fromkeys(_KEYS), "sampler": {"seed": None}, **defaults}  # type: ignore[dict-item]
    ConfigStore.instance().store(name, node, "hydra/sweeper", provider="aesweep")


def register_samplers() -> None:
    for name, kind in SAMPLERS.items():
        node = {"_target_": f"optuna.samplers.{kind}Sampler", "seed": None}
        ConfigStore.instance().store(name, node, "hydra/sweeper/sampler", provider="aesweep")


register_sweeper("aesweep")
if not find_spec("hydra_plugins.hydra_optuna_sweeper"):
    register_samplers()
