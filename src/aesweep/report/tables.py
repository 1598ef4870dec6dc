"""The tables of finalists and of all trials."""

from aesweep.metrics import CODE_SIZE
from aesweep.spec import is_number
from aesweep.store.figures import STATES, cell, digits, figure
from aesweep.store.records import Trial
from aesweep.store.results import Results
from aesweep.tasks.choice import task_of
from aesweep.typesetting import Table

MOST_ROWS, MOST_METRICS = 5000, 40


def headline_keys(results: Results) -> list[str]:
    """The goal's metrics, the errors and what the user asked for; then the same errors on the test split."""
    winner = results.finalists[0]
    if not results.goal.needs_code:
        return list(
            dict.fromkeys([*results.goal.keys, *(key for key in winner.scores if key.startswith("test"))])
        )[:8]
    asked = results.folder.ledger.config(winner.number)["evaluation"]["metrics"]
    asked = [key if "/" in key else f"val/{key}" for key in asked]
    ranked = list(dict.fromkeys([*results.goal.keys, "val/mse"]))
    asked += [] if results.flat_baseline else ["val/noisy_mse"]
    tested = [key.replace("val/", "test/") for key in (*ranked, *asked) if "units" not in key]
    keys = dict.fromkeys([*ranked, *([] if results.finished else asked), *tested])
    return [
        key
        for key in keys
        if key in winner.scores | winner.test_scores and key not in task_of(results).restates
    ]


def finalists_table(results: Results) -> Table:
    """With the baseline on the last row: PCA at the winner's code size."""
    finalists, keys = results.finalists, headline_keys(results)
    precisions = [digits((t.confirmed_scores | t.test_scores).get(key) for t in finalists) for key in keys]
    rows = [
        [
            str(t.number),
            t.settings,
            str(len(t.finished_replicates)),
            *map(figure, [t] * len(keys), keys, precisions),
        ]
        for t in finalists
    ]
    size, curves = finalists[0].scores.get(CODE_SIZE), results.sweep.baselines
    baseline = getattr(task_of(results).baseline, "name", "")
    if flat := results.flat_baseline:
        rows.append(["", baseline, "", *(cell(flat.get(key), 4) for key in keys)])
    elif size and any(size < len(curves.get(key, ())) for key in keys):
        errors = [cell(curves[key][int(size)], 4) if key in curves else "" for key in keys]
        rows.append([baseline, f"{size:.0f} components", "", *errors])
    return Table(["trial", "settings", "seeds", *keys], rows, [False, False, True, *[True] * len(keys)])


def trials_table(results: Results) -> Table:
    """The finalists, then complete, unfinished, failed and pruned trials, each by the first objective."""
    goal, records = results.goal, results.rows()
    notes = {trial.number: "front" for trial in results.front if len(goal.objectives) > 1}
    places = {trial.number: place for place, trial in enumerate(results.finalists)}
    for number, place in places.items():
        standing = ("finalist" if place else "winner") if results.finished else "leader"
        notes[number] = ", ".join(filter(None, [standing, notes.get(number)]))

    def rank(trial: Trial) -> tuple[int, int, list[float]]:
        scores = trial.scores
        costs = goal.costs(scores) if set(goal.objectives) <= scores.keys() else []
        state = ["COMPLETE", "RUNNING", "FAIL", "PRUNED"].index(trial.state)
        return places.get(trial.number, len(places) + bool(trial.apart)), state, costs

    listed = [records[trial.number] for trial in sorted(results.trials, key=rank)[:MOST_ROWS]]
    found = dict.fromkeys(key for record in listed for key in record)
    hidden = {
        "trial",
        "state",
        "run_id",
        "apart",
        "cause",
        "train/loss" * goal.needs_code,
        *task_of(results).restates,
    }
    measured = [key for key in found if key not in hidden and not key.startswith("baseline/")][:MOST_METRICS]
    keys = [
        k for k in dict.fromkeys([*results.sweep.dimensions, *goal.keys, "epoch", *measured]) if k in found
    ]
    precisions = [4 if k in results.sweep.dimensions else digits(r.get(k) for r in listed[:30]) for k in keys]
    rows = [
        [
            str(record["trial"]),
            "apart" if record.get("apart") else STATES[record["state"]],
            record.get("apart") or record["cause"] or notes.get(record["trial"], ""),
            *map(cell, map(record.get, keys), precisions),
        ]
        for record in listed
    ]
    numeric = [all(record.get(key) is None or is_number(record[key]) for record in listed) for key in keys]
    return Table(["trial", "state", "note", *keys], rows, [True, False, False, *numeric])
