"""The life of a trial: created, advanced by segments, then complete, pruned or failed.

Every change is committed to the ledger after the files it points to are written, and before those it no
longer needs are removed. So a crash at any moment leaves a state that resumes.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from aesweep.config.compose import Config
from aesweep.config.goal import Scores
from aesweep.config.plan import Plan
from aesweep.config.space import Point
from aesweep.config.typed import trial_spec
from aesweep.errors import AesweepError, ConfigError
from aesweep.search.cohorts import Entry, Queue
from aesweep.search.halving import Halving
from aesweep.spec import TrialSpec
from aesweep.store.folder import SweepFolder
from aesweep.store.records import Member, State, Trial
from aesweep.training.jobs import Checkpoint, Outcome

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
        self.halving = Halving(plan.sweep, plan.goal, self.all, plan.prunes)
        self.queue = Queue(plan.goal)
        self._configs: dict[int, Config] = {}
        self._curves: dict[tuple[int, int], list[Scores]] = {}
        folder.tidy(self.all)
        for trial in self.all:
            if trial.state in ("RUNNING", "COMPLETE") and any(
                not member.finished for member in trial.members
            ):
                self.enqueue(trial, trial.members, self.spec(trial))

    def spec(self, trial: Trial) -> TrialSpec:
        return trial_spec(self.folder.ledger.config(trial.number))

    def enqueue(self, trial: Trial, members: Iterable[Member], spec: TrialSpec) -> None:
        rungs = self.halving.rungs(spec.trainer.max_epochs)
        passed = min((member.epoch for member in trial.searched if not member.finished), default=0)
        entries = []
        for member in members:
            # A rung that the trial passed unjudged, under other pruner settings, no longer applies.
            ahead = [rung for rung in rungs if not member.fresh and (rung > passed or rung in trial.rungs)]
            entries.append(Entry(trial, member, replace(spec, seed=member.seed), ahead, self._limit(spec)))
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
        trial = Trial(len(self.all), point, family="", members=[Member(0)], started=time.time())
        self.all.append(trial)
        self.sweep.finalists = []
        try:
            config = self.plan.trial_config(point)
            spec = trial_spec(config)
        except ConfigError as error:  # Each value passed the check before the sweep; together they do not.
            self._configs[trial.number] = dict(point)
            _end(trial, "FAIL", self.plan.without_secrets(str(error)))
            return
        self._configs[trial.number], trial.family = config, config["model"]["family"]
        trial.members = [Member(spec.seed + repeat) for repeat in range(self.plan.sweep.seeds)]
        self.enqueue(trial, trial.members, spec)

    def checkpoints(self, cohort: Sequence[Entry]) -> list[Checkpoint] | None:
        """None if the cohort starts afresh, as it does when a file is lost: training again gives the same."""
        if not cohort[0].member.epoch:
            return None
        try:
            return [self.folder.load(entry.trial, entry.member) for entry in cohort]
        except AesweepError:
            with self.changing(entry.trial for entry in cohort):
                for entry in cohort:
                    entry.member.epoch = 0
            return None

    def advance(self, cohort: Sequence[Entry], outcomes: Sequence[Outcome]) -> None:
        """Record a segment's outcomes, and prune at any rung that it reached."""
        trials = {entry.trial.number: entry.trial for entry in cohort}
        with self.changing(trials.values()):
            for entry, outcome in zip(cohort, outcomes, strict=True):
                if entry.alive:  # Another seed may have failed its trial meanwhile.
                    self._record(entry, outcome)
            reached = {epoch for entry in cohort for epoch in self._settle(entry)}
        self.queue.add(cohort)
        for epoch in sorted(reached):
            self._prune(epoch)

    def _record(self, entry: Entry, outcome: Outcome) -> None:
        trial, member = entry.trial, entry.member
        self._curves[trial.number, member.seed] = outcome.curve
        entry.losses = 0
        if outcome.curve:
            member.epoch = int(outcome.curve[-1]["epoch"])
        if outcome.checkpoint is None:
            _fail(entry, outcome.cause)
            return
        member.scores, member.finished = outcome.scores, outcome.status == "finished"
        self.folder.save(trial, member, outcome.checkpoint)
        if outcome.picture is not None and member is trial.members[0]:
            self.folder.save_picture(trial.number, outcome.picture)

    def _settle(self, entry: Entry) -> list[int]:
        """Complete the trial if all its seeds are done, and return the rungs it has newly reached."""
        trial = entry.trial
        if trial.state != "RUNNING":
            return []
        unfinished = [member.epoch for member in trial.searched if not member.finished]
        if not unfinished:
            _end(trial, "COMPLETE")
        reached = [
            rung for rung in entry.rungs if rung not in trial.rungs and rung <= min(unfinished, default=0)
        ]
        for rung in reached:
            self.halving.arrive(trial, rung)
        return reached

    def _prune(self, epoch: int) -> None:
        """Earlier survivors that still wait for a cohort are judged again, against more peers."""
        queued = {id(entry.member) for entry in self.queue.entries if entry.member.epoch == epoch}
        trials = {
            entry.trial.number: entry.trial for entry in self.queue.entries if epoch in entry.trial.rungs
        }
        waiting = [
            trial
            for trial in trials.values()
            if trial.state == "RUNNING" and all(m.finished or id(m) in queued for m in trial.searched)
        ]
        if losers := self.halving.losers(epoch, waiting):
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
    if entry.member.fresh:
        entry.member.cause = cause
    else:
        _end(entry.trial, "FAIL", cause)
