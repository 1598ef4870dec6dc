"""What a sweep leaves for its user once the last trial is done."""

import threading
from concurrent.futures import Future
from multiprocessing.pool import ThreadPool
from pkgutil import resolve_name
from typing import Any

from aesweep.data.tables import writing
from aesweep.errors import AesweepError
from aesweep.inference.packaging import Packaging
from aesweep.jobs import Job
from aesweep.launchers.base import JobFailed, Launcher, WorkerLost
from aesweep.launchers.local import LocalLauncher
from aesweep.report.inspections import Submit
from aesweep.report.page import Report
from aesweep.store.folder import SweepFolder
from aesweep.store.results import Results
from aesweep.tasks.choice import task_of
from aesweep.tracking.summary_run import publish, publish_report
from aesweep.tracking.tracker import Tracker


def write_table(folder: SweepFolder, tracker: Tracker) -> Results:
    tracker.drain()  # The table holds the runs' ids.
    results = Results(folder)
    table = results.table().map(lambda cell: str(cell) if isinstance(cell, list | dict) else cell)
    writing.write_table([table], folder.table)
    return results


def _on_this_machine(launcher: Launcher) -> Submit:
    """These jobs take a fraction of a second, which is not worth a place in a cluster's queue."""
    if isinstance(launcher, LocalLauncher):
        return launcher.submit
    turn = threading.Lock()

    def submit(job: Job[Any]) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            with turn:
                future.set_result(launcher.run_here(job))
        except AesweepError as error:
            future.set_exception(JobFailed(str(error)))
        return future

    return submit


def finish(folder: SweepFolder, tracker: Tracker, launcher: Launcher, upload_ratings: bool) -> Results:
    """The idle workers calibrate the winner and draw the figures, while this process writes to MLflow."""
    results, submit = Results(folder), _on_this_machine(launcher)
    with ThreadPool(1) as pool:  # Unlike an executor's, its thread does not hold up Ctrl-C.
        if delivers := task_of(results).delivers:
            packaging = pool.apply_async(resolve_name(delivers), (results,))
        else:
            packaging = pool.apply_async(Packaging(results).bundle, (lambda job: submit(job).result(),))
        report = Report(results, submit)
        write_table(folder, tracker)
        try:
            packaging.get()
        except (JobFailed, WorkerLost) as error:
            report.write()
            raise AesweepError(f"Fitting the winner's extras failed. The trials are kept.\n{error}") from None
    tracker.with_runs(lambda runs: publish(runs, results, upload_ratings, tracker.say))
    report.write()
    tracker.with_runs(lambda runs: publish_report(runs, results))
    return results
