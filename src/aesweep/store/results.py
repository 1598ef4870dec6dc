"""A sweep as its ledger stands, finished or not: the view that status, reports and the Python API share."""

import math
import statistics
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from aesweep.metrics import CODE_SIZE, Scores, is_metric
from aesweep.store.cards import DataCard
from aesweep.store.folder import SweepFolder
from aesweep.store.records import State, Trial

if TYPE_CHECKING:
    import pandas as pd

CONFIDENCE = 0.95
LEADERS = 3


@dataclass(frozen=True)
class Estimate:
    mean: float
    margin: float | None
    """Half the 95% Student interval over seeds; None for one seed."""
    seeds: int

    @classmethod
    def of(cls, values: list[float]) -> Estimate:
        mean, count = statistics.fmean(values), len(values)
        if count == 1:
            return cls(mean, None, 1)
        from scipy.special import stdtrit

        margin = float(stdtrit(count - 1, (1 + CONFIDENCE) / 2)) * statistics.stdev(values) / count**0.5
        return cls(mean, margin, count)

    def __str__(self) -> str:
        return f"{self.mean:.4g}" + (f" ± {self.margin:.2g}" if self.margin else "")


def estimate(trial: Trial, key: str) -> Estimate:
    """A complete trial's `val/` or `test/` metric over all its seeds."""
    seeds = (replicate.scores | replicate.test for replicate in trial.finished_replicates)
    return Estimate.of([scores[key] for scores in seeds if key in scores])


class Results:
    def __init__(self, folder: SweepFolder) -> None:
        self.folder = folder
        self.sweep, self.trials = folder.ledger.sweep(), folder.ledger.trials()
        self.goal = self.sweep.goal
        self.ranked = [trial for trial in self.trials if not trial.apart]
        self.complete = [trial for trial in self.ranked if trial.state == "COMPLETE"]
        self.counts: Counter[State] = Counter(trial.state for trial in self.ranked)

    @cached_property
    def data(self) -> DataCard:
        return self.folder.data_card()[0]

    @property
    def flat_baseline(self) -> Scores:
        """The errors of a baseline that has no code size, as PCA has. Empty otherwise."""
        return {key: curve[0] for key, curve in self.sweep.baselines.items() if len(curve) == 1}

    @property
    def finished(self) -> bool:
        return bool(self.sweep.finalists)

    @cached_property
    def finalists(self) -> list[Trial]:
        """The winner first; before the end, the leaders so far."""
        if self.finished:
            return [self.trials[number] for number in self.sweep.finalists]
        return [self.complete[n] for n in self.goal.leaders([t.scores for t in self.complete], LEADERS)]

    @property
    def winner(self) -> Trial | None:
        return self.finalists[0] if self.finalists else None

    @cached_property
    def front(self) -> list[Trial]:
        """The complete trials that no other beats on every objective."""
        layers = self.goal.layers([trial.scores for trial in self.complete])
        return [trial for trial, layer in zip(self.complete, layers, strict=True) if layer == 0]

    def baselines(self, scores: Scores, split: str = "val") -> Scores:
        """The errors of the mean input (`mean_mse`, ...) and of PCA at this code size (`pca_mse`, ...)."""
        found = {}
        for key, curve in self.sweep.baselines.items():
            where, _, name = key.partition("/")
            if where == split:
                found[f"mean_{name}"] = curve[0]
                if CODE_SIZE in scores and int(scores[CODE_SIZE]) < len(curve):
                    found[f"pca_{name}"] = curve[int(scores[CODE_SIZE])]
        return found

    @property
    def undecided(self) -> bool:
        """Whether the objectives fail to tell the first two finalists apart."""
        first, *second = (self.goal.costs(trial.confirmed_scores) for trial in self.finalists[:2])
        return bool(second) and all(map(math.isclose, first, second[0]))

    def certainty(self) -> str:
        """Whether the winner's lead over the runner-up exceeds what seeds alone do, in a sentence."""
        if len(self.finalists) < 2:
            return ""
        if self.undecided:
            return (
                f"Trials {self.finalists[0].number} and {self.finalists[1].number} have the same "
                f"{' and '.join(self.goal.objectives)}. The first is kept only for its val/mse: set "
                "sweep.objectives to what tells them apart."
            )
        winner, second = self.finalists[:2]
        others = {replicate.seed: replicate.scores for replicate in second.finished_replicates}
        pairs = [(m.scores, others[m.seed]) for m in winner.finished_replicates if m.seed in others]
        if len(pairs) < 2:
            return f"Its lead over trial {second.number} rests on one seed."
        if all(self.goal.costs(ours) == self.goal.costs(pairs[0][0]) for ours, _ in pairs):
            return f"Its {len(pairs)} seeds all give the same result, so they do not test its lead."
        for key in self.goal.deciding.objectives:
            lead = Estimate.of(
                [self.goal.describe(key).cost(theirs[key] - ours[key]) for ours, theirs in pairs]
            )
            if lead.mean > (lead.margin or 0):
                return f"It beats trial {second.number} on {key} over {len(pairs)} seeds (paired t-test, 5%)."
        return f"Over {len(pairs)} seeds it is not distinguishable from the runner-up, trial {second.number}."

    def rows(self) -> list[dict[str, Any]]:
        """A row a trial. Metrics are means over the search's seeds, with their spread under `_std`."""
        run_ids, rows = self.folder.ledger.run_ids(), []
        for trial in self.trials:
            scores = {key: value for key, value in trial.scores.items() if key != CODE_SIZE}
            seeds = [replicate.scores for replicate in trial.searched if replicate.scores]
            spread = {
                f"{key}_std": statistics.stdev(each[key] for each in seeds)
                for key in scores
                if key.startswith(("val", "objective")) and len(seeds) > 1
            }
            tested = {key: value for key, value in trial.test_scores.items() if is_metric(key)}
            if len(trial.finished_replicates) > len(trial.searched):
                means = trial.confirmed_scores
                tested |= {
                    f"confirmed/{key}": means[key]
                    for key in self.goal.keys
                    if is_metric(key) and key in means
                }
            head = {"trial": trial.number, "state": trial.state, "run_id": run_ids.get(trial.number)}
            head |= {"apart": trial.apart} if len(self.ranked) < len(self.trials) else {}
            point = {key: trial.point.get(key) for key in self.sweep.dimensions}
            baselines = {f"baseline/{key}": value for key, value in self.baselines(trial.scores).items()}
            rows.append(head | point | scores | spread | tested | baselines | {"cause": trial.short_cause})
        return rows

    def table(self) -> pd.DataFrame:
        import pandas as pd

        table = pd.DataFrame(self.rows())
        return table[sorted(table.columns, key=lambda name: name == "cause")]
