"""`aesweep auto`: the request that suits some data and a purpose."""

import re
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name

from aesweep.config.autoencoder import AutoencoderPlan
from aesweep.config.defaults import Size
from aesweep.config.request import Request
from aesweep.data.kinds import kinds
from aesweep.data.source import prepare
from aesweep.errors import ConfigError, suggest
from aesweep.store.folder import SweepFolder
from aesweep.store.storage import Storage
from aesweep.tasks.base import Task
from aesweep.tasks.budget import Budget
from aesweep.tasks.registry import metrics_with, shipped

SECONDS = 60
_HEADER = "# Chosen by aesweep auto. Edit a copy, give it another name, and run it with: aesweep sweep FILE\n"


def _task(asked: Request, purpose: str | None) -> Task:
    purposes = {name: task for name, task in shipped().items() if task.is_a_purpose}
    if purpose is not None:
        if purpose not in purposes:
            raise ConfigError(f"There is no purpose '{purpose}'. {suggest(purpose, purposes)}")
        return purposes[purpose]
    by_kind = {task.kind: task for task in purposes.values()}
    return by_kind.get(asked.settings.get("data"), purposes["codes"])


def kind_of(path: Path) -> str | None:
    """The kind of a file that passes for a table and is none."""
    recognisers = ((name, kind.recognises) for name, kind in kinds().items() if kind.recognises)
    return next((name for name, function in recognisers if resolve_name(function)(str(path))), None)


def chosen(asked: Request, purpose: str | None, storage: Storage) -> tuple[Request, str]:
    """`asked` has the data and the user's overrides, which win. Returns the request and its sweep file."""
    task, request = _task(asked, purpose), Request(root=storage.root)
    if task.kind:
        asked.set("data", task.kind)
    if task.sweep_file:
        request.add_file(task.sweep_file)
    if task.auto:
        plan = AutoencoderPlan(asked, metrics_with)
        dataset = prepare(asked.located(plan.source), storage.data_cache)
        suited: Callable[[Budget], dict[str, object]] = resolve_name(task.auto)
        request.add_mapping(suited(Budget(Size.of(dataset), dataset.domain, plan.sweep.timeout or SECONDS)))
        asked.settings.pop("sweep.timeout", None)  # It has set the trials' length, and must not cut the grid.
    request.add(asked)
    for name in [asked.settings["name"]] if asked.settings.get("name") else _names(asked, task):
        request.set("name", name)
        text, folder = _HEADER + request.as_file(), SweepFolder(str(name), storage)
        if not folder.exists or (folder.sweep_file.exists() and folder.sweep_file.read_text() == text):
            break
    return request, text


def _names(asked: Request, task: Task) -> list[str]:
    """The data's own, then others in case another sweep has that."""
    path = Path(str(asked.settings.get("data.path") or asked.settings["data"])).expanduser()
    stem = re.sub(r"[^\w.+-]+", "_", (asked.root / path).resolve().stem)[:80].strip("._+-") or "data"
    return [stem, f"{stem}-{task.name}", *(f"{stem}-{task.name}-{n}" for n in range(2, 1000))]
