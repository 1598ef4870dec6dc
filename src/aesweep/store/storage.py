"""Where sweeps are kept and tracked."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from aesweep.errors import AesweepError

NO_SWEEP = "There is no sweep in this folder yet. Try: aesweep sweep quickstart"
OUTPUTS = Path("outputs")
DATA_CACHE = OUTPUTS / ".data"
LEDGER = "sweep.db"


@dataclass(frozen=True)
class Storage:
    root: Path = field(default_factory=Path.cwd)
    """The working folder, with `outputs/` and any `conf/`, `sweeps/` and modules of the user's."""
    tracking_uri: str = field(default_factory=lambda: os.environ.get("MLFLOW_TRACKING_URI", ""), repr=False)
    """Empty for the embedded store, `mlflow.db` in the root."""

    @property
    def outputs(self) -> Path:
        return self.root / OUTPUTS

    @property
    def data_cache(self) -> Path:
        return self.root / DATA_CACHE

    def sweep_names(self) -> list[str]:
        """The most recently changed last."""
        ledgers = sorted(self.outputs.glob(f"*/{LEDGER}"), key=lambda path: path.stat().st_mtime)
        return [path.parent.name for path in ledgers]

    def latest(self) -> str:
        if names := self.sweep_names():
            return names[-1]
        raise AesweepError(NO_SWEEP)
