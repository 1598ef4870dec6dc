"""What a sweep leaves for its user once the last trial is done."""

from aesweep.launchers.base import Launcher
from aesweep.store.folder import SweepFolder
from aesweep.store.results import Results
from aesweep.store.table import write_csv
from aesweep.tracking.tracker import Tracker


def write_table(folder: SweepFolder, tracker: Tracker) -> Results:
    tracker.drain()  # The table holds the runs' ids.
    results = Results(folder)
    write_csv(results.table(), folder.table)
    return results


def finish(folder: SweepFolder, tracker: Tracker, launcher: Launcher) -> Results:
    results = write_table(folder, tracker)
    tracker.publish(results)
    return results
