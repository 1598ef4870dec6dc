"""Trials as Optuna sees them, and the stored study that optuna-dashboard opens."""

import json
import sys
import warnings
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

import optuna
from optuna import distributions
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, TrialState

from aesweep.config.goal import Goal
from aesweep.config.space import Choice, Dimension, Interval
from aesweep.errors import AesweepError
from aesweep.files import atomic
from aesweep.metrics import Scores, is_metric
from aesweep.store.folder import SweepFolder
from aesweep.store.records import Trial
from aesweep.tracking.optuna_internals import add_curve, add_trials


def encode(value: object) -> Any:
    """Optuna's choices are scalars, so lists and mappings go as JSON."""
    return json.dumps(value) if isinstance(value, list | dict) else value


def decode(dimension: Dimension, value: object) -> Any:
    if isinstance(dimension, Choice) and isinstance(value, str):
        return next(each for each in dimension.values if encode(each) == value)
    return value


def distribution(dimension: Dimension) -> BaseDistribution:
    if isinstance(dimension, Interval):
        if dimension.whole:
            return distributions.IntDistribution(int(dimension.low), int(dimension.high), log=dimension.log)
        return distributions.FloatDistribution(dimension.low, dimension.high, log=dimension.log)
    values = dimension.values
    if dimension.ordered and len(values) > 1 and all(isinstance(value, int) for value in values):
        return distributions.IntDistribution(min(values), max(values), step=abs(values[1] - values[0]))
    return distributions.CategoricalDistribution([encode(value) for value in values])


def directions(goal: Goal) -> list[Literal["minimize", "maximize"]]:
    return ["maximize" if goal.describe(key).maximize else "minimize" for key in goal.objectives]


def frozen(
    trial: Trial, space: Mapping[str, BaseDistribution], goal: Goal, state: TrialState, scores: Scores | None
) -> FrozenTrial:
    return optuna.trial.create_trial(
        state=state,
        params={key: encode(value) for key, value in trial.point.items()},
        distributions={key: space[key] for key in trial.point},
        values=[scores[key] for key in goal.objectives] if scores else None,
        constraints={str(each): each.excess(scores) for each in goal.constraints} if scores else None,
    )


def infeasible(trial: FrozenTrial, goal: Goal) -> FrozenTrial:
    broken = {str(each): sys.float_info.max**0.5 for each in goal.constraints}
    return optuna.trial.create_trial(
        state=trial.state, params=trial.params, distributions=trial.distributions, constraints=broken or None
    )


def sqlite_url(path: Path) -> str:
    return "sqlite:///" + "".join(f"%{ord(c):X}" if c in "%?#" else c for c in path.as_posix())


class StoredStudy:
    """Trial numbers match the ledger's, because trials are added in order and by one writer."""

    def __init__(self, folder: SweepFolder, url: str | None) -> None:
        self.ledger, self.sweep = folder.ledger, folder.ledger.sweep()
        if url is None and not folder.study.exists():
            with atomic(folder.study) as partial:  # A schema that is half made cannot be opened or finished.
                optuna.storages.RDBStorage(sqlite_url(partial)).engine.dispose()
        self.storage = optuna.storages.RDBStorage(url or sqlite_url(folder.study))
        goal = self.sweep.goal
        for stale in optuna.get_all_study_summaries(self.storage, include_best_trial=False):
            notes = stale.user_attrs
            if notes.get("sweep_id") == self.sweep.id and notes.get("edition", 0) != self.sweep.edition:
                optuna.delete_study(study_name=stale.study_name, storage=self.storage)  # Its space is fixed.
        study = optuna.create_study(
            storage=self.storage, study_name=folder.name, directions=directions(goal), load_if_exists=True
        )
        self.study_id = self.storage.get_study_id_from_name(folder.name)
        stored = self.storage.get_all_trials(self.study_id, deepcopy=False)
        if stored and study.user_attrs.get("sweep_id") != self.sweep.id:
            raise AesweepError(f"sweep.storage already holds another study named '{folder.name}'")
        study.set_user_attr("sweep_id", self.sweep.id)
        study.set_user_attr("edition", self.sweep.edition)
        with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
            study.set_metric_names(list(goal.objectives))
        self.count = len(stored)
        self.running = {each.number for each in stored if each.state == TrialState.RUNNING}
        self.space = {key: distribution(each) for key, each in self.sweep.dimensions.items()}
        self.held: dict[int, FrozenTrial] = {}

    def sync(self, trial: Trial) -> None:
        while self.count < trial.number:
            self.sync(self.ledger.trial(self.count))
        is_new = trial.number == self.count or trial.number in self.held
        if not (is_new or (trial.state != "RUNNING" and trial.number in self.running)):
            return
        scores = trial.scores if trial.state in ("COMPLETE", "PRUNED") else None
        if trial.apart:
            entry = optuna.trial.create_trial(state=TrialState.PRUNED)
        else:
            entry = frozen(trial, self.space, self.sweep.goal, TrialState[trial.state], scores)
        entry.user_attrs = {
            key: text for key, text in (("cause", trial.short_cause), ("apart", trial.apart)) if text
        }
        if trial.state != "RUNNING" and not trial.apart:
            key = next(filter(is_metric, self.sweep.goal.objectives), "val/mse")
            entry.intermediate_values = {
                int(row["epoch"]): row[key] for row in self.ledger.curve(trial) if key in row
            }
        if is_new:
            entry.datetime_start = datetime.fromtimestamp(trial.started)
            entry.datetime_complete = datetime.fromtimestamp(trial.ended) if trial.ended else None
            entry.number, self.held[trial.number] = trial.number, entry
            self.count = max(self.count, trial.number + 1)
            return
        trial_id = self.storage.get_trial_id_from_study_id_trial_number(self.study_id, trial.number)
        for key, value in entry.user_attrs.items():
            self.storage.set_trial_user_attr(trial_id, key, value)
        for key, value in entry.system_attrs.items():
            self.storage.set_trial_system_attr(trial_id, key, value)
        add_curve(self.storage, trial_id, entry)
        self.storage.set_trial_state_values(trial_id, entry.state, entry.values)
        self.running.remove(trial.number)

    def flush(self) -> None:
        add_trials(self.storage, self.study_id, self.held.values())
        self.running |= {number for number, each in self.held.items() if each.state == TrialState.RUNNING}
        self.held = {}

    def close(self) -> None:
        self.storage.remove_session()
        self.storage.engine.dispose()
