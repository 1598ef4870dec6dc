"""Making a trial's bundle once, while its data is at hand, and keeping it under `outputs/NAME/models/`."""

import contextlib
import shutil
from collections.abc import Callable
from dataclasses import replace

from aesweep import own_code
from aesweep.config.typed import trial_spec, validate
from aesweep.errors import AesweepError
from aesweep.jobs import JobContext
from aesweep.spec import EvaluationSpec, ModelSpec, TrialSpec
from aesweep.store.bundle import Bundle, Damaged
from aesweep.store.cards import DataCard, ModelCard
from aesweep.store.records import Trial
from aesweep.store.results import Results
from aesweep.tasks.choice import function_named, task_name, task_named
from aesweep.tasks.jobs import FitExtras


def _here(job: FitExtras) -> Bundle:
    return replace(job, in_worker=False).run(JobContext())


class Packaging:
    """Of the winner, with the trials that its task pools, or of trial `number` alone."""

    def __init__(self, results: Results, number: int | None = None) -> None:
        self.results, self.code = results, results.folder.sources
        self.trials = [_complete(results, number)]
        self.task_name = task_name(results, pooled=number is None)
        self.task, kind = task_named(self.task_name, self.code), "trial"
        if self.task.pool and number is None:
            self.trials, kind = (
                self.trials + function_named(self.task.pool, self.code)(results),
                self.task.name,
            )
        self.path = results.folder.path / "models" / "-".join([kind, *(str(t.number) for t in self.trials)])

    def stored(self) -> Bundle | None:
        """The bundle, if it has been made. A damaged one is removed, to be made again from its
        checkpoints."""
        try:
            return self._at_home(Bundle.load(self.path)) if self.path.exists() else None
        except Damaged:
            shutil.rmtree(self.path, ignore_errors=True)
            return None

    def bundle(self, run: Callable[[FitExtras], Bundle] = _here) -> Bundle:
        """`run` is where the one PyTorch job runs."""
        if self.task.delivers:
            raise AesweepError(
                f"'{self.results.sweep.name}' swept your own code. Load its winner with Lightning, from "
                f"{self.results.folder.path / 'winner.ckpt'}."
            )
        if bundle := self.stored():
            return bundle
        bundle, data = self._at_home(self._without_extras()), self.results.folder.dataset_path
        if self.task.carries or self.task.refit:
            if not data.exists():  # What needs the weights alone still works, and the rest says what to do.
                return bundle
            bundle = run(
                FitExtras(data, bundle, tuple(map(self._again, self.trials)) if self.task.refit else ())
            )
        bundle.version = bundle.fingerprint()
        with contextlib.suppress(OSError):  # The folder is read-only, or another process was quicker.
            bundle.save(self.path)
        return bundle

    def _again(self, trial: Trial) -> TrialSpec:
        """For as many epochs as it kept, in this one process, and with nothing held out to stop by."""
        spec = trial_spec(self.results.folder.ledger.config(trial.number))
        epochs = max(1, round(trial.scores["epoch"]))
        trainer = replace(
            spec.trainer, max_epochs=epochs, patience=None, accelerator="cpu", devices=1, callbacks={}
        )
        return replace(spec, trainer=trainer, evaluation=EvaluationSpec())

    def _at_home(self, bundle: Bundle) -> Bundle:
        return replace(bundle, dataset=self.results.folder.dataset_path, folder=self.path)

    def _without_extras(self) -> Bundle:
        folder, numbers = self.results.folder, [trial.number for trial in self.trials]
        specs = [
            replace(validate(ModelSpec, folder.ledger.config(n)["model"], "model"), pretraining=None)
            for n in numbers
        ]
        data, arrays = folder.data_card()
        description = data.description.with_window(specs[0].window)
        data = DataCard(description, replace(data.domain, shape=description.shape))
        bundle = Bundle(
            ModelCard(self.results.sweep.name, self.task_name, numbers, specs, data), code=self.code
        )
        if self.code:
            own_code.sign(self.code)
        bundle.add("data", arrays)
        for index, trial in enumerate(self.trials):
            bundle.add(f"member{index}", folder.load(trial, trial.replicates[0]).weights)
        return bundle


def _complete(results: Results, number: int | None) -> Trial:
    name = results.sweep.name
    if number is None:
        if results.winner is None:
            raise AesweepError(f"No trial of '{name}' is complete yet. See: aesweep status")
        return results.winner
    if number >= len(results.trials):
        raise AesweepError(f"'{name}' has no trial {number}: it has {len(results.trials)}, from 0.")
    if (state := results.trials[number].state) != "COMPLETE":
        raise AesweepError(f"Trial {number} of '{name}' is {state}. Only COMPLETE trials keep a model.")
    return results.trials[number]
