"""Predicting ratings, and recommending items."""

from aesweep.tasks.base import ROWS, Baseline, Option, Task, Verb

TASKS = [
    Task(
        "ratings",
        "recommend {} --user ID",
        baseline=Baseline("biases alone", f"{__name__}.baseline.biases_alone"),
        carries=(),
        verbs=(
            Verb(
                "recommend",
                f"{__name__}.verbs.recommend",
                "list the unseen items that a user would rate highest",
                input=None,
                output=None,
                options=(
                    Option("user", "the id, as it is written in the ratings"),
                    Option("top", "how many items", 10, "n"),
                ),
                remark=f"{__name__}.verbs.remark",
            ),
            Verb(
                "predict",
                f"{__name__}.verbs.predict",
                "rate each user and item pair of a file",
                "a table with a user and an item in each row",
                ROWS,
                gives="numbers",
            ),
        ),
        served=("predict",),
        section=f"{__name__}.baseline.section",
        claims=lambda results: results.data.description.kind == "ratings",
        priority=5,
    )
]
