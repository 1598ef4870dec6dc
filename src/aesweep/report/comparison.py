"""One page for several sweeps: their winners side by side, and their fronts on the same axes."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

from aesweep.analysis.scales import clipped
from aesweep.analysis.verdict import Verdict
from aesweep.charts import Chart, Spec, dots, line, styles
from aesweep.report import html
from aesweep.report.search_charts import column, frontier, pca_curve, spanned, trade_off_keys
from aesweep.report.tables import headline_keys
from aesweep.store.figures import figure, tally
from aesweep.store.results import Results
from aesweep.typesetting import Table


def _differences(sweeps: Sequence[Results]) -> Iterator[str]:
    def each(values: Sequence[object]) -> str:
        return "; ".join(
            f"{results.sweep.name}: {value}" for results, value in zip(sweeps, values, strict=True)
        )

    if len({results.sweep.fingerprint for results in sweeps}) > 1:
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
        won = f"{winner.number}: {winner.settings}" if winner else "none is complete"
        figures = [figure(winner, key) if winner else "" for key in keys]
        rows.append([results.sweep.name, results.sweep.data_name, tally(results), won, *figures])
    return Table(["sweep", "data", "trials", "best trial", *keys], rows, [False] * 4 + [True] * len(keys))


def _fronts(sweeps: Sequence[Results], links: dict[str, str]) -> tuple[Chart | None, list[str]]:
    """Each sweep on the first axes that it has scores for, and on its own data's. Also why any is on none."""
    panels: dict[tuple[str, str, str], list[tuple[Results, list[Spec]]]] = {}
    absent = []
    for results, (colour, shape) in zip(sweeps, styles(len(sweeps)), strict=True):
        name, axes = results.sweep.name, [trade_off_keys(each.goal) for each in sweeps]
        found = ((x, y, front) for x, y in axes if (front := frontier(results.goal, results.complete, x, y)))
        if (placed := next(found, None)) is None:
            why = (
                "its trials have no code size, and no second objective"
                if results.complete
                else "no trial is complete"
            )
            absent.append(f"{name} is not in the chart: {why}.")
            continue
        x, y, front = placed
        path = [trial.scores[x] for trial in front], [trial.scores[y] for trial in front]
        tips = [
            f"{name}, trial {t.number}\n{t.settings}\n{x}: {t.scores[x]:.4g}\n{y}: {t.scores[y]:.4g}"
            for t in front
        ]
        marks = dots(
            *path,
            clipped(name, 40),
            colour,
            shape,
            80,
            tip=tips,
            link=[f"{links[name]}#trial={t.number}" for t in front],
        )
        panels.setdefault((results.sweep.fingerprint, x, y), []).append(
            (results, [line(*path, colour=colour), marks])
        )
    drawn = []
    for (_, x, y), members in panels.items():
        layers = [each for _, own in members for each in own]
        longest = max(
            (results for results, _ in members), key=lambda each: len(each.sweep.baselines.get(y, ()))
        )
        title = clipped(longest.sweep.data_name, 50)
        drawn.append(spanned([*pca_curve(longest, x, y, column(layers, "x")), *layers], x, y, 320, title))
    caption = "Each sweep's Pareto front: its complete trials that no other of its own beats on both axes."
    return Chart(drawn, caption, columns=2, paper=False) if drawn else None, absent


def compare(sweeps: Sequence[Results], path: Path) -> list[str]:
    """Write the page, and return what stands in the way of comparing them."""
    links = {each.sweep.name: quote(os.path.relpath(each.folder.report, path.parent)) for each in sweeps}
    fronts, absent = _fronts(sweeps, links)
    differences, verdicts = (
        [*_differences(sweeps), *absent],
        {each.sweep.name: Verdict.of(each) for each in sweeps},
    )
    values = {"differences": differences, "winners": _winners(sweeps), "verdicts": verdicts, "links": links}
    html.write(path, html.render("comparison.html", ("charts.js", "tables.js"), {"fronts": fronts}, **values))
    return differences
