"""What `sweep` returns."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from aesweep.analysis.sizes import by_size
from aesweep.store.records import Trial
from aesweep.store.results import Results

if TYPE_CHECKING:
    import pandas as pd

    from aesweep.inference.model import Model


class FinishedSweep:
    def __init__(self, results: Results, load: Callable[[str], Model]) -> None:
        self.results, self._load = results, load
        self.name: str = results.sweep.name
        self.winner: Trial = results.finalists[0]
        """Its `number`, searched values (`point`), `scores` and `test_scores`."""
        self.report: Path = results.folder.report

    @cached_property
    def trials(self) -> pd.DataFrame:
        """A row a trial, as in `trials.csv`."""
        return self.results.table()

    @cached_property
    def sizes(self) -> pd.DataFrame:
        """The error at each code size beside PCA's, if the code size is an objective, as under `auto`."""
        import pandas as pd

        return pd.DataFrame(by_size(self.results))

    @cached_property
    def model(self) -> Model:
        """The winner, as `load` gives it."""
        return self._load(self.name)

    def __repr__(self) -> str:
        verb = "is kept" if self.results.undecided else "wins"
        won = f"trial {self.winner.number} {verb} ({self.winner.settings})"
        return f"<aesweep sweep {self.name}: {len(self.results.trials)} trials, {won}>"
