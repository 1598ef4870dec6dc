"""Reading the settings of Hydra's stock Optuna sweeper as aesweep's own."""

from typing import Any

from aesweep.errors import ConfigError, suggest
from aesweep.parts import PARTIAL, TARGET
from aesweep.spec import returned_keys

KEYS = (
    *("params", "direction", "n_trials", "n_jobs", "sampler", "storage", "study_name"),
    *("max_failure_rate", "custom_search_space", "max_batch_size", TARGET),
)


def objectives(sweeper: dict[str, Any]) -> tuple[str, ...]:
    """What `main` returns, with its directions."""
    given = sweeper.get("direction") or "minimize"
    directions = [str(each).lower() for each in (given if isinstance(given, list) else [given])]
    if wrong := set(directions) - {"minimize", "maximize"}:
        raise ConfigError(f"hydra.sweeper.direction is minimize or maximize, not '{wrong.pop()}'.")
    return tuple(map("{}:{}".format, returned_keys(len(directions)), directions))


def settings(sweeper: dict[str, Any]) -> dict[str, Any]:
    """A failure rate of 0 is the stock default, under which one crash would end the sweep. It is not kept."""
    if unknown := sweeper.keys() - set(KEYS):
        raise ConfigError(f"There is no key 'hydra.sweeper.{min(unknown)}'. {suggest(min(unknown), KEYS)}")
    found = {
        "name": sweeper.get("study_name"),
        "sweep.n_trials": sweeper.get("n_trials"),
        "sweep.storage": sweeper.get("storage"),
        "sweep.max_failure_rate": sweeper.get("max_failure_rate"),
        "sweep.sampler": _sampler(sweeper),
        "launcher.workers": sweeper.get("n_jobs"),
    }
    return {key: value for key, value in found.items() if value}


def _sampler(sweeper: dict[str, Any]) -> str | dict[str, Any] | None:
    """Without its seed: a sampler is made anew for each proposal, and would repeat itself."""
    given = (sweeper.get("sampler") or {}).items()
    part = {key: value for key, value in given if value is not None and key not in ("seed", PARTIAL)}
    if not part:
        return "gp" if sweeper.get("n_trials") else None
    target = part.setdefault(TARGET, "optuna.samplers.TPESampler").replace("MOTPE", "TPE")
    return "grid" if target.endswith("GridSampler") else part | {TARGET: target}
