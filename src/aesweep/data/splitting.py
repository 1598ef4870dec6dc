"""Which of a user's samples train, validate and test."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import ClassVar, Self

import numpy as np

from aesweep.data.arrays import existing
from aesweep.data.dataset import ANOMALY_CLASSES, SPLITS, Array, Description, SplitName, digest
from aesweep.data.source import Source
from aesweep.errors import DataError

TRAIN, VAL, TEST = range(len(SPLITS))
LEFT_OUT = -1
LEAST_DISTINCT = 10
"""Fewer distinct samples than this are the few values that the data can take, and not copies."""


@dataclass(frozen=True, kw_only=True)
class FileSource(Source):
    """The user's own files. A split without a file of its own is held out of `path`."""

    path: str | None = None
    val_path: str | None = None
    test_path: str | None = None
    test_fraction: float = 0.1

    builder: ClassVar[str]
    """The name of the function that does `write`. Readers take long to import, and a cached source needs
    none."""

    def write(self, folder: Path) -> Description:
        description: Description = resolve_name(self.builder)(self, folder)
        return description

    def below(self, folder: Path) -> Self:
        def moved(path: str | None) -> str | None:
            return path and str(folder / Path(path).expanduser())

        return replace(
            self, path=moved(self.path), val_path=moved(self.val_path), test_path=moved(self.test_path)
        )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.path:
            raise ValueError("path must name your data, as in data.path=measurements.csv")
        self._require("test_fraction", low=0, high=0.9, above=True)
        if sum(self._fractions().values()) >= 1:
            raise ValueError("val_fraction and data.test_fraction leave nothing to train on")

    def joining(self) -> list[SplitName]:
        """A file that was given to test with stays apart."""
        return [name for name in super().joining() if name != "test" or not self.test_path]

    def paths(self) -> dict[int, Path]:
        """The given files, by their split's index in `SPLITS`."""
        given = enumerate((self.path, self.val_path, self.test_path))
        return {split: existing(path) for split, path in given if path is not None}

    def contents(self) -> list[str]:
        paths = self.paths().values()
        if folder := next((path for path in paths if path.is_dir()), None):
            raise DataError(f"{folder} is a folder. Name a file in it, or use data=images for pictures.")
        return [digest(path) for path in paths]

    def _fractions(self) -> dict[int, float]:
        wanted = {TEST: (self.test_path, self.test_fraction), VAL: (self.val_path, self.val_fraction)}
        return {split: fraction for split, (path, fraction) in wanted.items() if path is None}

    def assign(
        self,
        origins: Array,
        anomalous: Array | None = None,
        groups: Array | None = None,
        times: Array | None = None,
        hashes: Array | None = None,
    ) -> Array:
        """Each sample's split, given that of the file it came from. Anomalous samples only test.

        Samples of one group or of one time stay together, and otherwise those with one hash. The latest
        times test and those before validate; a group's time is that of its last sample.
        """
        splits = origins.astype(np.int8)
        if anomalous is not None:
            splits[anomalous & (origins != TEST)] = LEFT_OUT if self.test_path else TEST
        free = np.flatnonzero(splits == TRAIN)
        if groups is not None and times is not None:
            latest = np.full(groups.max() + 1, -np.inf)
            np.maximum.at(latest, groups[free], times[free])
            times = latest[groups]
        keys = times if times is not None else groups
        units = np.arange(len(free)) if keys is None else np.unique(keys[free], return_inverse=True)[1]
        if hashes is not None:
            copied = (splits == VAL) & np.isin(hashes, hashes[free])
            splits[copied] = LEFT_OUT if copied.sum() < (splits == VAL).sum() else VAL
        if hashes is not None and keys is None:
            free, units = _as_copies(free, hashes[free])
        count, fractions = int(units.max(initial=-1)) + 1, self._fractions()
        if count <= len(fractions):
            noun = "samples" if keys is None else "groups" if times is None else "distinct times"
            raise DataError(f"{self.path} has too few {noun} to train, validate and test on: {count}.")
        if times is None:
            units = np.random.default_rng(self.split_seed).permutation(count)[units]
        starts = np.concatenate([[0], np.bincount(units).cumsum()])
        for still_to_cut, (split, fraction) in zip(
            range(len(fractions), 0, -1), fractions.items(), strict=True
        ):
            nearest = np.abs(starts[count] - starts - fraction * len(free)).argmin()
            first = int(np.clip(nearest, still_to_cut, count - 1))
            splits[free[(first <= units) & (units < count)]] = split
            count = first
        return splits

    def relabel(self, labels: Array, classes: tuple[str, ...], origins: Array) -> Labels:
        """The labels as `normal` makes them, with sentences on that and on labels that training lacks."""
        own = labels[origins == TRAIN]
        notes = self._strangers(labels[origins == TEST], own, classes)
        if (normal := self.normal_class(own, classes)) is None:
            return Labels(labels if classes else None, classes, None, notes)
        rest = (
            "the test file's others are anomalies" if self.test_path else "the rest are anomalies, to test on"
        )
        notes.append(f"Only label '{classes[normal]}' trains and validates; {rest}.")
        labels = np.where(labels < 0, -1, labels != normal)
        if len(np.setdiff1d(labels[origins == TEST], [-1])) < 2 and self.test_path:
            notes.append(
                "The test file does not have both normal and anomalous labels, so there is no AUROC."
            )
        return Labels(labels, ANOMALY_CLASSES, labels == 1, notes)

    def _strangers(self, tested: Array, trained: Array, classes: tuple[str, ...]) -> list[str]:
        known, met = np.setdiff1d(trained, [-1]), np.setdiff1d(tested, [-1])
        if not len(strangers := np.setdiff1d(met, known)):
            return []
        named = some([f"'{classes[label]}'" for label in strangers])
        if len(strangers) == len(met) > 1 and len(known):
            theirs = some([f"'{classes[label]}'" for label in known])
            raise DataError(f"The labels of {self.test_path} ({named}) match none in {self.path} ({theirs}).")
        return [f"Test labels that match none in training: {named}."]


@dataclass(frozen=True)
class Labels:
    numbers: Array | None
    classes: tuple[str, ...]
    anomalous: Array | None
    """Which samples must not train. Unlabelled ones may."""
    notes: list[str]


def _as_copies(free: Array, hashes: Array) -> tuple[Array, Array]:
    """The samples that may be held out, and a number for each set of copies, in order of appearance.

    A sample far commoner than the rest, such as a machine's at rest, has to train.
    """
    _, first, which, counts = np.unique(hashes, True, True, True)
    usual = counts <= max(5, 3 * np.median(counts) if len(counts) else 0, len(free) / 100)
    if usual.sum() < LEAST_DISTINCT:
        return free, np.arange(len(free))
    return free[usual[which]], np.unique(first[which][usual[which]], return_inverse=True)[1]


def some(names: Sequence[str], most: int = 12) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def split_sizes(splits: Array) -> str:
    left_out, train, val, test = np.bincount(splits + 1, minlength=len(SPLITS) + 1)
    return f"{train:,} train, {val:,} validate, {test:,} test" + f", {left_out:,} left out" * bool(left_out)
