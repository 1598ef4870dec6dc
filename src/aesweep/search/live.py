"""Keeping a sweep's report current while it runs."""

import contextlib
import threading
import time
from collections.abc import Iterator

from aesweep.errors import AesweepError
from aesweep.report.page import write_live
from aesweep.store.folder import SweepFolder
from aesweep.store.results import Results

FIRST_SECONDS, LEAST_SECONDS, COST_SHARE = 2.0, 5.0, 0.02


@contextlib.contextmanager
def live_report(folder: SweepFolder) -> Iterator[None]:
    """A thread writes it again after any change, so seldom that it takes a small share of one core."""
    ended = threading.Event()

    def follow() -> None:
        pause, shown = FIRST_SECONDS, -1
        while not ended.wait(pause):
            started = time.thread_time()
            with contextlib.suppress(OSError, AesweepError):  # The coordinator will meet it too, and say so.
                if folder.ledger.sweep().revision != shown and not (results := Results(folder)).finished:
                    write_live(results)
                    shown = results.sweep.revision
            pause = max(LEAST_SECONDS, (time.thread_time() - started) / COST_SHARE)

    (thread := threading.Thread(target=follow, daemon=True)).start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
