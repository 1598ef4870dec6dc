"""One page for several sweeps: their winners side by side, and their fronts on the same axes."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from aesweep.analysis.scales import clipped
from aesweep.analysis.verdict import Verdict
from aesweep.charts import Chart, Dots, Layer, Lines, spanned, styles
from aesweep.report import html
from aesweep.report.page import here
from aesweep.report.search_charts import frontier, pca_curve, trade_off_keys
from aesweep.report.tables import headline_keys
from aesweep.store.figures import figure, tally
from aesweep.store.results import Results
from aesweep.typesetting import Table


def _same_data(sweeps: Sequence[Results]) -> bool:
    return len({results.sweep.fingerprint for results in sweeps}) == 1


def _differences(sweeps: Sequence[Results]) -> Iterator[str]:
    def each(values: Sequence[object]) -> str:
        return "; ".join(
            f"{results.sweep.name}: {value}" for results, value in zip(sweeps, values, strict=True)
        )

    if not _same_data(sweeps):
        data = [f"{results.sweep.data_name}, fingerprint {results.sweep.fingerprint}" for results in sweeps]
        yield f"These sweeps' data differ, so their errors cannot be compared ({each(data)})."
    noises = [results.sweep.identity.get("evaluation.noise_factor") for results in sweeps]
    if len(set(noises)) > 1:
        yield f"Their evaluation noise differs, so errors from noisy input do not compare ({each(noises)})."
    rules = [results.goal.rule for results in sweeps]
    if len(set(rules)) > 1:
        yield f"Their winners were chosen by different rules ({each(rules)})."


def _winners(sweeps: Sequence[Results]) -> Table:
    keys = list(dict.fromkeys(key for results in sweeps if results.winner for key in headline_keys(results)))
    rows = []
    for results in sweeps:
        winner = results.winner
        won = f"{winner.number}: {winner.settings}" if winner else ""
        figures = [figure(winner, key) if winner else "" for key in keys]
        rows.append([results.sweep.name, results.sweep.data_name, tally(results), won, *figures])
    return Table(["sweep", "data", "trials", "best trial", *keys], rows, [False] * 4 + [True] * len(keys))


def _fronts(sweeps: Sequence[Results]) -> Chart | None:
    """On the first sweep's axes. Sweeps on other data get a panel of their own."""
    x, y = trade_off_keys(sweeps[0].goal)
    panels = []
    for fingerprint in dict.fromkeys(results.sweep.fingerprint for results in sweeps):
        layers: list[Layer] = []
        sizes, alike = [], []
        for results, (colour, marker) in zip(sweeps, styles(len(sweeps)), strict=True):
            if results.sweep.fingerprint == fingerprint and (
                front := frontier(sweeps[0].goal, results.complete, x, y)
            ):
                path = [trial.scores[x] for trial in front], [trial.scores[y] for trial in front]
                layers += [
                    Lines([path], colour=colour),
                    Dots(*path, clipped(results.sweep.name, 30), colour, marker, 36),
                ]
                sizes += path[0]
                alike.append(results)
        if alike:
            longest = max(alike, key=lambda results: len(results.sweep.baselines.get(y, ())))
            title = clipped(longest.sweep.data_name, 50)
            panels.append(spanned([*pca_curve(longest, x, y, sizes), *layers], x, y, title))
    caption = "Each sweep's Pareto front: its complete trials that no other of its own beats on both axes."
    return (
        Chart(panels, caption, columns=2, width=7.6 if len(panels) == 1 else 9.4, paper=False)
        if panels
        else None
    )


def compare(sweeps: Sequence[Results], path: Path) -> list[str]:
    """Write the page, and return what stands in the way of comparing them."""
    figures, differences = html.Figures(here), list(_differences(sweeps))
    figures.start({"fronts": _fronts(sweeps)})
    verdicts = {results.sweep.name: Verdict.of(results) for results in sweeps}
    values = {"differences": differences, "winners": _winners(sweeps), "verdicts": verdicts}
    html.write(path, html.render("comparison.html", figures.wait(), **values))
    return differences
