"""Which of a user's samples train, validate and test."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from aesweep.data.arrays import existing
from aesweep.data.dataset import ANOMALY_CLASSES, SPLITS, Array, digest
from aesweep.data.source import Source
from aesweep.errors import DataError

TRAIN, VAL, TEST = range(len(SPLITS))


@dataclass(frozen=True, kw_only=True)
class FileSource(Source):
    """The user's own files. A split without a file of its own is held out of `path`."""

    path: str | None = None
    val_path: str | None = None
    test_path: str | None = None
    test_fraction: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.path:
            raise ValueError("path must name your data, as in data.path=measurements.csv")
        self._require("test_fraction", low=0, high=0.9, above=True)
        if sum(self._fractions().values()) >= 1:
            raise ValueError("val_fraction and data.test_fraction leave nothing to train on")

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
    ) -> Array:
        """Each sample's split, given that of the file it came from. Anomalous samples only test.

        Samples of one group, or of one time, stay together. The latest times test, those before validate.
        """
        splits = origins.astype(np.int8)
        if anomalous is not None:
            splits[anomalous] = TEST
        free = np.flatnonzero(splits == TRAIN)
        keys = times if times is not None else groups
        units = np.arange(len(free)) if keys is None else np.unique(keys[free], return_inverse=True)[1]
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

    def relabel(self, labels: Array, classes: tuple[str, ...]) -> tuple[Array, tuple[str, ...], str]:
        """The labels and classes as `normal` makes them, and a sentence that says so."""
        if (normal := self.normal_class(labels, classes)) is None:
            return labels, classes, ""
        sentence = f"Only label '{classes[normal]}' trains and validates; the rest are anomalies, to test on."
        return np.where(labels < 0, -1, labels != normal), ANOMALY_CLASSES, sentence


def anomalous(labels: Array, classes: tuple[str, ...], source: Source) -> Array | None:
    """Which samples `relabel` has marked. Unlabelled ones may train."""
    return labels == 1 if source.normal is not None and classes == ANOMALY_CLASSES else None


def split_sizes(splits: Array) -> str:
    train, val, test = np.bincount(splits, minlength=len(SPLITS))
    return f"{train:,} train, {val:,} validate, {test:,} test"
