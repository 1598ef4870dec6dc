"""Charts of the trials' scores: the trade-off, the keys' effects, parallel coordinates, learning curves."""

from collections.abc import Callable, Sequence
from typing import Any

from aesweep.analysis.scales import Scale, clipped
from aesweep.charts import (
    FAINT,
    INK,
    SLATE,
    Chart,
    Spec,
    axis,
    dots,
    is_wide,
    layer,
    line,
    names,
    panel,
    styles,
)
from aesweep.config.goal import Goal
from aesweep.metrics import CODE_SIZE
from aesweep.report.inspections import MOST_FINALISTS
from aesweep.store.records import Trial
from aesweep.store.results import Results

SIZES = (CODE_SIZE, "val/active_units")
"""What PCA's number of components stands for."""
MOST_DOTS, MOST_LINES, MOST_KEYS, MOST_STEPS = 500, 100, 12, 50
SHORT_SETTINGS = 24


def name_of(trial: Trial, results: Results) -> str:
    return f"Trial {trial.number}" + (" (winner)" if trial is results.winner and results.finished else "")


def label_of(trial: Trial, results: Results) -> str:
    """For a legend, with the settings if they are short."""
    return name_of(trial, results) + f": {trial.settings}" * (len(trial.settings) <= SHORT_SETTINGS)


def trade_off_keys(goal: Goal) -> tuple[str, str]:
    """x, a size if an objective is one, and y."""
    first, second = (*goal.objectives, "val/mse" if goal.objectives[0] in SIZES else CODE_SIZE)[:2]
    return (first, second) if goal.describe(first).is_size else (second, first)


def frontier(goal: Goal, trials: Sequence[Trial], x: str, y: str) -> list[Trial]:
    """Those of the trials that have both scores and are not beaten on both, from left to right."""
    scored = [trial for trial in trials if {x, y, *[CODE_SIZE] * goal.needs_code} <= trial.scores.keys()]
    both = Goal((x, y), metrics=goal.metrics, needs_code=False)
    layers = both.layers([trial.scores for trial in scored]) if scored else []
    best = (trial for trial, depth in zip(scored, layers, strict=True) if depth == 0)
    return sorted(best, key=lambda trial: trial.scores[x])


def pca_curve(results: Results, x: str, y: str, sizes: Sequence[float]) -> list[Spec]:
    """Over the sizes that trials have, and a little around them."""
    curve = results.sweep.baselines.get(y, []) if x in SIZES else []
    counts = [n for n in range(1, len(curve)) if min(sizes) - 1 <= n <= max(sizes) + 1]
    return [line(counts, [curve[n] for n in counts], "PCA", dashed=True)] if len(counts) > 1 else []


def column(layers: Sequence[Spec], name: str) -> list[Any]:
    return [row[name] for each in layers for row in each["data"]["values"] if row.get(name) is not None]


def spanned(layers: Sequence[Spec], x: str, y: str, height: int, title: str = "") -> Spec:
    """A panel whose axes suit the values that it holds."""
    return panel(axis(x, column(layers, "x")), axis(y, column(layers, "y")), layers, height, title)


def _thinned(trials: Sequence[Trial], most: int) -> Sequence[Trial]:
    return trials[:: max(1, -(-len(trials) // most))]


class SearchCharts:
    def __init__(self, results: Results) -> None:
        self.results, self.goal = results, results.goal
        finalists = results.finalists[:MOST_FINALISTS]
        self.finalists = list(zip(finalists, styles(len(finalists)), strict=True))
        numbers = {trial.number for trial in finalists}
        self.complete = [trial for trial in results.complete if trial.number not in numbers]
        self.pruned = [trial for trial in results.ranked if trial.state == "PRUNED"]
        self.unfinished = [trial for trial in results.ranked if trial.state == "RUNNING" and trial.scores]
        self.scores = {trial.number: trial.scores for trial in results.ranked}
        self.scales = {k: Scale.of(d) for k, d in list(results.sweep.dimensions.items())[:MOST_KEYS]}

    def all(self) -> dict[str, Chart | None]:
        """The slowest to draw first."""
        return {
            "effects": self.effects(),
            "curves": self.curves(),
            "tradeoff": self.trade_off(),
            "parallel": self.parallel(),
        }

    def _dots(self, x: Callable[[Trial], object], y: str, size: float) -> list[Spec]:
        """The trials that have an x and the metric y, the winner on top."""
        groups: list[tuple[list[Trial], tuple[Any, ...]]] = [
            (self.unfinished, ("Unfinished", FAINT, "diamond", size)),
            (self.pruned, ("Pruned", FAINT, "circle", 0.8 * size, False)),
            (self.complete, ("Complete", SLATE, "circle", size)),
            *(
                ([t], (label_of(t, self.results), *style, 2.8 * size))
                for t, style in reversed(self.finalists)
            ),
        ]
        layers = []
        for trials, style in groups:
            shown = (trial for trial in _thinned(trials, MOST_DOTS) if y in self.scores[trial.number])
            if at := {trial.number: place for trial in shown if (place := x(trial)) is not None}:
                layers.append(dots(at.values(), [self.scores[n][y] for n in at], *style, trial=at))
        return layers

    def _thinning(self, most: int) -> str:
        return f" At most {most} trials of each state are drawn." * (
            max(len(self.pruned), len(self.complete)) > most
        )

    def trade_off(self) -> Chart | None:
        x, y = trade_off_keys(self.goal)

        def place(trial: Trial) -> float | None:
            scores = self.scores[trial.number]
            return scores.get(x) if CODE_SIZE in scores or not self.goal.needs_code else None

        if not (marks := self._dots(place, y, 40)):
            return None
        layers = pca_curve(self.results, x, y, sizes := column(marks, "x"))
        if not layers and len(set(sizes)) == 1:
            return None
        caption = "Each mark is a trial as the search saw it."
        caption += " A pruned one stands where it was stopped." if self.pruned else ""
        caption += " PCA's curve is by number of components." if layers else ""
        allowed = [trial for trial in self.results.complete if not self.goal.violation(trial.scores)]
        if len(front := frontier(self.goal, allowed, x, y)) > 1:
            layers.append(
                line([t.scores[x] for t in front], [t.scores[y] for t in front], "Pareto front", SLATE)
            )
        if bypassing := [trial for trial in self.results.complete if place(trial) is None]:
            caption += " A model whose skips bypass its code has no place on the horizontal axis."
            if self.goal.describe(y).denoising:
                best = bypassing[Goal((y,)).leaders([trial.scores for trial in bypassing], 1)[0]]
                label = f"Best without a code (trial {best.number})"
                layers.append(
                    line([min(sizes), max(sizes)], [best.scores[y]] * 2, label, "#4fb8bd", dashed=True)
                )
        return Chart([spanned([*layers, *marks], x, y, 320)], caption + self._thinning(MOST_DOTS))

    def effects(self) -> Chart | None:
        panels = []
        for objective in (key for key in self.goal.objectives if key not in self.scales):
            for key, scale in self.scales.items():

                def place(trial: Trial, key: str = key, scale: Scale = scale) -> object:
                    return scale.position(trial.point[key]) if key in trial.point else None

                if marks := self._dots(place, objective, 26):
                    panels.append(
                        panel(scale.axis(clipped(key, 40)), axis(objective, column(marks, "y")), marks, 180)
                    )
        caption = "Each objective against each searched key. The other keys vary too, which is the scatter."
        columns = len(self.scales) if len(self.scales) <= 4 else 3
        return (
            Chart(panels, caption + self._thinning(MOST_DOTS), columns)
            if panels and len(self.scores) > 1
            else None
        )

    def _lines(self, path: Callable[[Trial], dict[Any, float]]) -> list[Spec]:
        groups = [
            (self.unfinished, "Unfinished", FAINT, 1.0),
            (self.pruned, "Pruned", FAINT, 0.8),
            (self.complete, "Complete", SLATE, 1.1),
            *(([t], label_of(t, self.results), colour, 2.4) for t, (colour, _) in reversed(self.finalists)),
        ]
        layers = []
        for trials, label, colour, width in groups:
            shown = _thinned(trials, MOST_LINES)
            if points := [(trial.number, *point) for trial in shown for point in path(trial).items()]:
                numbers, xs, ys = zip(*points, strict=True)
                opacity = min(1, 4 / len(shown) ** 0.5)
                layers.append(
                    line(
                        xs,
                        ys,
                        label,
                        colour,
                        width,
                        label == "Unfinished",
                        opacity,
                        path=numbers,
                        trial=numbers,
                    )
                )
        return layers

    def parallel(self) -> Chart | None:
        scored = [
            self.scores[trial.number] for trial in (*self.results.complete, *self.pruned, *self.unfinished)
        ]
        if len(self.scales) < 2 or len(scored) < 2:
            return None
        scales = dict(self.scales)
        for key in self.goal.objectives:
            if key not in scales and (values := [scores[key] for scores in scored if key in scores]):
                scales[key] = Scale(min(values), max(values), is_wide(values))
        titles = {key: key + " (log)" * scale.log for key, scale in scales.items()}

        def path(trial: Trial) -> dict[str, float]:
            values = self.scores[trial.number] | trial.point
            return {titles[key]: scale.share(values[key]) for key, scale in scales.items() if key in values}

        x, y, text = zip(
            *((titles[key], *mark) for key in scales for mark in scales[key].marks().items()), strict=True
        )
        ends = [title for title in titles.values() for _ in (0, 1)]
        rails = line(ends, [0, 1] * len(scales), colour=INK, width=0.8, path=ends)
        labels = layer({"type": "text", "align": "left", "dx": 4, "fontWeight": "bold"}, x=x, y=y, text=text)
        axes = names("", titles.values(), labelAngle=-20), axis("") | {"axis": None}
        caption = "A line is a trial, through its searched values to its scores." + self._thinning(MOST_LINES)
        return Chart([panel(*axes, [*self._lines(path), rails, labels], 260)], caption, paper=False)

    def curves(self) -> Chart | None:
        drawn = (self.unfinished, self.pruned, self.complete, [trial for trial, _ in self.finalists])
        ledger = self.results.folder.ledger
        curves = {t.number: ledger.curve(t) for trials in drawn for t in _thinned(trials, MOST_LINES)}
        every_epoch = {key for curve in curves.values() for key in (curve[0] if curve else ())}
        keys = [key for key in self.goal.objectives if key in every_epoch and key != CODE_SIZE][:2]
        panels = []
        for key in keys or sorted(key for key in every_epoch if key in ("val/mse", "val/loss", "val_loss")):

            def path(trial: Trial, key: str = key) -> dict[float, float]:
                curve = [scores for scores in curves[trial.number] if key in scores]
                return {
                    each["epoch"]: each[key] for each in curve[:: -max(1, len(curve) // MOST_STEPS)][::-1]
                }

            if (layers := self._lines(path)) and (self.goal.needs_code or max(column(layers, "x")) > 1):
                for drawn_line in list(layers):
                    rows, is_pruned = drawn_line["data"]["values"], drawn_line["description"] == "Pruned"
                    if len(ends := {row["trial"]: row for row in rows}) == len(rows) or is_pruned:
                        x, y = ([row[name] for row in ends.values()] for name in "xy")
                        layers.append(
                            dots(
                                x,
                                y,
                                "",
                                drawn_line["mark"]["color"],
                                size=20,
                                filled=not is_pruned,
                                trial=ends,
                            )
                        )
                epochs = axis("epoch", column(layers, "x"), log=False)
                panels.append(panel(epochs, axis(key, column(layers, "y")), layers, 250))
        caption = "Validation scores after each epoch." + " A ring marks a pruning." * bool(self.pruned)
        return Chart(panels, caption + self._thinning(MOST_LINES), 2) if panels else None
