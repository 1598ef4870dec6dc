"""Running a plan from start to finish, or from wherever an earlier run of it stopped."""

import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from filelock import Timeout

from aesweep.config.plan import Plan
from aesweep.data.dataset import Dataset
from aesweep.data.source import DECODING
from aesweep.errors import AesweepError
from aesweep.search.coordinator import Coordinator
from aesweep.search.finish import finish, write_table
from aesweep.search.progress import Progress
from aesweep.search.proposer import make_sampler
from aesweep.search.pruners import make_pruner
from aesweep.search.resuming import refuse_changes, resumed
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
def run(plan: Plan, storage: Storage, quiet: bool = False, origin: Bundle | None = None) -> Results:
    """`origin` is the model that `trainer.start_from` names."""
    make_sampler(plan, 0)
    make_pruner(plan, [])
    with _storage_errors(), ExitStack() as stack:
        plan, dataset = resumed(plan, storage, origin.card.data.description if origin else None)
        start = Start(origin, plan) if origin else None
        stack.enter_context(_exclusively(folder := SweepFolder(plan.name, storage)))
        if folder.exists:
            refuse_changes(folder, plan, dataset)
        progress = stack.enter_context(closing(Progress(plan, quiet)))
        tracker = stack.enter_context(closing(Tracker(folder, plan.sweep.storage, progress.say)))
        trainers = [spec.trainer for spec in plan.sample_specs]
        devices = max(trainer.devices for trainer in trainers)
        with closing(plan.launcher.start(folder.path, trainers[0].accelerator, devices)) as launcher:
            footprints = launcher.run_here(
                Check(dataset.folder, plan.sample_specs, plan.goal.keys, launcher.memory)
            )
            progress.say(_announcement(plan, _open(folder, plan, dataset), dataset, launcher.workers))
            if start and (misfit := start.misfit(dataset)):
                progress.say(misfit)
                start = None
            tracker.start()
            try:
                Coordinator(
                    plan, folder, dataset, launcher, footprints, progress, tracker.notify, start
                ).run()
            except AesweepError:
                write_table(folder, tracker)
                raise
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


def _open(folder: SweepFolder, plan: Plan, dataset: Dataset) -> int:
    """Create or update the sweep's record, and return how many trials it has."""
    sweep = Sweep(
        name=plan.name,
        id=uuid.uuid4().hex,
        identity=plan.identity(),
        dimensions=dict(plan.space.dimensions),
        goal=plan.goal,
        n_trials=None if plan.open_ended else plan.n_trials,
        data=dataset.folder.name,
        data_name=dataset.description.name,
        fingerprint=dataset.fingerprint,
        task=plan.task,
        decoding=DECODING,
        defaults=plan.defaults,
    )
    if not folder.exists:
        folder.describe_data(dataset)
        folder.keep_code(plan.code)
        Ledger.create(folder.path / LEDGER, sweep).close()
    ledger = folder.ledger
    ledger.commit(replace(ledger.sweep(), goal=sweep.goal, n_trials=sweep.n_trials, data=sweep.data))
    return len(ledger.trials())


def _announcement(plan: Plan, earlier: int, dataset: Dataset, workers: int) -> str:
    budget = [] if plan.open_ended else [f"{plan.n_trials} trial{'s' * (plan.n_trials != 1)}"]
    budget += [f"{plan.sweep.timeout:g} s"] if plan.sweep.timeout else []
    lines = [
        f"{'Resuming' if earlier else 'Starting'} {plan.name}: {' or '.join(budget)} on "
        f"{dataset.description.name}, {workers} worker{'s' * (workers != 1)}.",
        dataset.description.note,
        f"The winner has the {plan.goal.rule}." if plan.n_trials > 1 else "",
    ]
    return "\n".join(filter(None, lines))
