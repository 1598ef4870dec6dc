"""Sparse features of embeddings and activations."""

from aesweep.metrics import Metric
from aesweep.tasks.base import ROWS, Option, Task, Verb

_VERBS = f"{__name__}.verbs"

TASKS = [
    Task(
        "dictionaries",
        "features {} INPUT -o features.html",
        metrics={
            "description_length": Metric(
                f"{__name__}.measures.description_length",
                needs=("code",),
                meaning="the bits for a sample's active units, less those that they save on its error",
            )
        },
        baseline=None,
        wants_low_error=False,
        shows_samples=False,
        extras={"firing": f"{__name__}.measures.firing"},
        carries=("firing",),
        verbs=(
            Verb("encode", f"{_VERBS}.encode", "write each sample's code", output=ROWS),
            Verb(
                "features",
                f"{__name__}.page.features",
                "write a page of each unit with the samples that excite it most",
                output=".html",
                options=(Option("top", "how many samples for each unit", 8),),
            ),
        ),
        attributes={"directions": f"{_VERBS}.directions", "offset": f"{_VERBS}.offset"},
        restates=("val/dead_units", "test/dead_units", "val/noisy_mse", "test/noisy_mse"),
        served=("encode", "reconstruct"),
        exports=f"{__name__}.saelens.write",
        section=f"{__name__}.section.section",
        sweep_file="dictionary",
        kind="vectors",
        claims=lambda results: any(
            "dictionary.Dictionary" in str(results.folder.ledger.config(trial.number).get("model"))
            for trial in results.finalists[:1]
        ),
        priority=6,
    )
]
