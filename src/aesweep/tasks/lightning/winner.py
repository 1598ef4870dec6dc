"""The winner's checkpoint, and what the report says of it."""

from pathlib import Path

from aesweep.files import atomic
from aesweep.store.results import Results
from aesweep.store.storage import OUTPUTS
from aesweep.tasks.section import Section

FILE = "winner.ckpt"


def write_checkpoint(results: Results) -> list[Path]:
    """A script without a Trainer has none."""
    winner, path = results.finalists[0], results.folder.path / FILE
    if (content := results.folder.load(winner, winner.replicates[0]).weights.get("lightning")) is None:
        return []
    with atomic(path) as partial:
        content.tofile(partial)
    return [path]


def section(results: Results, bundle: None) -> Section:
    winner, learnt, home = results.finalists[0], results.sweep.learnt, OUTPUTS / results.sweep.name
    files = results.folder.files(winner, winner.replicates[0].seed).relative_to(results.folder.path)
    sentences = [f"What the winner printed is in {home / files}."]
    if (results.folder.path / FILE).exists():
        sentences.insert(0, f"Its checkpoint, of epoch {winner.scores['epoch']:.0f}, is {home / FILE}.")
    monitors = learnt.get("monitors", {})
    sentences += [f"What main returns as {key} is the logged {name}." for key, name in monitors.items()]
    if learnt.get("epochs") and any(
        k.startswith("objective") and k not in monitors for k in results.goal.objectives
    ):
        sentences.append(
            "What main returns is no metric that it logs while training, so trials cannot be pruned by it. "
            "To prune, set sweep.objectives to one that is."
        )
    return Section("Your model", sentences)
