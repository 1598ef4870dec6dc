"""A chart as PNG and PDF, drawn by the same library as in the page."""

import vl_convert

from aesweep.charts import CONFIG, Draw, Spec
from aesweep.jobs import JobContext

WIDTH, MARGIN, WIDEST = 900, 60, 620
FONT = "Liberation Sans"
"""It comes with the library, so the files are the same on every machine."""


def _legend(marks: dict[str, Spec]) -> Spec:
    def scale(values: list[str]) -> Spec:
        return {"field": "label", "type": "nominal", "scale": {"domain": list(marks), "range": values}}

    colours = scale([mark["color"] for mark in marks.values()])
    shapes = scale([mark.get("shape", "M-1.5,-.2H1.5V.2H-1.5Z") for mark in marks.values()])
    legend = {
        "orient": "top",
        "title": None,
        "columns": 4,
        "labelLimit": 300,
        "symbolOpacity": 1,
        "labelFontSize": 11,
    }
    encoding = {"color": colours | {"legend": legend}, "shape": shapes, "x": {"value": 0}, "y": {"value": 0}}
    return {"data": {"values": []}, "mark": {"type": "point", "filled": True}, "encoding": encoding}


def draw(job: Draw, context: JobContext) -> dict[str, bytes]:
    chart = job.chart
    columns = min(chart.columns, len(chart.panels))
    panels: list[Spec] = [{"width": min(WIDEST, WIDTH // columns - MARGIN)} | each for each in chart.panels]
    if chart.legend:
        panels[0] = panels[0] | {"layer": [*panels[0]["layer"], _legend(chart.legend)]}
    spec = {"concat": panels, "columns": columns, "config": CONFIG | {"background": "white", "font": FONT}}
    svg = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
    return {"png": vl_convert.svg_to_png(svg, scale=2), "pdf": vl_convert.svg_to_pdf(svg)}
