"""Finding the sweep that a plan continues, and refusing to continue it with other settings."""

import contextlib
import re
import shlex
from collections.abc import Iterator
from copy import copy

from aesweep.config.defaults import DEFAULTS, Size
from aesweep.config.plan import OWN_CODE, Plan
from aesweep.data.dataset import Dataset, Description
from aesweep.data.source import DECODING, prepare
from aesweep.errors import AesweepError, ConfigError
from aesweep.parts import TARGET
from aesweep.store.folder import SweepFolder
from aesweep.store.records import Sweep
from aesweep.store.storage import Storage


def resumed(plan: Plan, storage: Storage, like: Description | None = None) -> tuple[Plan, Dataset | None]:
    """The plan and its data, with the name, defaults and decoding of any sweep it continues.

    The data is decoded `like` that of a model whose weights the trials start from.
    """
    source = plan.located_source and (plan.located_source.like(like) if like else plan.located_source)

    def with_data(plan: Plan, decoding: int) -> tuple[Plan, Dataset | None]:
        if source is None:
            return plan, None
        dataset = prepare(source, storage.data_cache, decoding)
        return plan.for_data(Size.of(dataset)), dataset

    if (folder := SweepFolder(plan.name, storage)).exists:
        sweep = folder.ledger.sweep()
        differs = (sweep.goal.objectives, sweep.defaults) != (plan.goal.objectives, plan.defaults)
        return with_data(_as_begun(plan, sweep, differs), sweep.decoding)
    # An unnamed sweep is named after its settings, which another release may have written otherwise.
    for name in storage.sweep_names() if plan.config["name"] is None else ():
        with contextlib.suppress(AesweepError):
            folder = SweepFolder(name, storage)
            if re.search(r"-[0-9a-f]{6}$", name):
                sweep = folder.ledger.sweep()
                if not any(_changes(sweep, again := _as_begun(plan, sweep, sweep.defaults != DEFAULTS))):
                    again, dataset = with_data(again, sweep.decoding)
                    refuse_changes(folder, again, dataset)
                    return again, dataset
    return with_data(plan, DECODING)


def _as_begun(plan: Plan, sweep: Sweep, differs: bool) -> Plan:
    objectives = sweep.goal.objectives
    plan = type(plan)(plan.request, plan.metrics_with, objectives, sweep.defaults) if differs else copy(plan)
    plan.name = sweep.name
    return plan


def _changes(sweep: Sweep, plan: Plan) -> Iterator[str]:
    before, now = sweep.identity, plan.identity()
    # A key that one side lacks and nobody set is a default that another release added or dropped.
    keys = (
        (before.keys() & now.keys()) - {"model.family"}
        | sweep.dimensions.keys()
        | plan.space.dimensions.keys()
    )
    keys |= {key for key in before.keys() ^ now.keys() if key.count(".") > 1 or key.endswith((")", TARGET))}
    keys |= {"task"} | {key for key in now.keys() - before.keys() if plan.request.settings.get(key)}
    for key in sorted(keys):
        if before.get(key) != now.get(key):
            advice = ", so the weights may not fit it" * (key == OWN_CODE)
            yield f"{key}: was {before.get(key, 'unset')}, is now {now.get(key, 'unset')}{advice}"


def refuse_other_data(folder: SweepFolder, dataset: Dataset | None) -> None:
    sweep = folder.ledger.sweep()
    if dataset and (
        sweep.fingerprint != dataset.fingerprint
        or folder.data_card()[0].domain.bounded != dataset.domain.bounded
    ):
        doubt = " If the file is the same, this release reads it otherwise." * (sweep.decoding != DECODING)
        raise ConfigError(
            f"The sweep '{sweep.name}' exists with other data: was {sweep.data_name} (fingerprint "
            f"{sweep.fingerprint}), is now {dataset.description.name} (fingerprint "
            f"{dataset.fingerprint}).{doubt}\n"
            "Give this one another name=, or train its winner on the new data with aesweep retrain."
        )


def refuse_changes(folder: SweepFolder, plan: Plan, dataset: Dataset | None) -> None:
    sweep = folder.ledger.sweep()
    refuse_other_data(folder, dataset)
    if changes := list(_changes(sweep, plan)):
        lines = "".join(f"\n  {line}" for line in changes)
        raise ConfigError(
            f"The sweep '{sweep.name}' exists with other settings:{lines}\n"
            "Give this one another name=, restore those, or go on under the new ones with: aesweep continue "
            f"{shlex.quote(sweep.name)} KEY=VALUE"
        )
