"""Drawing a chart once with Matplotlib, for the page (SVG) and for papers (PNG, PDF).

Margins are computed from the labels' lengths: Matplotlib's layout engines would double the time.
"""

import io
import logging
import math
import warnings
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.figure import Figure

from aesweep.charts import (
    INK,
    SLATE,
    Axis,
    Chart,
    Dots,
    Draw,
    Drawing,
    Layer,
    Level,
    Lines,
    Panel,
    Picture,
    Texts,
)
from aesweep.jobs import JobContext

STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": SLATE,
    "axes.axisbelow": True,
    "grid.color": "#e8ebef",
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "legend.loc": "upper left",
    "legend.frameon": False,
    "legend.borderaxespad": 0.1,
    "legend.columnspacing": 1.2,
    "legend.handlelength": 1.5,
    "legend.handletextpad": 0.5,
    "legend.labelspacing": 0.4,
    "text.color": INK,
    "text.parse_math": False,  # A dollar sign in a class name is text.
    "svg.fonttype": "none",
    "svg.hashsalt": "aesweep",
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
}
LETTER, LINE, GAP = 0.066, 0.14, 0.14
"""In inches: a letter's width, a line's height, and the space between panels."""


def draw(chart: Chart) -> Drawing:
    logging.getLogger("fontTools").setLevel(logging.ERROR)
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # A glyph that the font lacks, or a constant axis.
        figure = _figure(chart)
        svg = _save(figure, "svg", dpi=170, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        files = {}
        if chart.paper:
            files["png"] = _save(figure, "png", dpi=180, pil_kwargs={"compress_level": 1})
            files["pdf"] = _save(figure, "pdf", dpi=200, metadata={"CreationDate": None})
    return Drawing(svg[svg.index(b"<svg") :].decode(), files)


def _save(figure: Figure, kind: str, **options: Any) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, **options)
    return buffer.getvalue()


def _lines(texts: list[str]) -> int:
    return max((text.count("\n") + 1 for text in texts if text), default=0)


def _left_margin(panel: Panel) -> float:
    ticks = ["0.0000"] if panel.y.ticks is None else panel.y.ticks.values()
    longest = max((len(line) for text in ticks for line in text.split("\n")), default=0)
    return LETTER * longest + 0.08 + 0.2 * bool(panel.y.label)


def _bottom_margin(panel: Panel) -> float:
    ticks = 1 if panel.x.ticks is None else _lines(list(panel.x.ticks.values()))
    return LINE * (ticks + _lines([panel.x.label])) + GAP


def _figure(chart: Chart) -> Figure:
    panels, columns = chart.panels, min(chart.columns, len(chart.panels))
    lefts = [max(map(_left_margin, panels[column::columns])) for column in range(columns)]
    below, above = max(map(_bottom_margin, panels)), LINE * _lines([p.title for p in panels]) + 0.1
    width, height = (chart.width - sum(lefts)) / columns - GAP, chart.height
    if isinstance(picture := panels[0].layers[0], Picture):
        height = width * picture.pixels.shape[0] / picture.pixels.shape[1]
    labels = {getattr(layer, "label", "") for panel in panels for layer in panel.layers} - {""}
    fitting = max(1, int(chart.width / (LETTER * max(map(len, labels), default=0) + 0.38)))
    legend_rows, rows = math.ceil(len(labels) / fitting), math.ceil(len(panels) / columns)
    total = rows * (below + height + above) + 0.17 * legend_rows + 0.06
    figure = Figure((chart.width, total))
    handles: dict[str, Artist] = {}
    for number, panel in enumerate(panels):
        row, column = divmod(number, columns)
        left = sum(lefts[: column + 1]) + column * (width + GAP)
        bottom = (rows - 1 - row) * (below + height + above) + below
        axes = figure.add_axes((left / chart.width, bottom / total, width / chart.width, height / total))
        _panel(axes, panel, lefts[column] / width, (below - 0.06) / height)
        artists, names = axes.get_legend_handles_labels()
        handles |= zip(names, artists, strict=True)
    if handles:
        texts = [label.removeprefix(" ") for label in handles]
        legend = figure.legend(list(handles.values()), texts, ncols=math.ceil(len(texts) / legend_rows))
        for handle in legend.legend_handles:
            if isinstance(handle, PathCollection):
                handle.set_sizes(np.clip(handle.get_sizes(), 22, 70))
    return figure


def _panel(axes: Axes, panel: Panel, left: float, below: float) -> None:
    axes.set_xscale("log" if panel.x.log else "linear")
    axes.set_yscale("log" if panel.y.log else "linear")
    for order, layer in enumerate(panel.layers):
        _layer(axes, layer, zorder=2 + order)
    axes.autoscale_view()
    if panel.x.limits:
        axes.set_xlim(panel.x.limits)
    if panel.y.limits:
        axes.set_ylim(panel.y.limits)
    _ticks(axes.xaxis, panel.x)
    _ticks(axes.yaxis, panel.y)
    axes.set_title(panel.title, pad=4)
    axes.set_xlabel(panel.x.label, va="bottom")
    axes.set_ylabel(panel.y.label, va="top")
    axes.xaxis.set_label_coords(0.5, -below)
    axes.yaxis.set_label_coords(-0.97 * left, 0.5)
    if isinstance(panel.layers[0], Picture):
        axes.set_frame_on(False)
    else:
        axes.grid(True)


def _ticks(drawn: Any, axis: Axis) -> None:
    drawn.set_minor_locator(ticker.NullLocator())
    if axis.ticks is not None:
        drawn.set_ticks(list(axis.ticks), list(axis.ticks.values()))
        return
    low, high = sorted(drawn.get_view_interval())
    if axis.log and high > 8 * low:
        drawn.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 150 * low else (1,), numticks=6))
    else:
        drawn.set_major_locator(
            ticker.MaxNLocator(7, steps=[1, 2, 5, 10], integer=axis.whole, min_n_ticks=2 - axis.whole)
        )
    drawn.set_major_formatter(lambda value, _: f"{value + 0:g}".replace("e-0", "e-"))


def _layer(axes: Axes, layer: Layer, zorder: int) -> None:
    # Matplotlib leaves out of a legend any label that starts with an underscore, as a class's name may.
    label = f" {text}" if (text := getattr(layer, "label", "")) else None
    common: dict[str, Any] = {"label": label, "zorder": zorder}
    links = [f"#trial-{number}" for number in getattr(layer, "trials", ())] or None
    match layer:
        case Dots():
            if len(layer.margins):
                axes.errorbar(layer.x, layer.y, layer.margins, fmt="none", color=layer.colour, linewidth=1)
            dots = axes.scatter(
                layer.x,
                layer.y,
                layer.size * (2.2 if layer.marker == "*" else 1),
                marker=layer.marker,
                facecolors="white" if layer.hollow else layer.colour,
                edgecolors=layer.colour if layer.hollow else "white",
                linewidths=0.9 if layer.hollow else 0 if layer.dense else 0.4,
                rasterized=layer.dense,
                **common,
            )
            if layer.marker == "*":  # The winner is never hidden.
                dots.set_zorder(zorder + 100)
            dots.set_urls([None] if layer.dense or not links else links)
        case Lines():
            lines = LineCollection(
                [np.column_stack(path) for path in layer.paths],
                colors=layer.colour,
                linewidths=layer.width,
                linestyles="dashed" if layer.dashed else "solid",
                alpha=layer.opacity,
                urls=links,
                **common,
            )
            axes.add_collection(lines, autolim=False)
            axes.update_datalim(np.concatenate(lines.get_segments()))
        case Level():
            axes.axhline(layer.y, color=layer.colour, linewidth=1.2, linestyle="dotted", **common)
        case Texts():
            box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "linewidth": 0, "alpha": 0.9}
            for x, y, text in zip(layer.x, layer.y, layer.texts, strict=True):
                axes.text(x, y, text, ha="center", va="center", size=7.5, bbox=box, zorder=zorder)
        case Picture():
            axes.imshow(layer.pixels, interpolation="none", aspect="auto")


def run(job: Draw, context: JobContext) -> Drawing:
    return draw(job.chart)
