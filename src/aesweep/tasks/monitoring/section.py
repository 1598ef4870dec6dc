"""The report's account of a monitor: its promise, how it fared, and the timeline."""

from typing import TYPE_CHECKING

from aesweep.charts import COLOURS, FAINT, Chart, Spec, axis, layer, line, panel
from aesweep.data.dataset import Array, Arrays
from aesweep.typesetting import Table

if TYPE_CHECKING:  # A served model has no sweep, nor the libraries that read one.
    from aesweep.store.bundle import Bundle
    from aesweep.store.results import Results
    from aesweep.tasks.section import Section

BROKEN = 3
"""The promise has failed if later rows are flagged this many times as often."""
ALARMS = ("This monitor", "Rolling z-score", "Always on")


def promise(found: Arrays) -> str:
    rate, count = found["rate"].item(), found["independent"].item()
    said = f"Scores above {found['threshold'].item():.4g} are flagged"
    if count < 1 / rate:
        said += (
            f". The history is too short to promise a false-alarm rate: it is worth {count:,.0f} "
            "independent rows, "
            f"and {100 * rate:.3g}% would take {1 / rate:,.0f}."
        )
    else:
        said += f", as at most about {100 * rate:.3g}% of normal rows should be."
    flagged, later = found["later"].tolist() if "later" in found else (0, 0)
    if later:
        kind = "normal rows" if "judged" in found else "rows"
        said += f" Of {later:,} later {kind} it flags {flagged:,} ({flagged / later:.1%})."
        if flagged > BROKEN * max(1, rate * later):
            said += (
                " Unless those are real incidents, expect that many: train or calibrate on a longer history."
            )
    return said


def _judged(rows: Array) -> Table:
    header = [
        "alarm",
        "F1",
        "false alarms",
        "missed alarms",
        "incidents caught",
        "false incidents",
        "delay, rows",
    ]
    cells = [
        [
            name,
            f"{f1:.3f}",
            f"{false:.1%}",
            f"{missed:.1%}",
            f"{caught:.0f} of {known:.0f}",
            f"{wrong:.0f}",
            f"{delay:g}" * bool(caught),
        ]
        for name, (f1, false, missed, caught, known, wrong, delay) in zip(ALARMS, rows, strict=True)
    ]
    return Table(header, cells, [False] + [True] * 6)


def _timeline(found: Arrays, names: tuple[str, ...], threshold: float) -> Chart:
    def places(values: Array) -> list[int]:
        return [round(value * (1000 if found["dated"].item() else 1)) for value in values.tolist()]

    def bands(spans: Array, label: str, colour: str, opacity: float) -> list[Spec]:
        mark = {
            "type": "rect",
            "color": colour,
            "opacity": opacity,
            "shape": "square",
            "stroke": colour,
            "clip": True,
        }
        drawn = layer(mark, label, x=places(spans[:, 0]), x2=places(spans[:, 1]))
        return [
            drawn | {"encoding": {"x2": {"field": "x2"}, "y": {"value": 0}, "y2": {"value": "height"}}}
        ] * bool(len(spans))

    at = places(found["at"])
    x = (
        {"type": "temporal", "title": None, "scale": {"type": "utc"}, "axis": {"tickCount": 6}}
        if found["dated"].item()
        else axis("row")
    )
    behind = [
        *bands(found["later"], "Later rows, never trained on", FAINT, 0.15),
        *bands(found["labelled"], "Known incident", COLOURS[2], 0.3),
        *bands(found["flagged"], "Flagged", COLOURS[0], 0.25),
    ]
    scores = [
        line(at, found["scores"].clip(1e-3), "Score", COLOURS[1], 1),
        line([at[0], at[-1]], [threshold] * 2, "Threshold", dashed=True),
    ]
    panels = [panel(x, axis("score", log=True), [*behind, *scores], 200)]
    for sensor, values, rebuilt in zip(found["sensors"], found["values"].T, found["rebuilt"].T, strict=True):
        lines = [line(at, values, "Sensor", width=1), line(at, rebuilt, "Its reconstruction", COLOURS[4], 1)]
        panels.append(panel(x, axis(""), [*behind, *lines], 110, names[sensor]))
    caption = (
        "The score, and the sensors most to blame. Scroll with Shift to zoom, drag to move, and "
        "double-click to see all."
    )
    return Chart(panels, caption, zooms=True)


def section(results: Results, bundle: Bundle) -> Section:
    from aesweep.tasks.section import Section

    found, drawn = bundle.group("monitor"), bundle.group("monitor/timeline")
    sentences, table = [promise(found)], _judged(found["judged"]) if "judged" in found else None
    if table:
        ours, rolling, always = found["judged"][:, 0]
        sentences.append(
            f"On the later rows its F1 is {ours:.2f}, beside {rolling:.2f} for a rolling z-score "
            f"and {always:.2f} for an "
            f"alarm that is always on. It catches {table.rows[0][4]} incidents."
        )
    chart = (
        _timeline(drawn, bundle.card.data.description.columns, found["threshold"].item()) if drawn else None
    )
    return Section("Monitoring", sentences, chart, table)
