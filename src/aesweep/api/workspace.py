"""A working folder with its tracking address, and what can be done there.

MLflow, PyTorch and pandas take seconds to import, so each verb imports only those that it needs.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from aesweep import own_code
from aesweep.api.auto import chosen, kind_of
from aesweep.api.finished import FinishedSweep
from aesweep.api.retrain import again
from aesweep.config import locations
from aesweep.config.planning import make_plan
from aesweep.config.request import APP, OVERRIDES, Request
from aesweep.data.kinds import kinds
from aesweep.errors import AesweepError, ConfigError, suggest
from aesweep.files import atomic
from aesweep.given import as_part
from aesweep.inference.packaging import Packaging
from aesweep.launchers import process
from aesweep.store.bundle import CARD, Bundle
from aesweep.store.folder import SweepFolder
from aesweep.store.results import Results
from aesweep.store.storage import Storage
from aesweep.tasks.registry import metrics_with

if TYPE_CHECKING:
    from aesweep.inference.model import Model

type Argument = str | Path | Mapping[str, object] | Iterable[str]


class Workspace:
    def __init__(self, folder: str | Path = ".", tracking_uri: str | None = None) -> None:
        """`folder` holds `outputs/`, and a sweep's relative paths start there. `tracking_uri` is MLflow's
        store: by default MLFLOW_TRACKING_URI, and if that or this is empty, `mlflow.db` in the folder."""
        storage = Storage(Path(folder).expanduser().resolve())
        self.storage = storage if tracking_uri is None else replace(storage, tracking_uri=tracking_uri)

    def __repr__(self) -> str:
        return f"<aesweep workspace {self.storage.root}>"

    def sweep(
        self,
        /,
        *arguments: Argument,
        data: object = None,
        labels: object = None,
        space: Mapping[str, object] | None = None,
        quiet: bool = False,
        **settings: object,
    ) -> FinishedSweep:
        """Run a sweep, or resume it, as `aesweep sweep` and `aesweep train -m` do.

        Each argument is a sweep file's name or path, an override such as `"model.code_size=2,8"`, a list of
        overrides, or a mapping like a sweep file's content. Later ones win, and keywords (`name="mine"`,
        `trainer={"max_epochs": 5}`) win over all.

        `data` is a data set's name, a file or folder, an array or a DataFrame, and `labels` a column's name
        or one label a sample. `space` maps keys to lists, or to ranges such as `"interval(0, 0.6)"`.
        """
        request = self._request(arguments, data, labels, settings | {"sweep.space": space or {}})
        return FinishedSweep(self.run(request, quiet), self.load)

    def auto(
        self,
        data: object,
        /,
        *arguments: Argument,
        for_: str | None = None,
        labels: object = None,
        quiet: bool = False,
        **settings: object,
    ) -> FinishedSweep:
        """Choose a sweep that suits `data` and run it, in about a minute, as `aesweep auto` does.

        `for_` is `codes`, `denoising`, `anomalies` or `compression`. The rest is as for `sweep`.
        """
        process.warm_up()
        asked, stated = (
            self._request(arguments, data, labels, settings),
            self._request(arguments, None, None, settings),
        )
        if "data" in stated.settings:
            asked.set("data", stated.settings["data"])
        elif asked.settings.get("data") == "table" and for_ is None and labels is None:
            asked.set(
                "data", kind_of(self.storage.root / Path(asked.settings["data.path"]).expanduser()) or "table"
            )
        with own_code.importable(self.storage.root):
            request, text = chosen(asked, for_, self.storage)
            make_plan(request, metrics_with)  # Nothing is written for a request that would be refused.
        folder = SweepFolder(str(request.settings["name"]), self.storage)
        if not folder.exists:
            with atomic(folder.sweep_file) as partial:
                partial.write_text(text)
        if not quiet:
            print(f"The sweep file, kept as {folder.sweep_file.relative_to(self.storage.root)}:\n\n{text}")
        results = self.run(request, quiet)
        if not quiet:
            resolve_name("aesweep.report.outcome.print_outcome")(results)
        return FinishedSweep(results, self.load)

    def retrain(
        self,
        model: str | Path,
        /,
        *arguments: Argument,
        data: object = None,
        labels: object = None,
        quiet: bool = False,
        **settings: object,
    ) -> FinishedSweep:
        """Train a model's settings again from its weights, as `aesweep retrain` does. It needs a `name`.

        `model` is as for `load`, and the rest as for `sweep`.
        """
        asked = self._request(arguments, data, labels, settings)
        if data is not None and "data.path" in asked.settings:
            del asked.settings["data"]  # It is of the model's kind, and read as the model's was.
        return FinishedSweep(
            self.run(again(self._origin(model), str(model), asked, self.storage), quiet), self.load
        )

    def continue_(
        self,
        name: str,
        /,
        *arguments: Argument,
        space: Mapping[str, object] | None = None,
        quiet: bool = False,
        **settings: object,
    ) -> FinishedSweep:
        """Go on with a sweep, under any other settings, as `aesweep continue` does. See `sweep`."""
        process.warm_up()
        from aesweep.search.continuing import standing_request

        request = standing_request(SweepFolder.existing(name, self.storage))
        app = {APP: request.settings[APP]} if APP in request.settings else {}
        asked = self._request(arguments, None, None, app | settings | {"sweep.space": space or {}})
        if asked.settings.get("name", name) != name:
            raise ConfigError("A sweep goes on under its own name. For a new one, use aesweep retrain.")
        theirs = asked.settings.pop(OVERRIDES, [])
        request.add(asked)
        request.add_overrides(theirs)
        has_budget = asked.settings.keys() & {"sweep.n_trials", "sweep.timeout"} or "sweeper.n_trials" in str(
            theirs
        )
        if "sweeper.n_trials" in str(theirs):
            request.settings.pop("sweep.n_trials", None)
        return FinishedSweep(self.run(request, quiet, extend=not has_budget), self.load)

    def delete(self, name: str, confirm: Callable[[str], object] = bool) -> None:
        """Remove a sweep's folder and its MLflow runs, if `confirm` agrees to the account of what goes."""
        folder = SweepFolder.existing(name, self.storage)
        from aesweep.api.deleting import Deletion

        if confirm(str(deletion := Deletion(folder))):
            deletion.carry_out()

    def calibrate(self, model: str | Path, raw: object = None, /, *, rate: float) -> float:
        """Set and keep a model's false-alarm rate, as `aesweep calibrate` does. Returns the new threshold."""
        loaded = self.load(model)
        if not loaded.bundle.folder and not loaded.bundle.copy:
            raise AesweepError(
                "A logged model cannot change. Export it and calibrate the folder, or its sweep."
            )
        threshold = float(loaded.calibrate(raw, rate=rate))
        if loaded.bundle.folder:
            with own_code.importable(self.storage.root):
                folder = SweepFolder(loaded.bundle.card.sweep, self.storage)
                resolve_name("aesweep.report.page.Report")(Results(folder)).write()
        return threshold

    def _origin(self, model: str | Path) -> Bundle:
        with own_code.importable(self.storage.root):
            bundle = self._bundle(model)
        return (
            bundle if bundle.folder else self.load(model).bundle
        )  # Loading refuses what a copy must not name.

    def _request(
        self, arguments: Iterable[Argument], data: object, labels: object, settings: dict[str, object]
    ) -> Request:
        request, settings = Request(root=self.storage.root), dict(settings)
        if APP in settings:
            request.set(APP, settings.pop(APP))
        if isinstance(model := settings.get("model"), type):
            settings["model"] = as_part(model, self.storage.data_cache)
        if hasattr(data, "train_dataloader"):
            data = as_part(data, self.storage.data_cache)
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
        given = self._data_settings(data, labels)
        if "data.path" in given and request.settings.get("data") in kinds().keys() - {"table", "images"}:
            del given["data"]  # Files of the other kinds look like these two.
        request.add_mapping(given | settings)
        return request

    def _data_settings(self, data: object, labels: object) -> dict[str, object]:
        column: dict[str, object] = {"data.label": labels} if isinstance(labels, str) else {}
        if data is not None and not isinstance(data, str | Path | Mapping):
            from aesweep.data.memory import keep

            return keep(data, None if column else labels, self.storage.data_cache) | column
        if labels is not None and not column:
            raise ConfigError(
                "Labels that are an array need data that is one too. For a file, name its column."
            )
        if isinstance(data, Mapping) or data in locations.options(self.storage.root, "data"):
            return {"data": data} | column
        if data is None:
            return column
        is_folder = (self.storage.root / Path(data).expanduser()).is_dir()
        return {"data": "images" if is_folder else "table", "data.path": str(data)} | column

    def run(
        self,
        request: Request,
        quiet: bool = False,
        importing: AbstractContextManager[None] | None = None,
        extend: bool | None = None,
    ) -> Results:
        """`importing` is entered around the slow imports."""
        with own_code.importable(self.storage.root):
            with importing or nullcontext():
                process.warm_up()
                plan = make_plan(request, metrics_with)
                from aesweep.search.run import run
            origin = plan.sample_specs[0].trainer.start_from
            return run(plan, self.storage, quiet, self._origin(origin) if origin else None, extend)

    def load(self, model: str | Path) -> Model:
        """The model of a sweep's name (its winner), `NAME/TRIAL`, an MLflow model URI or an exported
        folder."""
        with own_code.importable(self.storage.root):
            bundle = self._bundle(model)
            from aesweep.inference.model import Model, from_elsewhere

            return Model(bundle) if bundle.folder else from_elsewhere(bundle)

    def _bundle(self, model: str | Path) -> Bundle:
        text, names = str(model), self.storage.sweep_names()
        name, slash, number = text.partition("/")
        if isinstance(model, str) and name in names and (not slash or number.isdecimal()):
            return Packaging(
                Results(SweepFolder(name, self.storage)), int(number) if slash else None
            ).bundle()
        folder = self.storage.root / Path(model).expanduser()
        if (folder / CARD).is_file():
            return replace(Bundle.load(folder), copy=folder)
        if (is_local := (folder / "MLmodel").is_file()) or re.match(r"[a-z][\w+.-]+:/", text):
            from aesweep.tracking.winner_model import fetch

            return fetch(str(folder) if is_local else text, self.storage)
        if folder.exists() or name in names or name in ("", ".", "..", "~"):
            raise AesweepError(
                f"'{model}' is not a sweep's name, NAME/TRIAL with a trial's number, or a folder with {CARD}."
            )
        raise AesweepError(f"There is no sweep or exported folder '{model}' here. {suggest(name, names)}")

    def register(self, sweep: str, name: str | None = None, alias: str | None = None) -> str:
        """Add the sweep's winner to MLflow's model registry, and return the URI that loads it."""
        results = Results(SweepFolder.existing(sweep, self.storage))
        from aesweep.tracking.winner_model import register_winner

        with own_code.importable(self.storage.root):
            return register_winner(results, name or sweep, alias)
