"""What a figure shows, as plain data that any worker can draw. `drawing.py` is the only code that plots."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import cycle

from aesweep.data.dataset import Array
from aesweep.jobs import Job

Numbers = Sequence[float] | Array

COLOURS = (
    *("#bd1f01", "#3f90da", "#ffa90e", "#832db6", "#92dadd"),
    *("#a96b59", "#e76300", "#b9ac70", "#717581", "#94a4a2"),
)
"""The ten of Petroff (2021), which stay apart under the common colour blindnesses."""
MARKERS = "*sD^vPXph<"
INK, SLATE, FAINT = "#1d2733", "#5b6878", "#aab3bf"
PAGE_INCHES = 9.4


def styles(count: int) -> list[tuple[str, str]]:
    """A colour and a marker for each of a few things, so that colour is never the only difference."""
    return [style for _, style in zip(range(count), cycle(zip(COLOURS, MARKERS, strict=True)), strict=False)]


@dataclass(frozen=True)
class Axis:
    label: str = ""
    log: bool = False
    ticks: dict[float, str] | None = None
    limits: tuple[float, float] | None = None
    whole: bool = False


@dataclass(frozen=True)
class Dots:
    x: Numbers
    y: Numbers
    label: str = ""
    colour: str = SLATE
    marker: str = "o"
    size: float = 16
    hollow: bool = False
    trials: Sequence[int] = ()
    """The trial behind each dot, whose row the page shows under the pointer."""
    margins: Numbers = ()
    """Half-widths of intervals on y."""
    dense: bool = False
    """Too many for a vector format."""


@dataclass(frozen=True)
class Lines:
    paths: Sequence[tuple[Numbers, Numbers]]
    label: str = ""
    colour: str = SLATE
    width: float = 1.3
    dashed: bool = False
    opacity: float = 1.0
    trials: Sequence[int] = ()


@dataclass(frozen=True)
class Level:
    y: float
    label: str
    colour: str = INK


@dataclass(frozen=True)
class Texts:
    x: Numbers
    y: Numbers
    texts: Sequence[str]


@dataclass(frozen=True)
class Picture:
    pixels: Array
    """Bytes [height, width, 3]."""


Layer = Dots | Lines | Level | Texts | Picture


@dataclass(frozen=True)
class Panel:
    x: Axis
    y: Axis
    layers: Sequence[Layer]
    title: str = ""


@dataclass(frozen=True)
class Chart:
    """A grid of panels under one legend. Sizes are in inches."""

    panels: Sequence[Panel]
    caption: str
    columns: int = 1
    width: float = PAGE_INCHES
    height: float = 3.2
    """Of one panel. Pictures keep their own shape."""
    paper: bool = True
    """Whether it is saved as PNG and PDF too."""


@dataclass(frozen=True)
class Drawing:
    svg: str
    files: dict[str, bytes] = field(default_factory=dict)
    """By suffix."""


@dataclass(frozen=True)
class Draw(Job[Drawing]):
    chart: Chart

    runner = "aesweep.report.drawing.run"


WIDE = 6
"""Values that span more than this ratio go on a log axis."""


def is_wide(values: Sequence[float]) -> bool:
    return bool(values) and 0 < WIDE * min(values) < max(values)


def metric_axis(key: str, values: Sequence[float]) -> Axis:
    return Axis(key, log=is_wide(values), whole=all(value == round(value) for value in values))


def spanned(layers: Sequence[Layer], x: str, y: str, title: str = "") -> Panel:
    """A panel whose axes suit the values that it holds."""
    paths = [(layer.x, layer.y) for layer in layers if isinstance(layer, Dots)]
    paths += [path for layer in layers if isinstance(layer, Lines) for path in layer.paths]
    xs, ys = ([float(value) for path in paths for value in path[side]] for side in (0, 1))
    return Panel(metric_axis(x, xs), metric_axis(y, ys), layers, title)
