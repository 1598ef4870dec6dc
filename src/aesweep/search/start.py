"""`trainer.start_from`: a trained model's weights as every trial's first."""

from aesweep.config.plan import Plan
from aesweep.data.dataset import Dataset
from aesweep.data.splitting import some
from aesweep.errors import ConfigError
from aesweep.spec import ModelSpec
from aesweep.store.bundle import Bundle
from aesweep.trainables.base import Checkpoint

_SHAPING = ("code_size", "hidden", "network", "tied", "linear_path")


class Start:
    def __init__(self, bundle: Bundle, plan: Plan) -> None:
        self.bundle, self.specs = bundle, bundle.specs
        for model in (spec.model for spec in plan.sample_specs):
            theirs = self.specs[self._member(model)]
            changed = [key for key in _SHAPING if getattr(model, key) != getattr(theirs, key)]
            changed += ["bottleneck"] * (model.structure().bottleneck != theirs.structure().bottleneck)
            if changed:
                raise ConfigError(
                    f"The weights of {bundle.label} fit only its own model.{changed[0]}, which is "
                    f"{getattr(theirs, changed[0])}. To train afresh, add trainer.start_from=null."
                )

    def _member(self, model: ModelSpec) -> int:
        return self.specs.index(model) if model in self.specs else 0

    def checkpoint(self, model: ModelSpec) -> Checkpoint:
        return Checkpoint(self.bundle.group(f"member{self._member(model)}"))

    def misfit(self, dataset: Dataset) -> str:
        """A sentence if the weights belong to other inputs than the data has."""
        theirs, ours = self.bundle.card.data.description, dataset.description
        if (theirs.shape, theirs.columns, theirs.codec.get("ids")) == (
            ours.shape,
            ours.columns,
            ours.codec.get("ids"),
        ):
            return ""
        changed = some(sorted({*theirs.columns} ^ {*ours.columns}))
        return (
            f"The data has other inputs than {self.bundle.label}{f' ({changed})' * bool(changed)}, so its "
            "settings train from the beginning."
        )
