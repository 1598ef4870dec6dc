"""Filling a template into one file that needs no other, and may load none."""

import base64
import hashlib
import re
from collections.abc import Mapping
from concurrent.futures import Future
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from aesweep.charts import Chart, Draw, Drawing
from aesweep.files import atomic
from aesweep.jobs import JobContext
from aesweep.launchers.base import JobFailed, WorkerLost
from aesweep.report.inspections import Submit

PIXELS_PER_INCH = 120
_TEMPLATES = Environment(
    loader=PackageLoader("aesweep.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


class Figures:
    """Charts by name, being drawn wherever `submit` runs jobs."""

    def __init__(self, submit: Submit) -> None:
        self._submit = submit
        self._started: dict[str, tuple[Chart, Future[Drawing]]] = {}

    def start(self, charts: Mapping[str, Chart | None]) -> None:
        for name, chart in charts.items():
            if chart:
                self._started[name] = chart, self._submit(Draw(Path(), chart))

    def wait(self) -> dict[str, tuple[Chart, Drawing]]:
        drawn = {}
        for name, (chart, future) in self._started.items():
            try:
                drawn[name] = chart, future.result()
            except WorkerLost, JobFailed:
                drawn[name] = chart, Draw(Path(), chart).run(JobContext())
        return drawn


def write(path: Path, content: str | bytes) -> None:
    with atomic(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def render(template: str, drawn: Mapping[str, tuple[Chart, Drawing]], **values: object) -> str:
    figures = {
        name: {
            # Matplotlib has escaped the text. Ids repeat from one drawing to the next, and groups need none.
            "svg": Markup(re.sub(r'<g id="[^"]*"', "<g", drawing.svg)),
            "caption": chart.caption,
            "width": round(chart.width * PIXELS_PER_INCH),
        }
        for name, (chart, drawing) in drawn.items()
    }
    script = Markup(_TEMPLATES.get_template("page.js").render())
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return _TEMPLATES.get_template(template).render(figures=figures, script=script, digest=digest, **values)
