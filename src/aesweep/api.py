"""The Python interface, on which the command line is built."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aesweep.config import locations
from aesweep.config.plan import Plan
from aesweep.config.request import Request
from aesweep.errors import AesweepError, ConfigError, suggest
from aesweep.inference.bundle import CARD, Bundle
from aesweep.inference.packaging import package
from aesweep.launchers import process
from aesweep.parts import allow_own_parts
from aesweep.store.folder import DATA_CACHE, SweepFolder, sweep_names
from aesweep.store.records import Trial
from aesweep.store.results import Results

if TYPE_CHECKING:
    import pandas as pd

    from aesweep.inference.model import Model


def ready(request: Request, quiet: bool = False) -> Callable[[], Results]:
    """Check the request and load all that it needs. The result runs it."""
    process.warm_up()
    plan = Plan(request)
    from aesweep.search import run as search  # MLflow takes seconds to import, which the workers now share.

    return partial(search.run, plan, quiet)


class FinishedSweep:
    """What `sweep` returns."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self.name: str = results.sweep.name
        self.winner: Trial = results.finalists[0]
        """Its `number`, searched values (`point`), `scores` and `test_scores`."""
        self.report: Path = results.folder.report

    @cached_property
    def trials(self) -> pd.DataFrame:
        """A row a trial, as in `trials.csv`."""
        return self.results.table()

    @cached_property
    def model(self) -> Model:
        """The winner, as `load` gives it."""
        return _model(package(self.results))

    def __repr__(self) -> str:
        verb = "is kept" if self.results.undecided else "wins"
        won = f"trial {self.winner.number} {verb} ({self.winner.settings})"
        return f"<aesweep sweep {self.name}: {len(self.results.trials)} trials, {won}>"


def sweep(
    *arguments: str | Path | Mapping[str, Any] | Iterable[str],
    data: Any = None,
    labels: Any = None,
    space: Mapping[str, Any] | None = None,
    quiet: bool = False,
    **settings: Any,
) -> FinishedSweep:
    """Run a sweep, or resume it, as `aesweep sweep` and `aesweep train -m` do.

    Each argument is a sweep file's name or path, an override such as `"model.code_size=2,8"`, a list of
    overrides, or a mapping like a sweep file's content. Later ones win, and keywords (`name="mine"`,
    `trainer={"max_epochs": 5}`) win over all.

    `data` is a data set's name, a file or folder, an array or a DataFrame, and `labels` a column's name or
    one label a sample. `space` maps keys to lists, or to ranges such as `"interval(0, 0.6)"`.
    """
    request = Request()
    for argument in arguments:
        if isinstance(argument, Mapping):
            request.add_mapping(argument)
        elif isinstance(argument, Path) or (isinstance(argument, str) and "=" not in argument):
            request.add_file(argument)
        elif isinstance(argument, str | list | tuple):
            request.add_overrides([argument] if isinstance(argument, str) else argument)
        else:
            raise ConfigError(
                f"A {type(argument).__name__} is not a sweep file or an override. Pass data=..."
            )
    given = _data_settings(data, labels)
    if "data.path" in given and request.settings.get("data") == "ratings":
        del given["data"]  # Ratings look like any other table.
    request.add_mapping(given | settings | {"sweep.space": space or {}})
    return FinishedSweep(ready(request, quiet)())


def _data_settings(data: Any, labels: Any) -> dict[str, Any]:
    column = {"data.label": labels} if isinstance(labels, str) else {}
    if data is not None and not isinstance(data, str | Path | Mapping):
        from aesweep.data.memory import keep

        return keep(data, None if column else labels, DATA_CACHE) | column
    if labels is not None and not column:
        raise ConfigError("Labels that are an array need data that is one too. For a file, name its column.")
    if isinstance(data, Mapping) or data in locations.options("conf", "data"):
        return {"data": data} | column
    if data is None:
        return column
    return {"data": "images" if Path(data).is_dir() else "table", "data.path": str(data)} | column


def load(model: str | Path) -> Model:
    """The model of a sweep's name (its winner), `NAME/TRIAL`, an MLflow model URI or an exported folder."""
    allow_own_parts()
    text, names = str(model), sweep_names()
    name, slash, number = text.partition("/")
    if isinstance(model, str) and name in names and (not slash or number.isdecimal()):
        results = Results(SweepFolder(name))
        return _model(package(results, number=int(number) if slash else None))
    folder = Path(model).expanduser()
    if (folder / CARD).is_file():
        return _model(Bundle.load(folder), foreign=True)
    if re.match(r"[a-z][\w+.-]+:/", text) or (folder / "MLmodel").is_file():
        from aesweep.tracking.winner_model import fetch

        return _model(fetch(text), foreign=True)
    if folder.exists() or name in names or name in ("", ".", "..", "~"):
        raise AesweepError(
            f"'{model}' is not a sweep's name, NAME/TRIAL with a trial's number, or a folder with {CARD}."
        )
    raise AesweepError(f"There is no sweep or exported folder '{model}' here. {suggest(name, names)}")


def _model(bundle: Bundle, foreign: bool = False) -> Model:
    from aesweep.inference.engine import require_known_code
    from aesweep.inference.model import Model

    if foreign:
        require_known_code(bundle)
    return Model(bundle)


def register(sweep: str, name: str | None = None, alias: str | None = None) -> str:
    """Add the sweep's winner to MLflow's model registry, and return the URI that loads it."""
    results = Results(SweepFolder.existing(sweep))
    from aesweep.tracking.winner_model import register_winner

    return register_winner(results, name or sweep, alias)
