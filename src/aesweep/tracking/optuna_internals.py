"""All that relies on Optuna's private interfaces. `test_optuna_internals.py` checks it."""

import json
from collections.abc import Iterable

from optuna.distributions import distribution_to_json
from optuna.samplers import BaseGASampler
from optuna.storages import RDBStorage
from optuna.storages._rdb import models
from optuna.trial import FrozenTrial
from sqlalchemy.orm import Session


def set_generation(trial: FrozenTrial, sampler: BaseGASampler, generation: int) -> None:
    """A genetic sampler breeds only from trials that have a generation, and has no call to give one."""
    trial.system_attrs[sampler._get_generation_key()] = generation


def add_trials(storage: RDBStorage, study_id: int, trials: Iterable[FrozenTrial]) -> None:
    """In one transaction. Optuna's own call takes 6 ms a trial, which is 40% of the coordinator's time."""
    with Session(storage.engine) as session, session.begin():
        session.add_all(_row(trial, study_id) for trial in trials)


def add_curve(storage: RDBStorage, trial_id: int, trial: FrozenTrial) -> None:
    """Replace a stored trial's intermediate values, in one transaction."""
    with Session(storage.engine) as session, session.begin():
        session.query(models.TrialIntermediateValueModel).filter_by(trial_id=trial_id).delete()
        session.add_all(_curve(trial, trial_id=trial_id))


def _curve(trial: FrozenTrial, **owner: int) -> list[models.TrialIntermediateValueModel]:
    row = models.TrialIntermediateValueModel
    stored = {step: row.intermediate_value_to_stored_repr(v) for step, v in trial.intermediate_values.items()}
    return [
        row(step=step, intermediate_value=v, intermediate_value_type=kind, **owner)
        for step, (v, kind) in stored.items()
    ]


def _row(trial: FrozenTrial, study_id: int) -> models.TrialModel:
    values = enumerate(map(models.TrialValueModel.value_to_stored_repr, trial.values or ()))
    return models.TrialModel(
        study_id=study_id,
        number=trial.number,
        state=trial.state,
        datetime_start=trial.datetime_start,
        datetime_complete=trial.datetime_complete,
        values=[models.TrialValueModel(objective=n, value=v, value_type=kind) for n, (v, kind) in values],
        intermediate_values=_curve(trial),
        params=[
            models.TrialParamModel(
                param_name=key,
                param_value=each.to_internal_repr(trial.params[key]),
                distribution_json=distribution_to_json(each),
            )
            for key, each in trial.distributions.items()
        ],
        user_attributes=[
            models.TrialUserAttributeModel(key=key, value_json=json.dumps(value))
            for key, value in trial.user_attrs.items()
        ],
        system_attributes=[
            models.TrialSystemAttributeModel(key=key, value_json=json.dumps(value))
            for key, value in trial.system_attrs.items()
        ],
    )
