"""A trained model as users hold it, with the verbs of every task."""

from collections.abc import Iterable
from pkgutil import resolve_name
from types import MethodType
from typing import Any

from torch import nn

from aesweep import own_code
from aesweep.errors import AesweepError, DataError
from aesweep.parts import TARGET, locate, nested_parts
from aesweep.store.bundle import CODE, Bundle
from aesweep.tasks.choice import function_named
from aesweep.tasks.outputs import Target, writing
from aesweep.tasks.registry import verbs_with
from aesweep.tasks.trained import Trained


class Model:
    """What `aesweep.load` returns. Its verbs take files, folders of images, arrays and DataFrames."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle, self.trained = bundle, Trained(bundle)
        self.verbs = verbs_with(self.trained.task)
        tasks = (*reversed(self.trained.tasks), self.trained.task)
        self._attributes = {name: each for task in tasks for name, each in task.attributes.items()}

    def __getattr__(self, name: str) -> Any:
        if name in self.verbs:
            setattr(
                self,
                name,
                MethodType(function_named(self.verbs[name].function, self.bundle.code), self.trained),
            )
            return getattr(self, name)
        if name in self._attributes:
            return function_named(self._attributes[name], self.bundle.code)(self.trained)
        raise AttributeError(f"The model has no '{name}'. Its verbs are: {', '.join(self.verbs)}.")

    def __dir__(self) -> Iterable[str]:
        return {*super().__dir__(), *self.verbs, *self._attributes}

    def __reduce__(self) -> tuple[type[Model], tuple[Bundle]]:
        return Model, (self.bundle,)

    def __repr__(self) -> str:
        return f"<aesweep model {self.bundle.label}, trained on {self.bundle.card.data.description.name}>"

    def export(self, output: Target, extras: str | Iterable[str] = ()) -> None:
        """Write a folder that `aesweep.load` reads anywhere or, for a name ending in `.onnx`, that file.

        A folder has the extras of the model's task, any that have been used since, and these.
        """
        with writing(output) as path:
            if path.suffix.lower() == ".onnx":
                resolve_name("aesweep.inference.onnx_graph.export")(self.trained, path)
                return
            if path.exists() and (path.is_file() or any(path.iterdir())):
                raise DataError(f"{path} exists. Remove it, or export to a new folder.")
            for name in [extras] if isinstance(extras, str) else extras:
                self.trained.extra(name)
            self.bundle.save(path)
            if exports := self.trained.task.exports:
                function_named(exports, self.bundle.code)(self.trained, path)


def from_elsewhere(bundle: Bundle) -> Model:
    """Such a model is data: it may name PyTorch modules and the user's own code, no more."""
    if bundle.code and not own_code.is_trusted(bundle.code):
        raise AesweepError(
            f"The model carries code that this account has not trained with: {', '.join(bundle.code)}. "
            f"Read it in the model's folder {CODE}, and if you trust it, put that folder on PYTHONPATH."
        )
    with own_code.imported(bundle.code):
        for part in nested_parts([vars(spec) for spec in bundle.card.specs]):
            target = locate(part)
            own = getattr(target, "__module__", None) in own_code.modules(bundle.code)
            if not (own or (isinstance(target, type) and issubclass(target, nn.Module))):
                raise AesweepError(f"The model names {part[TARGET]}, which is not a PyTorch module class.")
    return Model(bundle)
