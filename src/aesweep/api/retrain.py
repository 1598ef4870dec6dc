"""`aesweep retrain`: the request that trains a model's settings again."""

from dataclasses import asdict

from aesweep.analysis.rerun import rerun_config
from aesweep.config.compose import Config
from aesweep.config.request import Request
from aesweep.errors import ConfigError
from aesweep.store.bundle import Bundle
from aesweep.store.folder import SweepFolder
from aesweep.store.storage import Storage
from aesweep.tasks.registry import shipped


def again(bundle: Bundle, model: str, asked: Request, storage: Storage) -> Request:
    """`bundle` is what `model` names, and `asked` has the user's overrides, which win."""
    if not asked.settings.get("name") or (asked.settings["name"] == bundle.card.sweep and bundle.folder):
        raise ConfigError("The retrained model needs a name of its own: add name=NEW.")
    request = Request(root=storage.root)
    ledger = SweepFolder(bundle.card.sweep, storage).ledger if bundle.folder else None
    configs = list(map(ledger.config, bundle.card.trials)) if ledger else _of_a_copy(bundle, request, asked)
    request.add_mapping(rerun_config(configs, ledger.sweep().goal if ledger else None))
    request.add_mapping({"model.pretraining": None, "trainer.start_from": model, "sweep.seeds": 1})
    request.add(asked)
    return request


def _of_a_copy(bundle: Bundle, request: Request, asked: Request) -> list[Config]:
    """A copy knows its networks, but neither its data's place nor how it was trained."""
    if not asked.settings.keys() & {"data", "data.path"}:
        raise ConfigError(f"This copy of {bundle.label} does not know its data. Add data.path=FILE.")
    if not (task := shipped().get(bundle.card.task)):
        request.set("task", bundle.card.task)
    elif task.pool and task.sweep_file:
        request.add_file(task.sweep_file)
    request.set("data", bundle.card.data.description.kind)
    return [{"model": asdict(spec)} for spec in bundle.card.specs]
