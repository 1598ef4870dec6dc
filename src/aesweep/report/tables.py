"""The tables of finalists and of all trials, and their Markdown and LaTeX."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from aesweep.metrics import CODE_SIZE
from aesweep.spec import is_number
from aesweep.store.records import Trial, short
from aesweep.store.results import Results, estimate

MOST_ROWS = 5000
STATES = {"COMPLETE": "complete", "PRUNED": "pruned", "FAIL": "failed", "RUNNING": "unfinished"}
_LATEX = str.maketrans(
    {letter: f"\\{letter}" for letter in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "±": r"$\pm$", "\n": " "}
)


def markdown_text(text: str) -> str:
    """Text that Markdown shows as it is. An underscore inside a word is no markup, and stays readable."""
    marked = r"[\\`*\[\]<>|&~$#!\r\n]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(marked, lambda match: f"&#{ord(match[0])};", text)


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]

    def markdown(self) -> str:
        header, *rows = ([markdown_text(cell) for cell in row] for row in (self.header, *self.rows))
        rule = ["---:" if numeric else "---" for numeric in self.numeric]
        return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))

    def latex(self) -> str:
        """It needs the booktabs package."""
        header, *rows = (
            " & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in (self.header, *self.rows)
        )
        columns = "".join("r" if numeric else "l" for numeric in self.numeric)
        lines = [f"\\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
        return "\n".join([*lines, "\\end{tabular}\n"])


def tally(results: Results) -> str:
    counts = ((results.counts[state], word) for state, word in STATES.items())  # type: ignore[index]
    return ", ".join(f"{count} {word}" for count, word in counts if count)


def digits(values: Iterable[Any]) -> int:
    """The fewest significant digits, from 4 to 7, that tell the values apart."""
    distinct = {value for value in values if isinstance(value, float)}
    return next((n for n in range(4, 7) if len({f"{value:.{n}g}" for value in distinct}) == len(distinct)), 7)


def _cell(value: Any, precision: int) -> str:
    if isinstance(value, float):
        return (
            f"{value:.0f}"
            if value.is_integer() and abs(value) < 1e9
            else f"{value:#.{precision}g}".rstrip(".")
        )
    return "" if value is None else short(value)


def figure(trial: Trial, key: str, precision: int = 4) -> str:
    """A finalist's mean over all its seeds with its interval, or nothing if it lacks the metric."""
    if key not in trial.scores | trial.test_scores:
        return ""
    found = estimate(trial, key)
    return _cell(found.mean, precision) + (f" ± {_cell(found.margin, 2)}" if found.margin else "")


def headline_keys(results: Results) -> list[str]:
    """The goal's metrics, the errors and what the user asked for; then the same errors on the test split."""
    winner = results.finalists[0]
    asked = results.folder.ledger.config(winner.number)["evaluation"]["metrics"]
    asked = [key if "/" in key else f"val/{key}" for key in asked]
    ranked = list(dict.fromkeys([*results.goal.keys, "val/mse"]))
    asked += [] if biases_alone(results) else ["val/noisy_mse"]
    tested = [key.replace("val/", "test/") for key in (*ranked, *asked) if "units" not in key]
    keys = dict.fromkeys([*ranked, *([] if results.finished else asked), *tested])
    return [key for key in keys if key in winner.scores | winner.test_scores]


def biases_alone(results: Results) -> dict[str, float]:
    """For ratings, which have no PCA curve, the errors of user and item biases. Empty for other data."""
    return {key: curve[0] for key, curve in results.sweep.baselines.items() if len(curve) == 1}


def finalists_table(results: Results) -> Table:
    """With the baseline on the last row: PCA at the winner's code size."""
    finalists, keys = results.finalists, headline_keys(results)
    precisions = [digits((t.confirmed_scores | t.test_scores).get(key) for t in finalists) for key in keys]
    rows = [
        [
            str(t.number),
            t.settings,
            str(len(t.finished_members)),
            *map(figure, [t] * len(keys), keys, precisions),
        ]
        for t in finalists
    ]
    size, curves = finalists[0].scores.get(CODE_SIZE), results.sweep.baselines
    if biases := biases_alone(results):
        rows.append(["", "biases alone", "", *(_cell(biases.get(key), 4) for key in keys)])
    elif size and any(size < len(curves.get(key, ())) for key in keys):
        errors = [_cell(curves[key][int(size)], 4) if key in curves else "" for key in keys]
        rows.append(["PCA", f"{size:.0f} components", "", *errors])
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
        return places.get(trial.number, len(places)), state, costs

    listed = [records[trial.number] for trial in sorted(results.trials, key=rank)[:MOST_ROWS]]
    found = dict.fromkeys(key for record in listed for key in record)
    measured = [key for key in found if key.startswith(("val/", "test/"))]
    keys = [
        k for k in dict.fromkeys([*results.sweep.dimensions, *goal.keys, "epoch", *measured]) if k in found
    ]
    precisions = [4 if k in results.sweep.dimensions else digits(r.get(k) for r in listed[:30]) for k in keys]
    rows = [
        [
            str(record["trial"]),
            STATES[record["state"]],
            record["cause"] or notes.get(record["trial"], ""),
            *map(_cell, map(record.get, keys), precisions),
        ]
        for record in listed
    ]
    numeric = [all(record.get(key) is None or is_number(record[key]) for record in listed) for key in keys]
    return Table(["trial", "state", "note", *keys], rows, [True, False, False, *numeric])
