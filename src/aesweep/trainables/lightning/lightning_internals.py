"""All that relies on Lightning's private interfaces. The tests of resuming check it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any


def _after(owner: Any, name: str, then: Callable[[], None]) -> None:
    method = getattr(owner, name)

    def both() -> None:
        method()
        then()

    setattr(owner, name, both)


def is_tuning(trainer: Any) -> bool:
    """Whether this `fit` is the `Tuner`'s, which trains nothing for good."""
    return any(getattr(callback, "_early_exit", False) for callback in trainer.callbacks)


def follow_epochs(trainer: Any, before: Callable[[], None], after_each: Callable[[], None]) -> None:
    """For one `fit`. No hook comes late enough: after them Lightning still steps schedulers and counts."""
    loop = trainer.fit_loop

    def run_stage() -> None:
        del trainer._run_stage
        _after(loop, "on_run_start", before)
        _after(loop, "on_advance_end", after_each)
        try:
            trainer._run_stage()
        finally:
            del loop.on_run_start, loop.on_advance_end

    trainer._run_stage = run_stage


def forget_restart(trainer: Any) -> None:
    """A restarted epoch keeps the batch order drawn at the start, and skips its epoch's scheduler step."""
    for loop in (trainer.fit_loop, trainer.fit_loop.epoch_loop, trainer.fit_loop.epoch_loop.val_loop):
        loop.on_iteration_done()


def prepare_data_within(trainer: Any, lock: AbstractContextManager[object]) -> None:
    connector = trainer._data_connector

    def prepare_data() -> None:
        with lock:
            type(connector).prepare_data(connector)

    connector.prepare_data = prepare_data
