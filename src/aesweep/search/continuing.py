"""`aesweep continue`: the request that a sweep stands at, and what becomes of its trials under another."""

import math
from dataclasses import replace

from aesweep.config.compose import DELETED
from aesweep.config.plan import OWN_CODE, Plan
from aesweep.config.request import OVERRIDES, Request
from aesweep.config.space import Point
from aesweep.errors import ConfigError
from aesweep.parts import flatten
from aesweep.store.folder import SweepFolder
from aesweep.store.records import Asked, Trial, short

MORE_SHARE, LEAST_MORE = 0.5, 8
"""What a finished sweep's budget grows by, unless the user says."""
OUTSIDE = "outside the space"


def as_stored(request: Request) -> Asked:
    settings = {key: value for key, value in request.settings.items() if value is not DELETED}
    if "${" not in str(settings.get("sweep.storage")):
        settings.pop("sweep.storage", None)
    if OVERRIDES in settings:
        settings[OVERRIDES] = [text for text in settings[OVERRIDES] if "hydra.sweeper.storage" not in text]
    return Asked(
        settings, [key for key, value in request.settings.items() if value is DELETED], dict(request.searched)
    )


def standing_request(folder: SweepFolder) -> Request:
    """Without its first points, which have had their turn."""
    asked, root = folder.ledger.sweep().asked or _inferred(folder), folder.storage.root
    request = Request(dict.fromkeys(asked.deleted, DELETED) | asked.settings, dict(asked.searched), root)
    request.settings.pop("sweep.start", None)
    request.set("name", folder.name)
    return request


def _inferred(folder: SweepFolder) -> Asked:
    """For a ledger that has no request: what the configs of its trials agree on."""
    sweep, ledger, requests = folder.ledger.sweep(), folder.ledger, []
    for trial in (trial for trial in ledger.trials() if trial.family):
        requests.append(Request())
        requests[-1].add_mapping(ledger.config(trial.number))
    if not requests:
        raise ConfigError(f"'{folder.name}' has no trial that shows its settings. Run its own command again.")
    searched = tuple(f"{key}." for key in sweep.dimensions)
    settings = {
        key: value
        for key, value in requests[0].settings.items()
        if not f"{key}.".startswith(searched) and all(each.settings.get(key) == value for each in requests)
    }
    settings |= {
        key.removesuffix(" (as set)"): v for key, v in sweep.identity.items() if key.endswith(" (as set)")
    }
    settings |= {
        key: sweep.identity.get(key, {}) for key in ("sweep.objectives", "sweep.constraints", "sweep.when")
    }
    is_grid = all(hasattr(each, "values") for each in sweep.dimensions.values())
    settings |= {"sweep.tolerance": sweep.goal.tolerance} | (
        {} if is_grid else {"sweep.n_trials": sweep.n_trials}
    )
    return Asked(settings, [], sweep.dimensions)


def reconcile(folder: SweepFolder, plan: Plan, extend: bool) -> None:
    """Store the plan's settings, and set apart the trials that it would have trained otherwise.

    With `extend` the budget grows, by enough to make up for those and, if the sweep had finished, to add
    more.
    """
    sweep, trials, identity = folder.ledger.sweep(), folder.ledger.trials(), plan.identity()
    if (noise := "evaluation.noise_factor") in identity and identity[noise] != sweep.identity.get(noise):
        raise ConfigError(
            f"Scores under another {noise} cannot be compared. Start a sweep with another name."
        )
    edited, changed = identity.get(OWN_CODE) != sweep.identity.get(OWN_CODE), []
    for trial in trials:
        point, reason = _placed(trial, folder, plan)
        reason = f"before an edit to {OWN_CODE}" if edited or OWN_CODE in trial.apart else reason
        if (point, reason) != (trial.point, trial.apart):
            trial.point, trial.apart = point, reason
            trial.rungs = {
                n: each for n, each in trial.rungs.items() if reason or each.keys() >= set(plan.goal.keys)
            }
            if reason and trial.state == "RUNNING":
                trial.state, trial.ended = "PRUNED", trial.started
            changed.append(trial)
    ranked = [trial for trial in trials if not trial.apart]
    if extend and plan.grid:
        plan.set_budget(n_trials=None)
    elif extend and plan.open_ended:
        plan.set_budget(
            timeout=max(plan.sweep.timeout or 0, (1 + MORE_SHARE * bool(sweep.finalists)) * sweep.seconds)
        )
    elif extend:
        more = max(LEAST_MORE, math.ceil(MORE_SHARE * len(trials))) if sweep.finalists or not ranked else 0
        timeout = plan.sweep.timeout and max(plan.sweep.timeout, (1 + MORE_SHARE) * sweep.seconds)
        plan.set_budget(n_trials=max(plan.n_trials, len(trials) + more), timeout=timeout)
    elif not ranked and (plan.sweep.n_trials or math.inf) <= len(trials):
        raise ConfigError(
            f"None of the {len(trials)} trials so far is comparable under these settings, and sweep.n_trials "
            "counts them too. Raise it, or leave it out."
        )
    if changed or identity != sweep.identity:
        sweep = replace(sweep, identity=identity, dimensions=dict(plan.space.dimensions), goal=plan.goal)
        learnt = {key: value for key, value in sweep.learnt.items() if key != "epochs"}
        folder.keep_code(plan.code)
        folder.ledger.commit(
            replace(sweep, finalists=[], baselines={}, learnt=learnt, edition=sweep.edition + 1), changed
        )


def _placed(trial: Trial, folder: SweepFolder, plan: Plan) -> tuple[Point, str]:
    """The trial's place in the plan's space, and why it is not comparable, if it is not."""
    if not trial.family:  # Its config was refused.
        return trial.point, "" if trial.point in plan.space else OUTSIDE
    had, point = plan.settings_of(folder.ledger.config(trial.number)), dict[str, object]()
    known = had | trial.point
    for key in plan.space.dimensions:
        if plan.space.applies(key, point) and key in known:
            point[key] = known[key]
    if point not in plan.space:
        return trial.point | point, OUTSIDE
    try:
        has = plan.settings_of(plan.trial_config(point))
    except ConfigError:
        return point, OUTSIDE
    had |= flatten({key: value for key, value in point.items() if key in has and key not in had})
    if differing := sorted(key for key in had.keys() | has.keys() if had.get(key) != has.get(key)):
        return point, ", ".join(f"{key}={short(had.get(key))}" for key in differing[:3])
    lacking = [
        key for key in plan.goal.keys if key not in trial.scores and trial.state in ("COMPLETE", "PRUNED")
    ]
    return point, f"it has no {lacking[0]}" if lacking else ""
