"""Running a plan from start to finish, or from wherever an earlier run of it stopped."""

import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from filelock import Timeout

from aesweep.config.plan import Plan
from aesweep.data.dataset import Dataset
from aesweep.data.source import prepare
from aesweep.errors import AesweepError, ConfigError
from aesweep.search.coordinator import Coordinator
from aesweep.search.finish import finish, write_table
from aesweep.search.progress import Progress
from aesweep.search.proposer import make_sampler
from aesweep.store.folder import DATA_CACHE, LEDGER, SweepFolder
from aesweep.store.ledger import Ledger
from aesweep.store.records import Sweep
from aesweep.store.results import Results
from aesweep.tracking.tracker import Tracker
from aesweep.training.jobs import Check

LOCK_SECONDS = 2
"""`aesweep status` holds the lock for an instant to see whether a sweep runs."""


def run(plan: Plan, quiet: bool = False) -> Results:
    make_sampler(plan, 0)
    folder = SweepFolder(plan.name)
    with _storage_errors(), ExitStack() as stack:
        dataset = prepare(plan.source, DATA_CACHE)
        stack.enter_context(_exclusively(folder))
        if folder.exists:
            _refuse_changes(folder.ledger.sweep(), plan, dataset)
        progress = stack.enter_context(closing(Progress(plan, quiet)))
        tracker = stack.enter_context(closing(Tracker(folder, plan.sweep.storage, progress.say)))
        trainers = [spec.trainer for spec in plan.sample_specs]
        devices = max(trainer.devices for trainer in trainers)
        with closing(plan.launcher.start(folder.path, trainers[0].accelerator, devices)) as launcher:
            footprints = launcher.run_here(Check(dataset.folder, plan.sample_specs, plan.goal.keys))
            progress.say(_announcement(plan, _open(folder, plan, dataset), dataset, launcher.workers))
            tracker.start()
            try:
                Coordinator(plan, folder, dataset, launcher, footprints, progress, tracker.notify).run()
            except AesweepError:
                write_table(folder, tracker)
                raise
            progress.close()
            return finish(folder, tracker, launcher)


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


def _refuse_changes(sweep: Sweep, plan: Plan, dataset: Dataset) -> None:
    before = sweep.identity | {"data": f"{sweep.data_name} (fingerprint {sweep.fingerprint})"}
    now = plan.identity() | {"data": f"{dataset.description.name} (fingerprint {dataset.fingerprint})"}
    if sweep.fingerprint == dataset.fingerprint:
        now["data"] = before["data"]
    # A key that one side lacks and nobody set is a default that another release added or dropped.
    keys = (before.keys() & now.keys()) | sweep.dimensions.keys() | plan.space.dimensions.keys()
    keys |= {key for key in before.keys() ^ now.keys() if key.count(".") > 1 or key.endswith(")")}
    if changes := [k for k in sorted(keys) if before.get(k) != now.get(k)]:
        lines = (
            f"\n  {key}: was {before.get(key, 'unset')}, is now {now.get(key, 'unset')}" for key in changes
        )
        raise ConfigError(
            f"The sweep '{sweep.name}' exists with other settings:{''.join(lines)}\n"
            "Give this one another name=, or restore those. The budget and the launcher may change."
        )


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
    )
    folder.describe_data(dataset)
    if not folder.exists:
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
