"""Codes as features, and new samples decoded from them."""

from aesweep.metrics import Metric
from aesweep.tasks.base import ROWS, Option, Task, Verb

TASKS = [
    Task(
        "codes",
        metrics={
            "knn_accuracy": Metric(
                f"{__name__}.probes.knn_accuracy",
                maximize=True,
                needs=("labels", "code"),
                meaning="how well 10 nearest neighbours read the label off the code",
            ),
            "linear_accuracy": Metric(
                f"{__name__}.probes.linear_accuracy",
                maximize=True,
                needs=("labels", "code"),
                meaning="how well logistic regression reads the label off the code",
            ),
        },
        extras={"mixture": f"{__name__}.mixture.fit"},
        auto=f"{__name__}.auto.settings",
        carries=("imputer", "detector", "mixture"),
        verbs=(
            Verb("encode", f"{__name__}.verbs.encode", "write each sample's code", output=ROWS),
            Verb(
                "sample",
                f"{__name__}.verbs.sample",
                "generate new samples",
                input=None,
                options=(
                    Option("count", "how many", 16, "n"),
                    Option("seed", "of the random draws", 0),
                    Option("mixture", "use the fitted mixture even if there is a prior", False),
                ),
            ),
        ),
    )
]
