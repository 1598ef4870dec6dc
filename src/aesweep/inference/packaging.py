"""Making a trial's bundle once, while its data is at hand, and keeping it under `outputs/NAME/models/`."""

import contextlib
import json
import shutil
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

from aesweep import own_code
from aesweep.config.typed import validate
from aesweep.errors import AesweepError, DataError
from aesweep.inference.bundle import Bundle, Damaged
from aesweep.inference.jobs import Calibrate
from aesweep.metrics import SEPARATION
from aesweep.spec import ModelSpec
from aesweep.store.records import Trial
from aesweep.store.results import Results

MOST_MEMBERS = 8
NOISE = "model.noise_factor"


def _task(results: Results, number: int | None = None) -> str:
    if results.goal.objectives[0] == SEPARATION and number is None:
        return "anomaly"
    return "compression" if "val/bytes" in results.goal.keys else "reconstruction"


def members(results: Results, number: int | None = None) -> list[Trial]:
    """The trial asked for, or the winner. An anomaly sweep's winner brings the trials that differ from it in
    the noise factor alone: no one scale suits all anomalies, and without labels none can be chosen."""
    name = results.sweep.name
    if number is not None:
        if number >= len(results.trials):
            raise AesweepError(f"'{name}' has no trial {number}: it has {len(results.trials)}, from 0.")
        if (state := results.trials[number].state) != "COMPLETE":
            raise AesweepError(f"Trial {number} of '{name}' is {state}. Only COMPLETE trials keep a model.")
        return [results.trials[number]]
    if (winner := results.winner) is None:
        raise AesweepError(f"No trial of '{name}' is complete yet. See: aesweep status")
    if _task(results) != "anomaly" or NOISE not in winner.point:
        return [winner]
    alike = {
        trial.point[NOISE]: trial
        for trial in results.complete
        if trial.point | {NOISE: 0} == winner.point | {NOISE: 0} and trial.point[NOISE] != winner.point[NOISE]
    }
    others = [alike[factor] for factor in sorted(alike) if factor > 0]
    count = min(len(others), MOST_MEMBERS - 1)
    return [winner, *(others[n * (len(others) - 1) // max(1, count - 1)] for n in range(count))]


def _folder(results: Results, number: int | None) -> Path:
    """A detector is kept apart from its winner's own model, which scores by plain error."""
    kind = "detector" if _task(results, number) == "anomaly" else "trial"
    numbers = (str(trial.number) for trial in members(results, number))
    return results.folder.path / "models" / "-".join([kind, *numbers])


def stored(results: Results, number: int | None = None) -> Bundle | None:
    """The bundle, if it has been made. A damaged one is removed, to be made again from its checkpoints."""
    folder = _folder(results, number)
    try:
        return Bundle.load(folder) if folder.exists() else None
    except Damaged:
        shutil.rmtree(folder, ignore_errors=True)
        return None


def package(
    results: Results, run: Callable[[Calibrate], Bundle] = Calibrate.here, number: int | None = None
) -> Bundle:
    """The bundle of the winner, or of trial `number`. `run` is where the one PyTorch job runs."""
    if bundle := stored(results, number):
        return bundle
    bundle = _uncalibrated(results, number)
    if bundle.card["data"]["kind"] != "ratings":
        try:
            data = results.folder.dataset().folder
        except DataError:  # What needs the weights alone still works, and the rest says what to do.
            return bundle
        bundle = run(Calibrate(data, bundle))
    with contextlib.suppress(OSError):  # The folder is read-only, or another process was quicker.
        bundle.save(_folder(results, number))
    return bundle


def _uncalibrated(results: Results, number: int | None) -> Bundle:
    folder, trials = results.folder, members(results, number)
    specs = [
        replace(validate(ModelSpec, folder.ledger.config(t.number)["model"], "model"), pretraining=None)
        for t in trials
    ]
    card = {
        "sweep": results.sweep.name,
        "trial": trials[0].number,
        "task": _task(results, number),
        "members": [asdict(spec) for spec in specs],
        "findings": {"members": [trial.number for trial in trials]},
        "data": json.loads(folder.data_card.read_bytes()),
    }
    bundle = Bundle(card, code=own_code.read(folder.code))
    if bundle.code:
        own_code.sign(bundle.code)
    for index, trial in enumerate(trials):
        bundle.add(f"member{index}", folder.load(trial, trial.members[0]).weights)
    return bundle
