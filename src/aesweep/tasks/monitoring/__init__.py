"""Watching sensors over time: a score for each row from its past alone, and incidents."""

from aesweep.metrics import Metric
from aesweep.tasks.base import ROWS, Option, Task, Verb

_VERBS = f"{__name__}.verbs"
_GIVES = {"score": "float", "flag": "integer", "cause_1": "string"}

TASKS = [
    Task(
        "monitoring",
        "score {} INPUT -o scores.csv --events events.csv",
        metrics={
            "detection": Metric(
                f"{__name__}.planted.detection",
                maximize=True,
                denoising=True,
                detects=True,
                condition=f"{__name__}.planted.why_no_series",
                meaning=(
                    "how well its errors find planted spikes, shifts, stuck sensors and broken "
                    "relations, from 0.5 to 1"
                ),
            )
        },
        baseline=None,
        wants_low_error=False,
        shows_samples=False,
        extras={"monitor": f"{__name__}.fitting.fit"},
        carries=("monitor",),
        verbs=(
            Verb(
                "score",
                f"{_VERBS}.score",
                "score and flag anomalies, and name their causes",
                output=ROWS,
                options=(
                    Option("parts", "add every column's or pixel's part of the score", False),
                    Option("events", "for series: also write the incidents to this file", ""),
                    Option("history", "for series: a file of the rows just before the input", ""),
                ),
                remark=f"{_VERBS}.remark",
                gives=_GIVES,
            ),
            Verb(
                "score_window",
                f"{_VERBS}.score_window",
                "score rows by themselves",
                gives=_GIVES,
                is_command=False,
            ),
            Verb("stream", f"{_VERBS}.stream", "a scorer that remembers its rows", is_command=False),
            Verb("events", f"{_VERBS}.events", "merge flags into incidents", is_command=False),
            Verb("calibrate", f"{_VERBS}.calibrate", "set the false-alarm rate", is_command=False),
        ),
        attributes={"threshold": f"{_VERBS}.threshold", "memory": f"{_VERBS}.memory"},
        served=("score_window",),
        graph=f"{__name__}.graph.of_windows",
        section=f"{__name__}.section.section",
        sweep_file="monitor",
        kind="series",
        claims=lambda results: results.data.description.kind == "series",
        priority=7,
    )
]
