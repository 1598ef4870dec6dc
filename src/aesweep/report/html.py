"""Filling a template into one file that needs no other, and may load none."""

import base64
import contextlib
import hashlib
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from aesweep.charts import CONFIG, SHAPES, Chart
from aesweep.files import atomic

BUNDLES = Path("~/.cache/aesweep")
_TEMPLATES = Environment(
    loader=PackageLoader("aesweep.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


@cache
def _vega() -> str:
    """Bundling takes a second, so the account keeps it."""
    kept = BUNDLES.expanduser() / f"vega-{version('vl-convert-python')}.js"
    with contextlib.suppress(OSError):
        return kept.read_text("utf-8")
    import vl_convert

    bundle = vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed").replace("</script", "<\\/script")
    with contextlib.suppress(OSError):
        write(kept, bundle)
    return bundle


def write(path: Path, content: str | bytes) -> None:
    with atomic(path) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def render(
    template: str, scripts: tuple[str, ...], charts: Mapping[str, Chart | None], **values: object
) -> str:
    """`scripts` are files among the templates. Vega comes before them, if there is a chart."""
    drawn = {name: chart for name, chart in charts.items() if chart}
    sources = [*([_vega()] if drawn else []), *(_TEMPLATES.get_template(name).render() for name in scripts)]
    digests = [base64.b64encode(hashlib.sha256(source.encode()).digest()).decode() for source in sources]
    return _TEMPLATES.get_template(template).render(
        figures=drawn,
        scripts=list(map(Markup, sources)),
        digests=digests,
        config=CONFIG,
        shapes=SHAPES,
        **values,
    )
