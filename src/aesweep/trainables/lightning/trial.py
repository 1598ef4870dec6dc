"""One segment of a user's own training, in its forked process: following its epochs, pausing and resuming."""

import inspect
import math
import os
import pickle
import random
import shutil
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NoReturn

import numpy as np
import torch
from filelock import FileLock

from aesweep.data.dataset import Array
from aesweep.errors import AesweepError
from aesweep.metrics import Scores
from aesweep.spec import OwnTraining
from aesweep.trainables.base import Checkpoint, Outcome
from aesweep.trainables.lightning import lightning_internals as internals
from aesweep.trainables.lightning import state as beside
from aesweep.trainables.lightning.fork import Send
from aesweep.trainables.lightning.scores import History, numbers, returned

STATE, WEIGHTS = "state", "lightning"
"""In a checkpoint: a paused trial's pickled `Paused`, and a finished one's Lightning checkpoint."""
BEAT_SECONDS = 0.5


@dataclass
class Paused:
    lightning: bytes
    beside: dict[str, Any]
    history: History
    folders: list[str]
    """Each ModelCheckpoint's."""
    files: list[str] = field(default_factory=list)


class Trial:
    """Only the first `fit` can pause, since resuming runs again all that the user's code does before it."""

    current: ClassVar[Trial | None] = None

    def __init__(
        self,
        own: OwnTraining,
        start: int,
        stop: int | None,
        seconds: float,
        files: Path,
        state: Array | None,
        send: Send,
    ) -> None:
        self.own, self.epoch, self.stop, self.files, self.send = own, start, stop, files, send
        self.deadline, self.beaten = time.monotonic() + seconds, 0.0
        self.artifacts, self.output = files / "artifacts", files
        """`output` is the folder in which the user's code keeps this trial's files."""
        self.paused: Paused | None = None if state is None else pickle.loads(state.tobytes())
        self.history = self.paused.history if self.paused else History()
        self.logged: dict[str, Any] = {}
        self.tested: Scores = {}
        self.learnt: dict[str, Any] = {}
        self.fits, self.best_path = 0, ""

    def run(self, seed: int, function: Callable[[], object]) -> None:
        Trial.current = self
        random.seed(seed)
        np.random.seed(seed)
        torch.manual_seed(seed)
        try:
            outcome = self._finished(function())
        except AesweepError as error:
            outcome = Outcome("diverged", cause=str(error))
        except BaseException as error:
            outcome = Outcome("diverged", cause=_cause(error))
        for scratch in self.files.glob(".*-*"):
            shutil.rmtree(scratch) if scratch.is_dir() else scratch.unlink()
        self.send(outcome)

    def call(self, method: Callable[..., Any], trainer: Any, *arguments: Any, **keywords: Any) -> Any:
        """One of the Trainer's verbs."""
        if trainer.world_size > 1:
            self._leave(
                Outcome("diverged", cause="A trial runs on one device: set the Trainer's devices to 1.")
            )
        self._attach(trainer)
        bound = inspect.signature(method).bind(trainer, *arguments, **keywords)
        fits = method.__name__ == "fit" and not internals.is_tuning(trainer)
        if fits:
            self._before_fit(trainer, bound.arguments)
        result = method(*bound.args, **bound.kwargs)
        self.send(False)
        if fits:
            self.best_path = self._best_path(trainer)
            trainer.save_checkpoint(self.files / ".last-epoch")
        elif method.__name__ in ("test", "validate"):
            self.tested |= numbers(trainer.callback_metrics) if self.fits or method.__name__ == "test" else {}
        return result

    def _attach(self, trainer: Any) -> None:
        if "load_checkpoint" in vars(trainer.strategy):
            return
        package = sys.modules[type(trainer.fit_loop).__module__.partition(".loops")[0]]
        hooks = (f"on_{stage}_batch_start" for stage in ("train", "validation", "test", "predict"))
        trainer.callbacks.insert(0, package.callbacks.LambdaCallback(**dict.fromkeys(hooks, self._beat)))
        internals.prepare_data_within(trainer, FileLock(self.files.parent / ".prepare.lock"))
        load = trainer.strategy.load_checkpoint

        def load_checkpoint(path: str | Path, weights_only: bool | None = None) -> Any:
            """What this very trial has saved may hold its config's objects."""
            folders = (self.files, *(each.dirpath for each in self._savers(trainer) if each.dirpath))
            is_own = any(Path(path).is_relative_to(folder) for folder in folders)
            return load(path, weights_only=False if is_own else weights_only)

        trainer.strategy.load_checkpoint = load_checkpoint

    def _beat(self, *_: object, **__: object) -> None:
        if time.monotonic() > self.beaten + BEAT_SECONDS:
            self.beaten = time.monotonic()
            self.send(True)

    def _savers(self, trainer: Any) -> list[Any]:
        return [each for each in trainer.checkpoint_callbacks if hasattr(each, "best_k_models")]

    def _best_path(self, trainer: Any) -> str:
        return next((each.best_model_path for each in self._savers(trainer) if each.monitor), "")

    def _before_fit(self, trainer: Any, arguments: dict[str, Any]) -> None:
        self.fits += 1
        paused = self.paused if self.fits == 1 else None
        for saver in self._savers(trainer):  # Trials that ran at once would overwrite each other's files.
            folder = Path(saver.dirpath or trainer.default_root_dir).resolve()
            if "://" not in str(saver.dirpath) and not folder.is_relative_to(self.output.resolve()):
                saver.dirpath = str(
                    folder / self.files.name if saver.dirpath else self.output / "checkpoints"
                )
        if paused:
            for saver, dirpath in zip(self._savers(trainer), paused.folders, strict=False):
                saver.dirpath = dirpath
            beside.restore_files(paused.files, held := self.files / f".held-{self.epoch}")
            for earlier in set(self.files.glob(".held-*")) - {held}:
                shutil.rmtree(earlier)
            (path := self.files / ".paused-epoch").write_bytes(paused.lightning)
            arguments["ckpt_path"] = path

        def before() -> None:
            if paused:
                internals.forget_restart(trainer)
                beside.restore(trainer, paused.beside)
            elif self.fits == 1:
                epochs = (trainer.max_epochs or 0) - trainer.current_epoch
                if trainer.max_steps > 0 and math.isfinite(trainer.estimated_stepping_batches):
                    steps = math.ceil(trainer.num_training_batches / trainer.accumulate_grad_batches)
                    epochs = math.ceil(trainer.estimated_stepping_batches / steps)
                self.learnt = {"epochs": max(0, epochs), "scored_every": trainer.check_val_every_n_epoch or 1}

        internals.follow_epochs(trainer, before, lambda: self._after_epoch(trainer))

    def _after_epoch(self, trainer: Any) -> None:
        self.epoch += 1
        logged = numbers(self.logged | trainer.callback_metrics)
        scores = self._standing_for(logged) | {"epoch": self.epoch}
        for key, value in scores.items():
            if not math.isfinite(value) and (key in self.own.keys or ("loss" in key and math.isnan(value))):
                where = "".join(traceback.format_stack(limit=12)[:-3])
                self._leave(
                    Outcome("diverged", cause=f"{where}Diverged: {key} was {value} in epoch {self.epoch}.")
                )
        scores = {key: value for key, value in scores.items() if math.isfinite(value)}
        self.history.add(scores, self._best_path(trainer))
        self.send(scores)
        at_rung = self.stop is not None and self.epoch >= self.stop and scores.keys() >= set(self.own.keys)
        if self.fits == 1 and (at_rung or time.monotonic() > self.deadline) and not trainer.fit_loop.done:
            self._pause(trainer, scores)

    def _standing_for(self, logged: Scores) -> Scores:
        """With the metrics that stand for returned values, and `val_loss` for `val/loss`."""
        names = {key: self.own.monitors.get(key) or key.replace("/", "_") for key in self.own.keys}
        return {key: logged[name] for key, name in names.items() if name in logged} | logged

    def _pause(self, trainer: Any, scores: Scores) -> NoReturn:
        """The process ends here, so nothing that follows training happens to a trial that is not done."""
        state, savers = beside.capture(trainer), self._savers(trainer)
        trainer.save_checkpoint(path := self.files / ".paused-epoch")
        files = [str(file) for each in savers for file in (*each.best_k_models, each.best_model_path) if file]
        paused = Paused(path.read_bytes(), state, self.history, [each.dirpath for each in savers], files)
        path.unlink()
        beside.hold_files(files, self.files / f".held-{self.epoch}")
        for logger in trainer.loggers:
            logger.finalize("success")
        checkpoint = Checkpoint({}, {STATE: np.frombuffer(pickle.dumps(paused), np.uint8)})
        self._leave(Outcome("paused", scores=scores, checkpoint=checkpoint, learnt=self.learnt))

    def _leave(self, outcome: Outcome) -> NoReturn:
        self.send(outcome)
        os._exit(0)

    def _finished(self, result: object) -> Outcome:
        values = returned(result, self.own.keys)
        monitors = self.history.monitors(values, self.own.monitors)
        from_best = self.history.keeps_best(values, monitors) and Path(self.best_path).is_file()
        tested = self._standing_for(self.tested)
        tested = {
            key: value
            for key, value in tested.items()
            if math.isfinite(value) and key not in self.history.last
        }
        scores = (self.history.best if from_best else self.history.last) | tested | values
        scores = {"epoch": 1} | scores
        if missing := [key for key in self.own.keys if key not in scores]:
            raise AesweepError(f"It logged no '{missing[0]}'. It has: {', '.join(sorted(scores))}.")
        arrays: dict[str, Array] = {key: np.array([value]) for key, value in tested.items()}
        if (path := Path(self.best_path) if from_best else self.files / ".last-epoch").is_file():
            arrays[WEIGHTS] = np.fromfile(path, np.uint8)
        last = self.history.last | tested | values | {"epoch": max(1, self.epoch)}
        return Outcome(
            "finished", [last], scores, Checkpoint(arrays), learnt=self.learnt | {"monitors": monitors}
        )


def _cause(error: BaseException) -> str:
    """The traceback, and on one last line the error that began it all."""
    first = error
    while first.__cause__:
        first = first.__cause__
    said = f"The script called sys.exit({error.code!r})." if isinstance(error, SystemExit) else ""
    line = said or f"{type(first).__name__}: {' '.join(str(first).split())[:500]}"
    whole = "".join(traceback.format_exception(error)).strip()
    return whole if whole.endswith(f"\n{line}") else f"{whole}\n{line}"
