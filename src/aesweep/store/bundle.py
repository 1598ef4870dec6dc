"""All that using a model takes, as a folder: `model.json` and `model.safetensors`."""

import contextlib
import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from pydantic import TypeAdapter
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from aesweep import own_code
from aesweep.data.dataset import Arrays
from aesweep.errors import AesweepError
from aesweep.files import atomic
from aesweep.interpolation import revealed
from aesweep.spec import Domain, ModelSpec
from aesweep.store import migrations
from aesweep.store.cards import FORMAT, ModelCard

CARD, ARRAYS, CODE = "model.json", "model.safetensors", "own-code"


class Damaged(AesweepError):
    """A model's files are cut short, missing or changed."""


@dataclass
class Bundle:
    card: ModelCard
    arrays: Arrays = field(default_factory=dict)
    """By `GROUP/NAME`. The groups are each trial's weights (`member0`, ...), the data's, and the extras."""
    code: own_code.Sources = field(default_factory=dict)
    """The user's own modules, as they were when the weights were trained."""
    version: str = ""
    """Once stored, the same for the same content."""
    dataset: Path | None = None
    folder: Path | None = None
    """Only beside its sweep: the prepared data to fit further extras to, and the folder that keeps them."""

    copy: Path | None = None
    """The exported folder that it was read from."""

    @property
    def label(self) -> str:
        return f"{self.card.sweep}/{self.card.trials[0]}"

    @property
    def domain(self) -> Domain:
        return self.card.data.domain

    @property
    def specs(self) -> list[ModelSpec]:
        return [
            ModelSpec(**revealed({"model": asdict(spec)}, "model") | {"hidden": spec.hidden})
            for spec in self.card.specs
        ]

    def group(self, name: str) -> Arrays:
        prefix = f"{name}/"
        return {key.removeprefix(prefix): v for key, v in self.arrays.items() if key.startswith(prefix)}

    def add(self, name: str, arrays: Arrays) -> None:
        self.arrays |= {f"{name}/{key}": array.copy(order="C") for key, array in arrays.items()}

    def keep(self, name: str, arrays: Arrays) -> None:
        """Add an extra, in a file of its own, so that no reader of the folder meets half a change."""
        self.add(name, arrays)
        if self.folder and self.folder.is_dir():
            with contextlib.suppress(OSError), atomic(self.folder / f"extra-{name}.safetensors") as partial:
                partial.write_bytes(save(self.group(name)))

    def replace_extra(self, name: str, arrays: Arrays) -> None:
        """In its folder too, exported or not. Nothing of the former arrays may remain."""
        self.arrays = {key: array for key, array in self.arrays.items() if not key.startswith(f"{name}/")}
        self.add(name, arrays)
        if folder := self.folder or self.copy:
            with atomic(folder / f"extra-{name}.safetensors") as partial:
                partial.write_bytes(save(self.group(name)))

    def fingerprint(self, *groups: str) -> str:
        """A hash of these groups' arrays, or of all."""
        return _fingerprint(
            {k: v for k, v in self.arrays.items() if not groups or k.partition("/")[0] in groups}
        )

    def save(self, folder: Path) -> None:
        card = {"format": FORMAT, **asdict(self.card), "checksum": self.fingerprint()}
        with atomic(folder) as partial:
            partial.mkdir()
            (partial / CARD).write_text(json.dumps(card))
            (partial / ARRAYS).write_bytes(save(self.arrays))
            own_code.write(self.code, partial / CODE)

    @classmethod
    def load(cls, folder: Path) -> Bundle:
        try:
            card = dict(json.loads((folder / CARD).read_bytes()))
            if (number := card.get("format")) not in (1, FORMAT):
                raise AesweepError(f"{folder / CARD} has format {number}; this aesweep reads up to {FORMAT}.")
            arrays, checksum = load_file(folder / ARRAYS), card.get("checksum")
            if checksum != _fingerprint(arrays):
                raise Damaged(f"{folder / ARRAYS} is damaged, or belongs to another model.")
            card, arrays = migrations.model(card, arrays) if number == 1 else (card, arrays)
            bundle = cls(
                TypeAdapter(ModelCard).validate_python(card),
                arrays,
                own_code.read(folder / CODE),
                str(checksum),
            )
            for path in sorted(folder.glob("extra-*.safetensors")):
                bundle.replace_extra(name := path.stem.removeprefix("extra-"), load_file(path))
                bundle.version += f"+{name}-{bundle.fingerprint(name)[:8]}"
        except (OSError, ValueError, TypeError, KeyError, SafetensorError) as error:
            kind = AesweepError if isinstance(error, PermissionError) else Damaged
            raise kind(f"Cannot read the model in {folder}: {str(error).partition('\n')[0]}.") from None
        return bundle


def _fingerprint(arrays: Arrays) -> str:
    digest = hashlib.sha256()
    for key in sorted(arrays):
        digest.update(key.encode() + arrays[key].tobytes())
    return digest.hexdigest()[:32]
