"""Running a plan from start to finish, or from wherever an earlier run of it stopped."""

import sqlite3
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import Timeout

from aesweep.config.plan import Plan
from aesweep.data.dataset import Dataset
from aesweep.data.source import DECODING
from aesweep.errors import AesweepError
from aesweep.report.page import Report
from aesweep.search.continuing import as_stored, reconcile
from aesweep.search.coordinator import Coordinator
from aesweep.search.finish import finish, write_table
from aesweep.search.live import live_report
from aesweep.search.progress import Progress
from aesweep.search.proposer import make_sampler
from aesweep.search.pruners import make_pruner
from aesweep.search.resuming import refuse_changes, refuse_other_data, resumed
from aesweep.search.start import Start
from aesweep.store.bundle import Bundle
from aesweep.store.folder import SweepFolder
from aesweep.store.ledger import Ledger
from aesweep.store.records import Sweep
from aesweep.store.results import Results
from aesweep.store.storage import LEDGER, Storage
from aesweep.tracking.mlflow_store import library_settings
from aesweep.tracking.tracker import Tracker
from aesweep.trainables.jobs import Check

LOCK_SECONDS = 2
"""`aesweep status` holds the lock for an instant to see whether a sweep runs."""


@library_settings()
def run(
    plan: Plan,
    storage: Storage,
    quiet: bool = False,
    origin: Bundle | None = None,
    extend: bool | None = None,
) -> Results:
    """`origin` is the model that `trainer.start_from` names. Unless `extend` is None, a sweep that exists
    takes on the plan's settings: see `reconcile`."""
    make_sampler(plan, 0)
    make_pruner(plan, [])
    with _storage_errors(), ExitStack() as stack:
        plan, dataset = resumed(plan, storage, origin.card.data.description if origin else None)
        start = Start(origin, plan) if origin else None
        stack.enter_context(_exclusively(folder := SweepFolder(plan.name, storage)))
        if folder.exists and extend is None:
            refuse_changes(folder, plan, dataset)
        elif folder.exists:
            refuse_other_data(folder, dataset)
        progress = stack.enter_context(closing(Progress(plan, quiet)))
        tracker = stack.enter_context(closing(Tracker(folder, plan.sweep.storage, progress.say)))
        trainers = [spec.trainer for spec in plan.sample_specs]
        devices = max(trainer.devices for trainer in trainers)
        with closing(plan.launcher.start(folder.path, trainers[0].accelerator, devices)) as launcher:
            data = dataset.folder if dataset else Path()
            footprints = launcher.run_here(Check(data, plan.sample_specs, plan.goal.keys, launcher.memory))
            if extend is not None:
                reconcile(folder, plan, extend)
            _open(folder, plan, dataset)
            progress.say(_announcement(plan, Results(folder), dataset, launcher.workers))
            if start and dataset and (misfit := start.misfit(dataset)):
                progress.say(misfit)
                start = None
            tracker.start()
            try:
                with live_report(folder):
                    Coordinator(
                        plan, folder, dataset, launcher, footprints, progress, tracker.notify, start
                    ).run()
            except AesweepError as error:
                report = Report(write_table(folder, tracker)).write()
                raise type(error)(f"{error}\nReport: {report}") from None
            progress.close()
            return finish(folder, tracker, launcher, plan.sweep.upload_ratings)


@contextmanager
def _storage_errors() -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        raise AesweepError(
            f"Cannot write the sweep's files: {error}. What it had recorded is kept, and the same command "
            "continues from there."
        ) from error


@contextmanager
def _exclusively(folder: SweepFolder) -> Iterator[None]:
    try:
        lock = folder.lock.acquire(timeout=LOCK_SECONDS)
    except Timeout:
        raise AesweepError(f"The sweep '{folder.name}' is already running. See: aesweep status") from None
    with lock:
        yield


def _open(folder: SweepFolder, plan: Plan, dataset: Dataset | None) -> None:
    """Create or update the sweep's record."""
    plan.budget_beside(sum(bool(trial.apart) for trial in folder.ledger.trials()) if folder.exists else 0)
    sweep = Sweep(
        name=plan.name,
        id=uuid.uuid4().hex,
        identity=plan.identity(),
        dimensions=dict(plan.space.dimensions),
        goal=plan.goal,
        n_trials=None if plan.open_ended else plan.n_trials,
        data=dataset.folder.name if dataset else "",
        data_name=dataset.description.name if dataset else plan.subject,
        fingerprint=dataset.fingerprint if dataset else "",
        task=plan.task,
        decoding=DECODING,
        defaults=plan.defaults,
    )
    if not folder.exists:
        if dataset:
            folder.describe_data(dataset)
        folder.keep_code(plan.code)
        Ledger.create(folder.path / LEDGER, sweep).close()
    stored = folder.ledger.sweep()
    plan.learnt |= stored.learnt
    stored = replace(stored, goal=sweep.goal, n_trials=sweep.n_trials, data=sweep.data)
    folder.ledger.commit(replace(stored, asked=as_stored(plan.request), learnt=plan.learnt))


def _announcement(plan: Plan, results: Results, dataset: Dataset | None, workers: int) -> str:
    apart = Counter(trial.apart for trial in results.trials if trial.apart)
    budget = [] if plan.open_ended else [f"{plan.n_trials} trial{'s' * (plan.n_trials != 1)}"]
    budget += [f"{plan.sweep.timeout:g} s"] if plan.sweep.timeout else []
    lines = [
        f"{'Resuming' if results.trials else 'Starting'} {plan.name}: {' or '.join(budget)} on "
        f"{results.sweep.data_name}, {workers} worker{'s' * (workers != 1)}.",
        dataset.description.note if dataset else "",
        *(
            f"{count} earlier trial{' is' if count == 1 else 's are'} ranked apart: {why}."
            for why, count in apart.most_common(4)
        ),
        f"The winner has the {plan.goal.rule}." if plan.n_trials > 1 else "",
    ]
    return "\n".join(filter(None, lines))
