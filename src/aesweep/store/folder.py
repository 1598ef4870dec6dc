"""The files under `outputs/NAME/`."""

import json
import shutil
from collections.abc import Collection
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from aesweep import own_code
from aesweep.data.dataset import Array, Dataset
from aesweep.errors import AesweepError, DataError, suggest
from aesweep.files import PARTIAL, atomic
from aesweep.spec import Domain
from aesweep.store.ledger import Ledger
from aesweep.store.records import Member, Trial
from aesweep.training.jobs import Checkpoint

OUTPUTS = Path("outputs")
DATA_CACHE = OUTPUTS / ".data"
LEDGER = "sweep.db"
WEIGHTS_FORMAT = "1"
_GROUPS = ("weights", "optimizer", "best")


def sweep_names() -> list[str]:
    """The sweeps in the working folder, the most recently changed last."""
    ledgers = sorted(OUTPUTS.glob(f"*/{LEDGER}"), key=lambda path: path.stat().st_mtime)
    return [path.parent.name for path in ledgers]


class SweepFolder:
    """Nothing stored here holds an absolute path, so the working folder can be moved."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.path = (OUTPUTS / name).absolute()
        self.lock = FileLock(self.path / ".lock", thread_local=False)
        self.study = self.path / "optuna.db"
        self.table = self.path / "trials.csv"
        self.report = self.path / "report.html"
        self.data_card = self.path / "data.json"
        self.code = self.path / "own-code"

    @classmethod
    def existing(cls, name: str) -> SweepFolder:
        if name not in (names := sweep_names()):
            raise AesweepError(f"There is no sweep '{name}' in {OUTPUTS.absolute()}. {suggest(name, names)}")
        return cls(name)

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

    def dataset(self) -> Dataset:
        """The prepared data that the sweep trained on."""
        folder = self.path.parent / DATA_CACHE.name / self.ledger.sweep().data
        if not folder.exists():
            raise DataError(f"The decoded data is gone from {folder.parent}. Run the sweep's command again.")
        return Dataset(folder)

    def describe_data(self, dataset: Dataset) -> None:
        """Keep what using a model needs to know of its data, which outlives the cache."""
        with atomic(self.data_card) as partial:
            partial.write_text(json.dumps({"domain": asdict(dataset.domain), **asdict(dataset.description)}))

    def domain(self) -> Domain:
        return Domain(**json.loads(self.data_card.read_bytes())["domain"])

    def keep_code(self, sources: own_code.Sources) -> None:
        shutil.rmtree(self.code, ignore_errors=True)
        own_code.write(sources, self.code)

    def picture(self, number: int) -> Path:
        return self.path / "pictures" / str(number) / "samples.png"

    def save_picture(self, number: int, sheet: Array) -> None:
        from PIL import Image

        image = Image.fromarray(sheet[..., 0] if sheet.shape[2] == 1 else sheet)
        zoom = max(1, min(600 // image.width, 400 // image.height))
        with atomic(self.picture(number)) as partial:
            image.resize((image.width * zoom, image.height * zoom), Image.Resampling.NEAREST).save(
                partial, compress_level=1
            )

    def checkpoint(self, trial: Trial, member: Member) -> Path:
        """Each epoch has its own name, so the file that the ledger points to is never overwritten."""
        stage = "final" if member.finished else f"epoch{member.epoch}"
        return self.path / "checkpoints" / f"trial{trial.number}-seed{member.seed}-{stage}.safetensors"

    def save(self, trial: Trial, member: Member, checkpoint: Checkpoint) -> None:
        arrays = {f"{group}/{k}": v for group in _GROUPS for k, v in getattr(checkpoint, group).items()}
        metadata = {"format": WEIGHTS_FORMAT, "best_scores": json.dumps(checkpoint.best_scores)}
        with atomic(self.checkpoint(trial, member)) as partial:
            partial.write_bytes(save(arrays, metadata))

    def load(self, trial: Trial, member: Member) -> Checkpoint:
        path = self.checkpoint(trial, member)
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
        return {self.checkpoint(trial, m) for m in trial.members if alive and m.epoch and not m.cause}

    def tidy(self, trials: Collection[Trial]) -> None:
        """Remove what a crash left behind."""
        kept = {path for trial in trials for path in self.kept_checkpoints(trial)}
        strays = {*self.path.glob("checkpoints/trial*.safetensors"), *self.path.rglob(f"{PARTIAL}*")} - kept
        for path in strays:
            if path.is_file():
                path.unlink()
