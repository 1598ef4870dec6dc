"""Lossy compression: codes, quantised and entropy-coded."""

from aesweep.metrics import Metric
from aesweep.tasks.base import Option, Task, Verb

_MEASURES = f"{__name__}.measures"
_NARROW = f"{_MEASURES}.why_uncoded"

TASKS = [
    Task(
        "compression",
        "compress {} INPUT -o OUTPUT",
        metrics={
            "bytes": Metric(
                f"{_MEASURES}.size",
                needs=("code",),
                condition=_NARROW,
                is_size=True,
                meaning="measured bytes per compressed sample",
            ),
            "coded_mse": Metric(f"{_MEASURES}.coded_mse", needs=("code",), condition=_NARROW),
            "coded_psnr": Metric(
                f"{_MEASURES}.coded_psnr", maximize=True, needs=("images", "code"), condition=_NARROW
            ),
        },
        extras={"quantiser": f"{__name__}.fitting.quantiser", "rates": f"{__name__}.fitting.rates"},
        carries=("imputer", "detector", "quantiser", "rates"),
        verbs=(
            Verb(
                "compress",
                f"{__name__}.verbs.compress",
                "write samples as entropy-coded codes (lossy)",
                output="any name",
                options=(Option("coarseness", "above 1 is smaller, below 1 more exact", 1.0),),
                remark=f"{__name__}.verbs.remark",
            ),
            Verb(
                "decompress",
                f"{__name__}.verbs.decompress",
                "restore compressed samples",
                "a file from compress",
            ),
        ),
        section=f"{__name__}.section.section",
        sweep_file="compression",
        auto=f"{__name__}.auto.settings",
        claims=lambda results: "val/bytes" in results.goal.keys,
        priority=3,
    )
]
