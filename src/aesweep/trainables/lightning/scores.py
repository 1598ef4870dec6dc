"""Making scores of what a user's code logs and returns."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from aesweep.errors import AesweepError
from aesweep.metrics import Scores
from aesweep.spec import returned_keys


def numbers(logged: Mapping[str, Any]) -> Scores:
    single = {key: value for key, value in logged.items() if math.prod(getattr(value, "shape", ())) == 1}
    return {key: float(value) for key, value in single.items() if key not in ("epoch", "step")}


def returned(result: Any, keys: Sequence[str]) -> Scores:
    """What `main` gave: a number, several, or a mapping of them."""
    try:
        if isinstance(result, Mapping):
            values = numbers({key: value for key, value in result.items() if key in keys})
        else:
            several = result if isinstance(result, Sequence) and not isinstance(result, str) else [result]
            values = dict(zip(returned_keys(len(several)), map(float, several), strict=True))
    except TypeError, ValueError, RuntimeError:
        values = {}
    if any(key.startswith("objective") and key not in values for key in keys):
        raise AesweepError(
            f"main returned {result!r:.80}, and the sweep needs a number for each direction. To "
            "rank by a logged "
            "metric, set sweep.objectives=NAME:max or NAME:min."
        )
    for key, value in values.items():
        if key in keys and not math.isfinite(value):
            raise AesweepError(f"Diverged: main returned {value}.")
    return {key: value for key, value in values.items() if math.isfinite(value)}


def _same(value: float, other: float | None) -> bool:
    return other is not None and math.isclose(value, other, rel_tol=1e-6)


@dataclass
class History:
    """The scores of the last epoch, and of the one that the user's ModelCheckpoint holds for the best."""

    last: Scores = field(default_factory=dict)
    best: Scores = field(default_factory=dict)
    best_path: str = ""

    def add(self, scores: Scores, best_path: str) -> None:
        self.last = scores
        if best_path != self.best_path:
            self.best, self.best_path = scores, best_path

    def monitors(self, values: Scores, expected: Mapping[str, str]) -> dict[str, str]:
        """The logged metric that each returned value is, if it is one."""
        found = {}
        for key, value in values.items():
            names = sorted(self.last, key=lambda name: (name != expected.get(key), "val" not in name))
            equal = (n for n in names if _same(value, self.last[n]) or _same(value, self.best.get(n)))
            if name := next((name for name in equal if name not in (*values, "epoch")), None):
                found[key] = name
        return found

    def keeps_best(self, values: Scores, monitors: Mapping[str, str]) -> bool:
        """Unless the script returns a figure of its last epoch that the best checkpoint does not have."""
        return bool(self.best) and all(
            _same(values[key], self.best.get(name)) for key, name in monitors.items()
        )
