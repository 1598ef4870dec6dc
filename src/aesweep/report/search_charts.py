"""Charts of the trials' scores: the trade-off, the keys' effects, parallel coordinates, learning curves."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from aesweep.analysis.scales import Scale, clipped
from aesweep.charts import (
    FAINT,
    INK,
    PAGE_INCHES,
    SLATE,
    Axis,
    Chart,
    Dots,
    Layer,
    Level,
    Lines,
    Panel,
    Texts,
    is_wide,
    spanned,
    styles,
)
from aesweep.config.goal import Goal
from aesweep.metrics import CODE_SIZE
from aesweep.report.inspections import MOST_FINALISTS
from aesweep.store.records import Trial
from aesweep.store.results import Results

SIZES = (CODE_SIZE, "val/active_units")
"""What PCA's number of components stands for."""
MOST_DOTS, MOST_LINES, MOST_KEYS = 300, 200, 12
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
    scored = [trial for trial in trials if {x, y, CODE_SIZE} <= trial.scores.keys()]
    layers = Goal((x, y), metrics=goal.metrics).layers([trial.scores for trial in scored]) if scored else []
    best = (trial for trial, layer in zip(scored, layers, strict=True) if layer == 0)
    return sorted(best, key=lambda trial: trial.scores[x])


def pca_curve(results: Results, x: str, y: str, sizes: Sequence[float]) -> list[Lines]:
    """Over the sizes that trials have, and a little around them."""
    curve = results.sweep.baselines.get(y, []) if x in SIZES else []
    counts = [n for n in range(1, len(curve)) if min(sizes) - 1 <= n <= max(sizes) + 1]
    return [Lines([(counts, [curve[n] for n in counts])], "PCA", INK, dashed=True)] if len(counts) > 1 else []


def _thinned(trials: Sequence[Trial], most: int) -> Sequence[Trial]:
    return trials[:: max(1, -(-len(trials) // most))]


class SearchCharts:
    def __init__(self, results: Results) -> None:
        self.results, self.goal = results, results.goal
        finalists = results.finalists[:MOST_FINALISTS]
        self.finalists = list(zip(finalists, styles(len(finalists)), strict=True))
        numbers = {trial.number for trial in finalists}
        self.complete = [trial for trial in results.complete if trial.number not in numbers]
        self.pruned = [trial for trial in results.trials if trial.state == "PRUNED"]
        self.unfinished = [trial for trial in results.trials if trial.state == "RUNNING" and trial.scores]
        self.scores = {trial.number: trial.scores for trial in results.trials}
        self.scales = {k: Scale.of(d) for k, d in list(results.sweep.dimensions.items())[:MOST_KEYS]}

    def all(self) -> dict[str, Chart | None]:
        """The slowest to draw first."""
        return {
            "effects": self.effects(),
            "curves": self.curves(),
            "tradeoff": self.trade_off(),
            "parallel": self.parallel(),
        }

    def _dots(self, x: Callable[[Trial], float | None], y: str, size: float) -> list[Layer]:
        """Every trial that has an x and the metric y, the finalists on top."""
        groups = [
            (self.unfinished, Dots([], [], "Unfinished", FAINT, "d", size)),
            (self.pruned, Dots([], [], "Pruned", FAINT, size=0.8 * size, hollow=True)),
            (self.complete, Dots([], [], "Complete", size=size)),
            *(
                ([t], Dots([], [], label_of(t, self.results), *style, 2.4 * size))
                for t, style in self.finalists
            ),
        ]
        layers: list[Layer] = []
        for trials, style in groups:
            placed = [
                (at, t.number) for t in trials if y in self.scores[t.number] and (at := x(t)) is not None
            ]
            if placed:
                xs, numbers = zip(*placed, strict=True)
                dots = replace(style, x=xs, y=[self.scores[n][y] for n in numbers], trials=numbers)
                layers.append(replace(dots, dense=True, size=size / 3) if len(xs) > MOST_DOTS else dots)
        return layers

    def trade_off(self) -> Chart | None:
        x, y = trade_off_keys(self.goal)

        def place(trial: Trial) -> float | None:
            scores = self.scores[trial.number]
            return scores.get(x) if CODE_SIZE in scores else None

        if not (dots := self._dots(place, y, 24)):
            return None
        sizes = [at for layer in dots if isinstance(layer, Dots) for at in layer.x]
        layers: list[Layer] = [*pca_curve(self.results, x, y, sizes)]
        if not layers and len(set(sizes)) == 1:
            return None
        caption = "Each mark is a trial as the search saw it."
        caption += " A pruned one stands where it was stopped." if self.pruned else ""
        caption += " PCA's curve is by number of components." if layers else ""
        allowed = [trial for trial in self.results.complete if not self.goal.violation(trial.scores)]
        if len(front := frontier(self.results.goal, allowed, x, y)) > 1:
            path = [trial.scores[x] for trial in front], [trial.scores[y] for trial in front]
            layers.append(Lines([path], "Pareto front", SLATE, 1.6))
        if bypassing := [t for t in self.results.complete if CODE_SIZE not in self.scores[t.number]]:
            caption += " A model whose skips bypass its code has no place on the horizontal axis."
            if self.results.goal.describe(y).denoising:
                best = bypassing[Goal((y,)).leaders([trial.scores for trial in bypassing], 1)[0]]
                layers.append(Level(best.scores[y], f"Best without a code (trial {best.number})"))
        return Chart([spanned([*layers, *dots], x, y)], caption, height=3.1)

    def effects(self) -> Chart | None:
        columns = len(self.scales) if len(self.scales) <= 4 else 3
        width = min(PAGE_INCHES, 5.5 * columns)
        panels = []
        for objective in (key for key in self.goal.objectives if key not in self.scales):
            for key, scale in self.scales.items():

                def place(trial: Trial, key: str = key, scale: Scale = scale) -> float | None:
                    return scale.position(trial.point[key]) if key in trial.point else None

                if dots := self._dots(place, objective, 15):
                    axis = scale.axis(clipped(key, 34), width / columns - 0.8)
                    panels.append(replace(spanned(dots, key, objective), x=axis))
        caption = "Each objective against each searched key. The other keys vary too, which is the scatter."
        return Chart(panels, caption, columns, width, 1.9) if panels and len(self.scores) > 1 else None

    def _lines(self, path: Callable[[Trial], tuple[list[float], list[float]]]) -> list[Layer]:
        groups = [
            (self.unfinished, Lines([], "Unfinished", FAINT, 0.8, dashed=True)),
            (self.pruned, Lines([], "Pruned", FAINT, 0.6, opacity=0.6)),
            (self.complete, Lines([], "Complete", SLATE, 0.9, opacity=0.9)),
            *(([t], Lines([], label_of(t, self.results), colour, 2)) for t, (colour, _) in self.finalists),
        ]
        layers: list[Layer] = []
        for trials, style in groups:
            if paths := {t.number: drawn for t in _thinned(trials, MOST_LINES) if (drawn := path(t))[0]}:
                opacity = min(style.opacity, 5 / len(paths) ** 0.5)
                layers.append(replace(style, paths=list(paths.values()), trials=list(paths), opacity=opacity))
        return layers

    def _thinning(self) -> str:
        most = max(len(self.pruned), len(self.complete))
        return f" At most {MOST_LINES} trials of each state are drawn." if most > MOST_LINES else ""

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

        def path(trial: Trial) -> tuple[list[float], list[float]]:
            values = self.scores[trial.number] | trial.point
            at = {
                n: scale.share(values[key]) for n, (key, scale) in enumerate(scales.items()) if key in values
            }
            return list(at), list(at.values())

        marks = [(n, *mark) for n, scale in enumerate(scales.values()) for mark in scale.marks().items()]
        rails = Lines([([n, n], [0, 1]) for n in range(len(scales))], colour=INK, width=0.8)
        letters = int(PAGE_INCHES / 0.07 / len(scales))
        ticks = {
            float(n): clipped(key, letters) + "\n(log scale)" * scale.log
            for n, (key, scale) in enumerate(scales.items())
        }
        layers = [*self._lines(path), rails, Texts(*zip(*marks, strict=True))]
        panel = Panel(Axis(ticks=ticks, limits=(-0.4, len(scales) - 0.6)), Axis(ticks={}), layers)
        caption = "A line is a trial, through its searched values to its scores."
        return Chart([panel], caption + self._thinning(), height=2.6, paper=False)

    def curves(self) -> Chart | None:
        drawn = (self.unfinished, self.pruned, self.complete, [trial for trial, _ in self.finalists])
        ledger = self.results.folder.ledger
        curves = {t.number: ledger.curve(t) for trials in drawn for t in _thinned(trials, MOST_LINES)}
        every_epoch = {key for curve in curves.values() for key in (curve[0] if curve else ())}
        keys = [key for key in self.goal.objectives if key in every_epoch and key != CODE_SIZE][:2]
        panels = []
        for key in keys or ["val/mse"]:

            def path(trial: Trial, key: str = key) -> tuple[list[float], list[float]]:
                curve = [scores for scores in curves[trial.number] if key in scores]
                curve = curve[:: -max(1, len(curve) // 100)][::-1]
                return [scores["epoch"] for scores in curve], [scores[key] for scores in curve]

            layers = self._lines(path)
            for lines in [layer for layer in layers if isinstance(layer, Lines)]:
                if lines.label == "Pruned" or len(lines.paths[0][0]) == 1:
                    xs, ys = ([path[side][-1] for path in lines.paths] for side in (0, 1))
                    ends = Dots(xs, ys, colour=lines.colour, size=12, trials=lines.trials)
                    layers.append(replace(ends, hollow=lines.label == "Pruned"))
            if layers:
                panel = spanned(layers, "epoch", key)
                panels.append(replace(panel, x=Axis("epoch", whole=True)))
        caption = "Validation scores after each epoch." + " A ring marks a pruning." * bool(self.pruned)
        width = PAGE_INCHES if len(panels) > 1 else 7.6
        return Chart(panels, caption + self._thinning(), 2, width, 2.6) if panels else None
