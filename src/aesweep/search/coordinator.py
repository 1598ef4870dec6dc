"""The loop that keeps every worker busy until the budget is spent, then settles the winner."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from pathlib import Path
from typing import Any

from aesweep.config.plan import Plan
from aesweep.config.space import Choice
from aesweep.data.dataset import Dataset
from aesweep.errors import AesweepError, ConfigError
from aesweep.evaluation.jobs import Baselines
from aesweep.jobs import Job
from aesweep.launchers.base import JobFailed, Launcher, WorkerLost
from aesweep.metrics import Scores
from aesweep.search.cohorts import Entry, capacity, share
from aesweep.search.progress import Progress
from aesweep.search.proposer import Proposer
from aesweep.search.start import Start
from aesweep.search.trials import LOSSES, Trials
from aesweep.spec import TrialSpec
from aesweep.store.folder import SweepFolder
from aesweep.store.records import Replicate, Trial
from aesweep.store.results import Results
from aesweep.tasks.choice import task_of
from aesweep.trainables.base import Footprint
from aesweep.trainables.jobs import Segment, Test

LOOKAHEAD = 4
"""How many cohorts' worth of new trials may be asked for in search of enough of one structure. A
sampler that learns gets one, since it would propose the others without the first's results."""
HOPELESS = 8


class Coordinator:
    def __init__(
        self,
        plan: Plan,
        folder: SweepFolder,
        dataset: Dataset | None,
        launcher: Launcher,
        footprints: Sequence[Footprint],
        progress: Progress,
        changed: Callable[[Iterable[int]], None],
        start: Start | None = None,
    ) -> None:
        self.plan, self.folder, self.dataset = plan, folder, dataset
        self.launcher, self.footprints, self.progress = launcher, footprints, progress
        self.start, self.data = start, dataset.folder if dataset else Path()
        self.proposer = Proposer(plan, folder.ledger.trials())
        self.trials = Trials(plan, folder, self._limit, changed)
        self.sweep, self.queue = self.trials.sweep, self.trials.queue
        self.flight: dict[Future[Any], Callable[[Future[Any]], None]] = {}
        self.searching = True
        self.failed_before = sum(trial.state == "FAIL" for trial in self.trials.ranked)
        self.origin = time.monotonic() - self.sweep.seconds

    def run(self) -> None:
        baseline = task_of(Results(self.folder)).baseline
        if baseline and self.dataset and not self.sweep.baselines:
            specs, features = self.plan.sample_specs, self.dataset.domain.features
            units = max(spec.model.units(features) for spec in specs)
            self._chore(
                Baselines(self.dataset.folder, units, specs[0].evaluation.noise_factor, baseline.function),
                self._baselined,
            )
        self._work()
        self.searching = False
        self._conclude()

    def _limit(self, spec: TrialSpec) -> int:
        samples = zip(self.plan.sample_specs, self.footprints, strict=True)
        alike = [footprint for sample, footprint in samples if sample.model.network == spec.model.network]
        memory = self.launcher.gpu_memory, self.launcher.host_memory
        fits = min(capacity(each, *memory, self.plan.prunes) for each in alike or self.footprints)
        if self.plan.launcher.cohort_size and not spec.automatic:
            return self.plan.launcher.cohort_size
        adaptive = self.proposer.learns or self.plan.prunes
        return min(fits, share(self.plan.n_trials * self.plan.sweep.seeds, self.launcher.workers, adaptive))

    def _work(self) -> None:
        while True:
            while (free := self.launcher.workers - len(self.flight)) > 0 and (cohort := self._next(free)):
                self._submit(cohort)
            if not self.flight:
                return
            self.progress.update(self.trials.all, self.sweep.seconds)
            done, _ = wait(self.flight, timeout=1, return_when=FIRST_COMPLETED)
            if self.searching:
                self.sweep.seconds = time.monotonic() - self.origin
            for future in done:
                self.flight.pop(future)(future)

    def _may_ask(self) -> bool:
        in_time = self.sweep.seconds < (self.plan.sweep.timeout or math.inf)
        return (
            self.searching
            and in_time
            and len(self.trials.all) < self.plan.n_trials
            and not self.proposer.exhausted
        )

    def _next(self, free: int) -> list[Entry]:
        self._stop_if_hopeless()
        if not self._may_ask():
            return self.queue.take_any(free)
        if cohort := self.queue.take_full():
            return cohort
        with self.trials.changing():
            for point in self.proposer.points(self.trials.all):
                self.trials.create(point)
                new = self.queue.new()
                enough = new and len(new) >= (1 if self.proposer.learns else LOOKAHEAD) * max(
                    entry.limit for entry in new
                )
                if (cohort := self.queue.take_full()) or enough or not self._may_ask():
                    break
        return cohort or self.queue.take_new() or self.queue.take_any(free)

    def _stop_if_hopeless(self) -> None:
        """Stop once several trials have failed, none has trained, and every model has had its chance."""
        trials, most = self.trials.ranked, self.plan.sweep.max_failure_rate
        ended = [trial.state for trial in trials if trial.state != "RUNNING"] if most is not None else []
        if len(ended) >= HOPELESS and ended.count("FAIL") > max(self.failed_before, (most or 0) * len(ended)):
            raise AesweepError(
                f"{ended.count('FAIL')} of {len(ended)} trials failed, over the rate of {most}."
            )
        if any(trial.state != "FAIL" and trial.replicates[0].epoch for trial in trials):
            return
        failed = [trial for trial in trials if trial.state == "FAIL"]
        untried = any(
            not any(key in trial.point and trial.point[key] == value for trial in failed)
            for key, each in self.plan.space.dimensions.items()
            if isinstance(each, Choice) and (self.plan.grid or key == "model")
            for value in each.samples()
        )
        if len(failed) - self.failed_before >= HOPELESS and not untried:
            raise _all_failed(failed)

    def _submit(self, cohort: list[Entry]) -> None:
        checkpoints = self.trials.checkpoints(cohort)
        if self.start and not checkpoints:
            checkpoints = [self.start.checkpoint(entry.spec.model) for entry in cohort]
        segment = Segment(
            self.data,
            [entry.spec for entry in cohort],
            checkpoints,
            start=cohort[0].replicate.epoch,
            stop=min(entry.stop for entry in cohort),
            seconds=self.plan.launcher.segment_seconds,
            files=self.folder.files(cohort[0].trial, cohort[0].spec.seed),
            alone=self.plan.n_trials * (self.plan.sweep.seeds + self.plan.confirm_seeds) == 1,
        )
        self.flight[self.launcher.submit(segment)] = partial(self._collect, cohort)

    def _collect(self, cohort: list[Entry], future: Future[Any]) -> None:
        error = future.exception()
        if error is None:
            self.trials.advance(cohort, future.result())
        elif isinstance(error, WorkerLost | JobFailed | ConfigError):
            self.trials.retry(cohort, str(error), lost=isinstance(error, WorkerLost))
        else:
            raise error

    def _chore[Result](
        self, job: Job[Result], then: Callable[[Result], None], attempts: int = LOSSES
    ) -> None:
        def collect(future: Future[Result]) -> None:
            try:
                then(future.result())
            except (WorkerLost, JobFailed) as error:
                if isinstance(error, JobFailed) or attempts == 1:
                    name = type(job).__name__.lower()
                    raise AesweepError(
                        f"The {name} step failed. The trials so far are kept.\n{error}"
                    ) from None
                self._chore(job, then, attempts - 1)

        self.flight[self.launcher.submit(job)] = collect

    def _baselined(self, curves: dict[str, list[float]]) -> None:
        with self.trials.changing():
            self.sweep.baselines = curves

    def _conclude(self) -> None:
        """Confirm the leaders on fresh seeds, rank them again, and only then show them the test split."""
        goal, complete = self.plan.goal, [trial for trial in self.trials.ranked if trial.state == "COMPLETE"]
        if not complete:
            raise _all_failed([trial for trial in self.trials.ranked if trial.state == "FAIL"])
        finalists = [
            complete[n] for n in goal.leaders([t.scores for t in complete], self.plan.sweep.finalists)
        ]
        self.progress.finals(len(finalists), self.plan.confirm_seeds)
        for trial in finalists:
            repeats = range(len(trial.replicates), len(trial.searched) + self.plan.confirm_seeds)
            if fresh := [Replicate(trial.replicates[0].seed + repeat, fresh=True) for repeat in repeats]:
                with self.trials.changing([trial]):
                    trial.replicates += fresh
                self.trials.enqueue(trial, fresh, self.trials.spec(trial))
        self._work()
        ranked = [finalists[n] for n in goal.leaders([t.confirmed_scores for t in finalists], len(finalists))]
        ranked.sort(key=lambda trial: any(replicate.cause for replicate in trial.replicates))
        for trial in ranked:
            if replicates := [replicate for replicate in trial.finished_replicates if not replicate.test]:
                weights = [self.folder.load(trial, replicate).weights for replicate in replicates]
                job = Test(self.data, self.trials.spec(trial), weights)
                self._chore(job, partial(self._tested, trial, replicates))
        self._work()
        with self.trials.changing():
            self.sweep.finalists = [trial.number for trial in ranked]

    def _tested(self, trial: Trial, replicates: list[Replicate], scores: list[Scores]) -> None:
        with self.trials.changing([trial]):
            for replicate, own in zip(replicates, scores, strict=True):
                replicate.test = {key: value for key, value in own.items() if math.isfinite(value)}


def _all_failed(failed: list[Trial]) -> AesweepError:
    if not failed:
        return AesweepError("sweep.timeout ran out before any trial began.")
    first = failed[0]
    return AesweepError(
        f"No trial succeeded; {len(failed)} failed. "
        f"Trial {first.number} ({first.settings}): {first.short_cause}"
    )
