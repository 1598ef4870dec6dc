"""Members that wait for a worker, and how they are grouped into cohorts."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from aesweep.config.goal import Goal
from aesweep.spec import TrialSpec
from aesweep.store.records import Replicate, Trial
from aesweep.trainables.base import HOST_BYTES_PER_WEIGHT, Footprint

CPU_VALUES, CPU_MEMBERS = 9_000_000, 64
"""On a CPU a cohort gains until its tensors outgrow the cache, or Python's share of a step is negligible."""
GPU_MEMBERS, GPU_BYTES_PER_VALUE = 256, 48
ROUNDS, EFFICIENT = 4, 4
Standing = tuple[tuple[bool, float], list[float]]
"""A trial's infeasibility and costs. Lower is better."""


def share(members: int, workers: int, adaptive: bool) -> int:
    """The largest cohort that a budget of `members` allows.

    A search that adapts to results gets them in `ROUNDS` rounds, or in two if its cohorts would otherwise
    fall below an `EFFICIENT` size.
    """
    each = members / workers
    return math.ceil(max(each / ROUNDS, min(each / 2, EFFICIENT)) if adaptive else each)


def capacity(
    footprint: Footprint, gpu_memory: int | None, host_memory: int | None, prunes: bool = False
) -> int:
    """How many such members one worker should train at once.

    On a CPU the second half of a large network's cohort gains little, and survivors would wait long for it.
    """
    if not footprint.fuses:
        return 1
    values = footprint.activations + 4 * footprint.parameters
    if gpu_memory is None:
        members = min(CPU_MEMBERS, CPU_VALUES // (2 if prunes else 1) // values)
    else:
        members = min(GPU_MEMBERS, gpu_memory // (GPU_BYTES_PER_VALUE * values))
    if host_memory is not None:
        members = min(members, host_memory // (HOST_BYTES_PER_WEIGHT * max(1, footprint.parameters)))
    return max(1, members)


@dataclass(eq=False)
class Entry:
    """A member with training left to do."""

    trial: Trial
    replicate: Replicate
    spec: TrialSpec
    rungs: list[int]
    limit: int
    """The largest cohort it may join. Halved each time one fails."""
    losses: int = 0
    """How many workers in a row were lost with this member alone."""

    def __post_init__(self) -> None:
        self.key = self.spec.cohort_key()

    @property
    def alive(self) -> bool:
        replicate = self.replicate
        return (
            not replicate.finished
            and not replicate.cause
            and (replicate.fresh or self.trial.state == "RUNNING")
        )

    @property
    def at_rung(self) -> bool:
        return self.replicate.epoch in self.rungs

    @property
    def ready(self) -> bool:
        """At a rung, a member waits for its trial's other seeds."""
        return not self.at_rung or self.replicate.epoch in self.trial.rungs

    @property
    def stop(self) -> int:
        return next(
            (rung for rung in self.rungs if rung > self.replicate.epoch), self.spec.trainer.max_epochs
        )


class Queue:
    def __init__(self, goal: Goal, gathering: int = 0) -> None:
        """At a rung, at least `gathering` survivors wait together before any but a leader goes on."""
        self.goal, self.gathering = goal, gathering
        self.entries: list[Entry] = []
        self._records: dict[int, Standing] = {}
        """By rung, the best that has gone on from it."""

    def add(self, entries: Iterable[Entry]) -> None:
        self.entries = [entry for entry in (*self.entries, *entries) if entry.alive]

    def _groups(self) -> list[list[Entry]]:
        groups: dict[object, list[Entry]] = {}
        for entry in self.entries:
            if entry.alive and entry.ready:
                groups.setdefault((entry.key, entry.replicate.epoch, entry.stop, entry.limit), []).append(
                    entry
                )
        return list(groups.values())

    def _take(self, cohort: Sequence[Entry]) -> list[Entry]:
        taken = set(cohort)
        for entry in cohort:
            if self._leads(entry):
                self._records[entry.replicate.epoch] = self._standing(entry)
        self.entries = [entry for entry in self.entries if entry not in taken]
        return list(cohort)

    def take_full(self) -> list[Entry]:
        """The most advanced cohort that should not wait."""
        group = max(
            filter(self._is_ripe, self._groups()), key=lambda group: group[0].replicate.epoch, default=[]
        )
        group = sorted(group, key=lambda entry: not self._leads(entry))
        if group and group[0].at_rung and len(group) < self.gathering:
            return self._take([entry for entry in group[: group[0].limit] if self._leads(entry)])
        return self._take(group[: group[0].limit] if group else [])

    def _is_ripe(self, group: Sequence[Entry]) -> bool:
        """Full, between rungs, or with its rung's new leader, so that the user has a good model early."""
        first = group[0]
        between = first.replicate.epoch > 0 and not first.at_rung
        full = len(group) >= max(first.limit, self.gathering if first.at_rung else 0)
        return full or between or any(map(self._leads, group))

    def _standing(self, entry: Entry) -> Standing:
        scores = entry.trial.rungs[entry.replicate.epoch]
        return self.goal.infeasibility(scores), self.goal.costs(scores)

    def _leads(self, entry: Entry) -> bool:
        """A tie counts, so that the leader's other seeds follow it."""
        record = self._records.get(entry.replicate.epoch)
        return entry.at_rung and (record is None or self._standing(entry) <= record)

    def new(self) -> list[Entry]:
        return [entry for entry in self.entries if not entry.replicate.epoch]

    def take_new(self) -> list[Entry]:
        """The largest cohort of members that have not begun."""
        group = max((g for g in self._groups() if not g[0].replicate.epoch), key=len, default=[])
        return self._take(group[: group[0].limit] if group else [])

    def take_any(self, free_workers: int) -> list[Entry]:
        """With no new trials to come: the least advanced first, so that survivors catch up and merge, and
        in shares that leave no worker idle."""
        groups = self._groups()
        if not groups:
            return []
        group = min(groups, key=lambda group: group[0].replicate.epoch)
        pieces = max(
            math.ceil(len(group) / group[0].limit), free_workers * len(group) // sum(map(len, groups))
        )
        return self._take(group[: math.ceil(len(group) / pieces)])
