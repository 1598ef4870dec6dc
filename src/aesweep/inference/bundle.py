"""All that using a model takes, as a folder: `model.json` and `model.safetensors`."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from aesweep import own_code
from aesweep.data.dataset import Array
from aesweep.errors import AesweepError
from aesweep.files import atomic
from aesweep.interpolation import revealed
from aesweep.spec import Domain, ModelSpec

FORMAT = 1
CARD, ARRAYS, CODE = "model.json", "model.safetensors", "own-code"


class Damaged(AesweepError):
    """A model's files are cut short, missing or changed."""


@dataclass
class Bundle:
    card: dict[str, Any]
    """`sweep`, `trial`, `task`, `data` (its description), `members` (their specs) and `findings`."""
    arrays: dict[str, Array] = field(default_factory=dict)
    """By `GROUP/NAME`. Groups: `member0`, `member1`..., `whitened`, `detector`, `quantiser`, `mixture`.

    The first member is the model. The others only join it in the anomaly score.
    """

    code: own_code.Sources = field(default_factory=dict)
    """The user's own modules, as they were when the weights were trained."""

    @property
    def label(self) -> str:
        return f"{self.card['sweep']}/{self.card['trial']}"

    @property
    def domain(self) -> Domain:
        domain = self.card["data"]["domain"]
        return Domain(tuple(domain["shape"]), domain["low"], domain["high"])

    @property
    def specs(self) -> list[ModelSpec]:
        members = (revealed({"model": spec}, "model") for spec in self.card["members"])
        return [ModelSpec(**spec | {"hidden": tuple(spec["hidden"])}) for spec in members]

    def group(self, name: str) -> dict[str, Array]:
        prefix = f"{name}/"
        return {key.removeprefix(prefix): v for key, v in self.arrays.items() if key.startswith(prefix)}

    def add(self, name: str, arrays: dict[str, Array]) -> None:
        self.arrays |= {f"{name}/{key}": array.copy(order="C") for key, array in arrays.items()}

    def fingerprint(self, *groups: str) -> str:
        """A hash of these groups' arrays, or of all."""
        digest = hashlib.sha256()
        for key in sorted(self.arrays):
            if not groups or key.partition("/")[0] in groups:
                digest.update(key.encode() + self.arrays[key].tobytes())
        return digest.hexdigest()[:32]

    def save(self, folder: Path) -> None:
        card = {"format": FORMAT, **self.card, "checksum": self.fingerprint()}
        with atomic(folder) as partial:
            partial.mkdir()
            (partial / CARD).write_text(json.dumps(card))
            (partial / ARRAYS).write_bytes(save(self.arrays))
            own_code.write(self.code, partial / CODE)

    @classmethod
    def load(cls, folder: Path) -> Bundle:
        try:
            card = dict(json.loads((folder / CARD).read_bytes()))
            if (version := card.pop("format", None)) != FORMAT:
                raise AesweepError(
                    f"{folder / CARD} has format {version}; this aesweep reads format {FORMAT}."
                )
            bundle = cls(card, load_file(folder / ARRAYS), own_code.read(folder / CODE))
        except (OSError, ValueError, TypeError, SafetensorError) as error:
            kind = AesweepError if isinstance(error, PermissionError) else Damaged
            raise kind(f"Cannot read the model in {folder}: {error}.") from None
        if card.pop("checksum", None) != bundle.fingerprint():
            raise Damaged(f"{folder / ARRAYS} is damaged, or belongs to another model.")
        return bundle
