"""`aesweep delete`: what would go, and then removing it."""

import shutil
from contextlib import suppress

from aesweep.errors import AesweepError
from aesweep.store.folder import SweepFolder
from aesweep.tracking.removal import Removal


class Deletion:
    def __init__(self, folder: SweepFolder) -> None:
        if folder.is_running():
            raise AesweepError(f"The sweep '{folder.name}' is running. Stop it first.")
        self.folder, self.runs, storage, self.paths = folder, Removal(folder), folder.storage, [folder.path]
        with suppress(AesweepError):  # Any damaged ledger may be using the same data.
            others = {
                SweepFolder(name, storage).dataset_path
                for name in storage.sweep_names()
                if name != folder.name
            }
            if (
                folder.ledger.sweep().data
                and folder.dataset_path not in others
                and folder.dataset_path.exists()
            ):
                self.paths.append(folder.dataset_path)

    def __str__(self) -> str:
        lines = [
            f"  {path.relative_to(self.folder.storage.root)}, "
            f"{sum(file.lstat().st_size for file in path.rglob('*')) / 1e6:,.1f} MB: {what}"
            for path, what in zip(
                self.paths, ("its trials, models and report", "its decoded data"), strict=False
            )
        ]
        lines.append(f"  {len(self.runs.runs)} MLflow runs")
        lines += [f"The registered model {name} stays." for name in self.runs.registered.values()]
        return "\n".join([f"Deleting '{self.folder.name}' removes:", *lines])

    def carry_out(self) -> None:
        """The folder goes last, since it says which runs are the sweep's."""
        self.runs.carry_out()
        for path in reversed(self.paths):
            shutil.rmtree(path)
