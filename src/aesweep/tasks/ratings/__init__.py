"""Predicting ratings, and recommending items."""

from dataclasses import replace

from aesweep.tasks.base import ROWS, Baseline, Option, Task, Verb

_RATINGS = Task(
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
    sweep_file="recommend",
    kind="ratings",
)
TASKS = [
    _RATINGS,
    replace(
        _RATINGS,
        name="recommender",
        verbs=(),
        pool=f"{__name__}.refit.runners_up",
        refit=f"{__name__}.refit.on_all_ratings",
        claims=lambda results: _RATINGS.claims(results) and results.sweep.defaults > 1,
        priority=6,
        kind=None,
    ),
]
