"""Charts are Vega-Lite specifications. These helpers give them one look; the page and the papers draw
them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any

from aesweep.jobs import Job

type Spec = dict[str, Any]
COLOURS = (
    *("#d1361a", "#3f90da", "#f09c00", "#9d4bd0", "#4fb8bd"),
    *("#a96b59", "#e76300", "#b9ac70", "#717581", "#94a4a2"),
)
"""After the ten of Petroff (2021), which stay apart under the common colour blindnesses."""
SHAPES = {
    "diamond": "◆",
    "square": "■",
    "triangle-up": "▲",
    "triangle-down": "▼",
    "cross": "✚",
    "circle": "●",
}
INK, SLATE, FAINT = "currentColor", "#6f7d8e", "#a3adba"
WIDE = 6
"""Values that span more than this ratio go on a log axis."""


@dataclass(frozen=True)
class Chart:
    """A grid of panels under one legend, which has the layers that carry a description."""

    panels: Sequence[Spec]
    caption: str
    columns: int = 1
    paper: bool = True
    """Whether it is saved as PNG and PDF too."""

    zooms: bool = False
    """Whether the page lets its panels be zoomed along x, all together."""

    @property
    def legend(self) -> dict[str, Spec]:
        layers = (layer for each in self.panels for layer in each["layer"])
        return {layer["description"]: layer["mark"] for layer in layers if layer.get("description")}


@dataclass(frozen=True)
class Draw(Job[dict[str, bytes]]):
    """A chart's files for papers, by suffix."""

    chart: Chart

    runner = "aesweep.report.paper.draw"


def styles(count: int) -> list[tuple[str, str]]:
    """A colour and a shape for each of a few things, so that colour is never the only difference."""
    return list(islice(zip(cycle(COLOURS), cycle(SHAPES)), count))


def is_wide(values: Sequence[float]) -> bool:
    return bool(values) and 0 < WIDE * min(values) < max(values)


def axis(title: str, values: Sequence[float] = (), log: bool | None = None) -> Spec:
    """For numbers. Unless `log` says, the `values` choose the scale."""
    scale: Spec = (
        {"type": "log", "nice": False} if (is_wide(values) if log is None else log) else {"zero": False}
    )
    ticks: Spec = {"format": ".6~g", "tickCount": 5}
    if values and all(value == round(value) for value in values):
        ticks["tickMinStep"] = 1
    return {"type": "quantitative", "title": title, "scale": scale | {"padding": 8}, "axis": ticks}


def names(title: str, labels: Iterable[str], **style: object) -> Spec:
    """An axis with one step for each label."""
    return {
        "type": "nominal",
        "title": title,
        "scale": {"domain": list(labels)},
        "axis": {"labelLimit": 150, **style},
    }


def _cell(value: Any) -> object:
    if isinstance(value, str | int):
        return value
    return (int(value) if value == int(value) else float(f"{value:.6g}")) if math.isfinite(value) else None


def layer(mark: Spec, label: str = "", **columns: Iterable[Any]) -> Spec:
    """The columns `x` and `y` place the marks. `trial` ties each to its row, and `path` parts lines."""
    rows = [dict(zip(columns, map(_cell, row), strict=True)) for row in zip(*columns.values(), strict=True)]
    encoding: Spec = {"detail": {"field": "path"}} if "path" in columns else {}
    encoding |= {"text": {"field": "text"}} if "text" in columns else {}
    encoding |= {"tooltip": {"field": "tip"}} if columns.keys() & {"trial", "tip"} else {}
    return {
        "mark": {"aria": False} | mark,
        "description": label,
        "data": {"values": rows},
        "encoding": encoding,
    }


def dots(
    x: Iterable[Any],
    y: Iterable[Any],
    label: str = "",
    colour: str = SLATE,
    shape: str = "circle",
    size: float = 36,
    filled: bool = True,
    **columns: Iterable[Any],
) -> Spec:
    mark = {"type": "point", "color": colour, "shape": shape, "size": size, "filled": filled, "opacity": 0.9}
    return layer(mark | {"strokeWidth": 1.2}, label, x=x, y=y, **columns)


def line(
    x: Iterable[Any],
    y: Iterable[Any],
    label: str = "",
    colour: str = INK,
    width: float = 1.6,
    dashed: bool = False,
    opacity: float = 1.0,
    **columns: Iterable[Any],
) -> Spec:
    mark = {"type": "line", "color": colour, "strokeWidth": width, "opacity": opacity, "order": False}
    return layer(mark | ({"strokeDash": [5, 4]} if dashed else {}), label, x=x, y=y, **columns)


def panel(x: Spec, y: Spec, layers: Sequence[Spec], height: int = 220, title: str | list[str] = "") -> Spec:
    encoding = {"x": {"field": "x", **x}, "y": {"field": "y", **y}}
    return {"layer": list(layers), "encoding": encoding, "height": height} | (
        {"title": title} if title else {}
    )


CONFIG = {
    "background": "transparent",
    "view": {"stroke": None},
    "text": {"color": INK, "fontSize": 11},
    "title": {"color": INK, "anchor": "start", "fontSize": 12, "fontWeight": "normal", "frame": "group"},
    "axis": {
        "labelColor": INK,
        "titleColor": INK,
        "domainColor": SLATE,
        "gridColor": SLATE,
        "gridOpacity": 0.15,
        "labelFontSize": 11,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "ticks": False,
        "labelPadding": 5,
    },
}
