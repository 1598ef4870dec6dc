"""Scoring and flagging unusual samples: by one model's error, or by a detector that pools several."""

from aesweep.metrics import Metric
from aesweep.tasks.base import ROWS, Option, Task, Verb

_COMMAND, _SECTION = "score {} INPUT -o scores.csv", f"{__name__}.section.section"
_JUDGED = ("test/auroc", "test/average_precision")
_LABELLED = f"{__name__}.measures.why_unlabelled"

TASKS = [
    Task(
        "anomalies",
        _COMMAND,
        metrics={
            "separation": Metric(
                f"{__name__}.measures.separation",
                maximize=True,
                denoising=True,
                detects=True,
                meaning="how well the score tells real rows from shuffled ones, from 0.5 to 1",
            ),
            **{
                name: Metric(f"{__name__}.measures.{name}", maximize=True, standard=True, condition=_LABELLED)
                for name in ("auroc", "average_precision")
            },
        },
        extras={"detector": f"{__name__}.threshold.fit"},
        verbs=(
            Verb(
                "score",
                f"{__name__}.verbs.score",
                "score and flag anomalies, and name their causes",
                output=ROWS,
                options=(Option("parts", "add every column's or pixel's part of the score", False),),
                remark=f"{__name__}.verbs.remark",
                gives={"score": "float", "flag": "integer", "cause_1": "string"},
            ),
            Verb(
                "calibrate",
                f"{__name__}.threshold.calibrate",
                "set the false-alarm rate",
                output=None,
                is_command=False,
            ),
        ),
        attributes={"threshold": f"{__name__}.verbs.threshold"},
        restates=_JUDGED,
        section=_SECTION,
        sweep_file="anomaly",
        claims=lambda results: results.data.description.tests_anomalies,
        priority=2,
    ),
    Task(
        "detector",
        _COMMAND,
        wants_low_error=False,
        extras={"whitened": f"{__name__}.threshold.fit_whitening"},
        carries=("imputer", "whitened", "detector"),
        served=("score", "reconstruct", "denoise", "encode"),
        section=_SECTION,
        sweep_file="anomaly",
        pool=f"{__name__}.pool.other_noise_factors",
        restates=_JUDGED,
        claims=lambda results: results.goal.objectives[0] == "val/separation",
        priority=4,
    ),
]
