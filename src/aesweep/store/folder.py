"""The files under `outputs/NAME/`."""

import json
import shutil
from collections.abc import Collection
from dataclasses import asdict
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from pydantic import TypeAdapter
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from aesweep import own_code
from aesweep.data.dataset import Array, Arrays, Dataset
from aesweep.errors import AesweepError, DataError, suggest
from aesweep.files import PARTIAL, atomic
from aesweep.store import migrations
from aesweep.store.cards import FORMAT, DataCard
from aesweep.store.ledger import Ledger
from aesweep.store.records import Replicate, Trial
from aesweep.store.storage import LEDGER, Storage
from aesweep.trainables.base import Checkpoint

WEIGHTS_FORMAT = "1"
_GROUPS = ("weights", "optimizer", "best")
BANDS = ("input", "reconstruction", "corrupted input", "its reconstruction")
PICTURE_WIDTH, LINE = 300, 18


@cache
def _font() -> Any:
    from PIL import ImageFont

    return ImageFont.load_default(12)


class SweepFolder:
    """Nothing stored here holds an absolute path, so the working folder can be moved."""

    def __init__(self, name: str, storage: Storage | None = None) -> None:
        self.name, self.storage = name, storage or Storage()
        self.path = self.storage.outputs / name
        self.lock = FileLock(self.path / ".lock", thread_local=False)
        self.study = self.path / "optuna.db"
        self.table = self.path / "trials.csv"
        self.report = self.path / "report.html"
        self.sweep_file = self.path / "sweep.yaml"
        self.code = self.path / "own-code"
        self.winner_file = self.path / "winner.yaml"

    @classmethod
    def existing(cls, name: str, storage: Storage | None = None) -> SweepFolder:
        folder = cls(name, storage)
        if name not in (names := folder.storage.sweep_names()):
            raise AesweepError(
                f"There is no sweep '{name}' in {folder.storage.outputs}. {suggest(name, names)}"
            )
        return folder

    @property
    def exists(self) -> bool:
        return (self.path / LEDGER).exists()

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.path / LEDGER)

    def is_running(self) -> bool:
        try:
            with FileLock(self.lock.lock_file, blocking=False):
                return False
        except Timeout:
            return True
        except OSError:  # Nothing can run in a folder that cannot be written.
            return False

    @property
    def dataset_path(self) -> Path:
        return self.storage.data_cache / self.ledger.sweep().data

    def dataset(self) -> Dataset:
        """The prepared data that the sweep trained on."""
        if not (folder := self.dataset_path).exists():
            raise DataError(f"The decoded data is gone from {folder.parent}. Run the sweep's command again.")
        return Dataset(folder)

    def describe_data(self, dataset: Dataset) -> None:
        if arrays := dataset.arrays:
            with atomic(self.path / "data.safetensors") as partial:
                partial.write_bytes(save(arrays))
        with atomic(self.path / "data.json") as partial:
            partial.write_text(
                json.dumps({"format": FORMAT, **asdict(DataCard(dataset.description, dataset.domain))})
            )

    def data_card(self) -> tuple[DataCard, Arrays]:
        """With the arrays that every model of this data keeps."""
        card, path = json.loads((self.path / "data.json").read_bytes()), self.path / "data.safetensors"
        card, arrays = (
            (card, load_file(path) if path.exists() else {})
            if "format" in card
            else migrations.data_card(card)
        )
        return TypeAdapter(DataCard).validate_python(card), arrays

    @property
    def sources(self) -> own_code.Sources:
        return own_code.read(self.code)

    def keep_code(self, sources: own_code.Sources) -> None:
        shutil.rmtree(self.code, ignore_errors=True)
        own_code.write(sources, self.code)

    def files(self, trial: Trial, seed: int) -> Path:
        """Where a user's callbacks, or their own training, write."""
        return self.path / "callbacks" / f"trial{trial.number}-seed{seed}"

    def picture(self, number: int) -> Path:
        return self.path / "pictures" / str(number) / "samples.png"

    def save_picture(self, number: int, sheet: Array) -> None:
        """The sheet's four bands, each under its name, and narrow enough for three to lie side by side."""
        from PIL import Image, ImageDraw

        bands = [
            Image.fromarray(band[..., 0] if band.shape[2] == 1 else band)
            for band in np.split(sheet, len(BANDS))
        ]
        zoom = PICTURE_WIDTH // bands[0].width or PICTURE_WIDTH / bands[0].width
        size = round(bands[0].width * zoom), max(1, min(round(bands[0].height * zoom), PICTURE_WIDTH // 4))
        picture = Image.new(bands[0].mode, (max(size[0], 150), len(BANDS) * (size[1] + LINE)), "white")
        for row, (name, band) in enumerate(zip(BANDS, bands, strict=True)):
            ImageDraw.Draw(picture).text((1, row * (size[1] + LINE) + 2), name, "black", _font())
            picture.paste(band.resize(size, Image.Resampling.NEAREST), (0, row * (size[1] + LINE) + LINE))
        with atomic(self.picture(number)) as partial:
            picture.save(partial, compress_level=1)

    def checkpoint(self, trial: Trial, replicate: Replicate) -> Path:
        """Each epoch has its own name, so the file that the ledger points to is never overwritten."""
        stage = "final" if replicate.finished else f"epoch{replicate.epoch}"
        return self.path / "checkpoints" / f"trial{trial.number}-seed{replicate.seed}-{stage}.safetensors"

    def save(self, trial: Trial, replicate: Replicate, checkpoint: Checkpoint) -> None:
        arrays = {f"{group}/{k}": v for group in _GROUPS for k, v in getattr(checkpoint, group).items()}
        metadata = {"format": WEIGHTS_FORMAT, "best_scores": json.dumps(checkpoint.best_scores)}
        with atomic(self.checkpoint(trial, replicate)) as partial:
            partial.write_bytes(save(arrays, metadata))

    def load(self, trial: Trial, replicate: Replicate) -> Checkpoint:
        path = self.checkpoint(trial, replicate)
        try:
            with safe_open(path, "numpy") as file:
                checkpoint = Checkpoint({}, best_scores=json.loads(file.metadata()["best_scores"]))
                for key in file.keys():  # noqa: SIM118  It is not a mapping.
                    group, _, name = key.partition("/")
                    getattr(checkpoint, group)[name] = file.get_tensor(key)
        except (OSError, SafetensorError) as error:
            raise AesweepError(f"Cannot read trial {trial.number}'s weights from {path}: {error}") from None
        return checkpoint

    def kept_checkpoints(self, trial: Trial) -> set[Path]:
        """Pruned and failed trials keep none."""
        alive = trial.state in ("RUNNING", "COMPLETE")
        return {self.checkpoint(trial, m) for m in trial.replicates if alive and m.epoch and not m.cause}

    def tidy(self, trials: Collection[Trial]) -> None:
        """Remove what a crash left behind."""
        kept = {path for trial in trials for path in self.kept_checkpoints(trial)}
        strays = {*self.path.glob("checkpoints/trial*.safetensors"), *self.path.rglob(f"{PARTIAL}*")} - kept
        for path in strays:
            if path.is_file():
                path.unlink()
