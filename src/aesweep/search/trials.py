"""The life of a trial: created, advanced by segments, then complete, pruned or failed.

Every change is committed to the ledger after the files it points to are written, and before those it no
longer needs are removed. So a crash at any moment leaves a state that resumes.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from aesweep.config.compose import Config
from aesweep.config.plan import Plan
from aesweep.config.space import Point
from aesweep.errors import AesweepError, ConfigError
from aesweep.metrics import Scores
from aesweep.search.cohorts import Entry, Queue
from aesweep.search.pruners import make_pruner
from aesweep.spec import TrialSpec
from aesweep.store.folder import SweepFolder
from aesweep.store.records import Replicate, State, Trial
from aesweep.trainables.base import Checkpoint, Outcome

MOST_GATHERED = 32
LOSSES = 3
"""A member fails once this many workers in a row were lost with it alone."""


class Trials:
    def __init__(
        self,
        plan: Plan,
        folder: SweepFolder,
        limit: Callable[[TrialSpec], int],
        changed: Callable[[Iterable[int]], None],
    ) -> None:
        self.plan, self.folder, self._limit, self._changed = plan, folder, limit, changed
        self.sweep, self.all = folder.ledger.sweep(), folder.ledger.trials()
        self.pruner = make_pruner(plan, self.all)
        # A sampler that learns keeps bettering the survivors, so those sent on early are mostly wasted.
        survivors = 0 if plan.sweep.timeout else plan.n_trials * plan.sweep.seeds // plan.sweep.reduction
        self.queue = Queue(plan.goal, min(survivors + 1, MOST_GATHERED))
        self._configs: dict[int, Config] = {}
        self._curves: dict[tuple[int, int], list[Scores]] = {}
        folder.tidy(self.all)
        for trial in self.ranked:
            if trial.state in ("RUNNING", "COMPLETE") and any(
                not replicate.finished for replicate in trial.replicates
            ):
                self.enqueue(trial, trial.replicates, self.spec(trial))

    @property
    def ranked(self) -> list[Trial]:
        return [trial for trial in self.all if not trial.apart]

    def spec(self, trial: Trial) -> TrialSpec:
        return self.plan.spec(self.folder.ledger.config(trial.number))

    def enqueue(self, trial: Trial, replicates: Iterable[Replicate], spec: TrialSpec) -> None:
        rungs = [
            spec.scored_every * n for n in self.pruner.rungs(spec.trainer.max_epochs // spec.scored_every)
        ]
        passed = min((replicate.epoch for replicate in trial.searched if not replicate.finished), default=0)
        entries = []
        for replicate in replicates:
            # A rung that the trial passed unjudged, under other pruner settings, no longer applies.
            ahead = [rung for rung in rungs if not replicate.fresh and (rung > passed or rung in trial.rungs)]
            entries.append(
                Entry(
                    trial, replicate, spec.replicate(trial.number, replicate.seed), ahead, self._limit(spec)
                )
            )
        self.queue.add(entries)

    @contextmanager
    def changing(self, trials: Iterable[Trial] = ()) -> Iterator[None]:
        """Commit the sweep, these trials and any new ones when the block ends."""
        before = {trial.number: self.folder.kept_checkpoints(trial) for trial in trials}
        count = len(self.all)
        yield
        changed = [self.all[number] for number in (*before, *range(count, len(self.all)))]
        self.folder.ledger.commit(self.sweep, changed, self._configs, self._curves)
        self._configs, self._curves = {}, {}
        for trial in changed:
            for path in before.get(trial.number, set()) - self.folder.kept_checkpoints(trial):
                path.unlink(missing_ok=True)
        self._changed(trial.number for trial in changed)

    def create(self, point: Point) -> None:
        """Call inside `changing`."""
        trial = Trial(len(self.all), point, family="", replicates=[Replicate(0)], started=time.time())
        self.all.append(trial)
        self.sweep.finalists = []
        try:
            config = self.plan.trial_config(point)
            spec = self.plan.spec(config)
        except ConfigError as error:  # Each value passed the check before the sweep; together they do not.
            self._configs[trial.number] = dict(point)
            _end(trial, "FAIL", self.plan.without_secrets(str(error)))
            return
        self._configs[trial.number], trial.family = config, self.plan.family(config)
        trial.replicates = [Replicate(spec.seed + repeat) for repeat in range(self.plan.sweep.seeds)]
        self.enqueue(trial, trial.replicates, spec)

    def checkpoints(self, cohort: Sequence[Entry]) -> list[Checkpoint] | None:
        """None if the cohort starts afresh, as it does when a file is lost: training again gives the same."""
        if not cohort[0].replicate.epoch:
            return None
        try:
            return [self.folder.load(entry.trial, entry.replicate) for entry in cohort]
        except AesweepError:
            with self.changing(entry.trial for entry in cohort):
                for entry in cohort:
                    entry.replicate.epoch = 0
            return None

    def advance(self, cohort: Sequence[Entry], outcomes: Sequence[Outcome]) -> None:
        """Record a segment's outcomes, and prune at any rung that it reached."""
        trials = {entry.trial.number: entry.trial for entry in cohort}
        with self.changing(trials.values()):
            for entry, outcome in zip(cohort, outcomes, strict=True):
                if entry.alive:  # Another seed may have failed its trial meanwhile.
                    self._record(entry, outcome)
            reached = {epoch for entry in cohort for epoch in self._reach(entry)}
        self.queue.add(cohort)
        for epoch in sorted(reached):
            self._prune(epoch)

    def _record(self, entry: Entry, outcome: Outcome) -> None:
        trial, replicate = entry.trial, entry.replicate
        self._curves[trial.number, replicate.seed] = outcome.curve
        self.plan.learnt = self.sweep.learnt = self.plan.learnt | outcome.learnt
        entry.losses = 0
        if outcome.curve:
            replicate.epoch = int(outcome.curve[-1]["epoch"])
        if outcome.checkpoint is None:
            _fail(entry, self.plan.without_secrets(outcome.cause))
            return
        replicate.scores, replicate.finished = outcome.scores, outcome.status == "finished"
        self.folder.save(trial, replicate, outcome.checkpoint)
        if outcome.picture is not None and replicate is trial.replicates[0]:
            self.folder.save_picture(trial.number, outcome.picture)

    def _reach(self, entry: Entry) -> list[int]:
        """Complete the trial if all its seeds are done, and return the rungs it has newly reached."""
        trial = entry.trial
        if trial.state != "RUNNING":
            return []
        unfinished = [replicate.epoch for replicate in trial.searched if not replicate.finished]
        if not unfinished:
            _end(trial, "COMPLETE")
        reached = [
            rung for rung in entry.rungs if rung not in trial.rungs and rung <= min(unfinished, default=0)
        ]
        if not trial.scores.keys() >= set(self.plan.goal.keys):  # A user's own code has yet to log them.
            return []
        for rung in reached:
            trial.rungs[rung] = trial.scores
            self.pruner.arrive(trial, rung)
        return reached

    def _prune(self, epoch: int) -> None:
        """Earlier survivors that still wait for a cohort are judged again, against more peers."""
        queued = {id(entry.replicate) for entry in self.queue.entries if entry.replicate.epoch == epoch}
        trials = {
            entry.trial.number: entry.trial for entry in self.queue.entries if epoch in entry.trial.rungs
        }
        waiting = [
            trial
            for trial in trials.values()
            if trial.state == "RUNNING"
            and all((m.finished and m.epoch <= epoch) or id(m) in queued for m in trial.searched)
        ]
        if losers := self.pruner.losers(epoch, waiting):
            with self.changing(losers):
                for trial in losers:
                    _end(trial, "PRUNED")

    def retry(self, cohort: Sequence[Entry], cause: str, lost: bool) -> None:
        """After a failed segment: halve the cohort, until the guilty member is alone and fails."""
        for entry in cohort:
            entry.limit = -(-len(cohort) // 2)
        if len(cohort) == 1:
            entry = cohort[0]
            entry.losses += 1
            if entry.alive and (not lost or entry.losses >= LOSSES):
                with self.changing([entry.trial]):
                    _fail(entry, self.plan.without_secrets(cause))
        self.queue.add(cohort)


def _end(trial: Trial, state: State, cause: str = "") -> None:
    trial.state, trial.cause, trial.ended = state, cause, time.time()


def _fail(entry: Entry, cause: str) -> None:
    if entry.replicate.fresh:
        entry.replicate.cause = cause
    else:
        _end(entry.trial, "FAIL", cause)
