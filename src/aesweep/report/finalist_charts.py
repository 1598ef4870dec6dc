"""Charts and pictures of what the finalists do with the same samples."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aesweep.analysis.scales import clipped, wrapped
from aesweep.charts import COLOURS, FAINT, Chart, Spec, axis, dots, layer, line, names, panel, styles
from aesweep.data.dataset import Array
from aesweep.data_urls import data_url
from aesweep.evaluation.jobs import Inspection
from aesweep.metrics import CODE_SIZE
from aesweep.report.search_charts import label_of, name_of
from aesweep.store.records import Trial
from aesweep.store.results import Results

MOST_COLUMNS, MOST_CODES = 30, 1000
STRIP_WIDTH, CAPTION_HEIGHT = 340, 20
FULL_ERROR = 0.5
"""The share of the pixels' range at which an error is drawn darkest."""
SHADES = np.array([[247, 247, 247], [255, 169, 14], [189, 31, 1], [40, 10, 30]])


@dataclass(frozen=True)
class Sheet:
    """A picture for the page."""

    title: str
    png: str
    """As a data URL."""

    @classmethod
    def of(cls, title: str, pictures: Array) -> Sheet:
        return cls(title, data_url(mosaic(pictures)))


def _strips(title: str, strips: dict[str, Array]) -> Spec:
    """Rows of pictures [columns, H, W, 1 or 3], each under its name."""
    pixels = [mosaic(strip[None]) for strip in strips.values()]
    height = min(90, round(STRIP_WIDTH * pixels[0].shape[0] / pixels[0].shape[1]))
    tops = [n * (height + CAPTION_HEIGHT) + CAPTION_HEIGHT for n in range(len(strips))]
    corner = {"align": "left", "aria": False, "x": 0}
    image = {"type": "image", "width": STRIP_WIDTH, "height": height, "baseline": "top", "smooth": False}
    pictures = layer(image | corner, y=tops, url=map(data_url, pixels)) | {
        "encoding": {"url": {"field": "url"}}
    }
    labels = layer(
        {"type": "text", "baseline": "bottom", "dy": -2, "limit": STRIP_WIDTH} | corner, y=tops, text=strips
    )
    place = {"y": {"field": "y", "type": "quantitative", "scale": None}}
    return {
        "layer": [pictures, labels],
        "encoding": place,
        "title": title,
        "width": STRIP_WIDTH,
        "height": tops[-1] + height,
    }


def mosaic(pictures: Array) -> Array:
    """[rows, columns, H, W, 1 or 3] -> [height, width, 3], with white lines between the pictures."""
    zoom = max(1, 24 // max(pictures.shape[2:4]))
    large = pictures.repeat(zoom, 2).repeat(zoom, 3).repeat(3 // pictures.shape[4], 4)
    framed = np.pad(large, [(0, 0), (0, 0), (0, 1), (0, 1), (0, 0)], constant_values=255)
    return np.concatenate(np.concatenate(framed, axis=1), axis=1)


def _errors(pictures: Array, originals: Array) -> Array:
    shade = np.abs(pictures.astype(float) - originals).mean(-1) / (255 * FULL_ERROR)
    stops = np.linspace(0, 1, len(SHADES))
    return np.stack([np.interp(shade, stops, channel) for channel in SHADES.T], -1).astype(np.uint8)


class FinalistCharts:
    def __init__(
        self,
        results: Results,
        inspections: list[tuple[Trial, Inspection]],
        classes: Sequence[str],
        columns: Sequence[str],
    ) -> None:
        self.results, self.inspections, self.classes, self.columns = results, inspections, classes, columns
        numbers = [trial.number for trial in results.finalists]
        self.styles = dict(zip(numbers, styles(len(numbers)), strict=True))

    def all(self) -> dict[str, Chart | None]:
        return {
            "codes": self.codes(),
            "samples": self.samples(),
            "columns": self.column_errors(),
            "rates": self.rates(),
        }

    def _having(self, name: str) -> list[tuple[Trial, Inspection]]:
        return [(trial, inspection) for trial, inspection in self.inspections if name in inspection]

    def sheets(self, name: str) -> list[Sheet]:
        return [
            Sheet.of(f"{name_of(t, self.results)}: {t.settings}", inspection[name])
            for t, inspection in self._having(name)
        ]

    def samples(self) -> Chart | None:
        if not (inspections := self._having("samples")):
            return None
        first, panels = inspections[0][1]["samples"], []
        for row, title in ((0, "From the original"), (2, "From a corrupted copy")):
            outputs = {trial.number: inspection["samples"][row + 1] for trial, inspection in inspections}
            strips = {"Input": first[row]}
            strips |= {f"{name_of(t, self.results)}: {t.settings}": outputs[t.number] for t, _ in inspections}
            strips |= {
                f"Error of trial {number}": _errors(output, first[0]) for number, output in outputs.items()
            }
            panels.append(_strips(title, strips))
        caption = (
            "The same validation samples through every finalist. Errors are measured from the original, and "
            f"are darkest at {FULL_ERROR:.0%} of the pixels' range."
        )
        return Chart(panels, caption, 2)

    def column_errors(self) -> Chart | None:
        if not (inspections := self._having("column_errors")):
            return None
        errors = np.stack([inspection["column_errors"] for _, inspection in inspections])
        known = np.flatnonzero(np.isfinite(errors[0]))
        order = known[np.argsort(-errors[0, known], kind="stable")][:MOST_COLUMNS]
        labels = [self.columns[n] if self.columns else str(n) for n in order]
        labels = [f"column {label}" if label.isdecimal() else label for label in labels]
        layers = [
            dots(row[order], labels, label_of(trial, self.results), *self.styles[trial.number], 50)
            for (trial, _), row in zip(inspections, errors, strict=True)
        ]
        x = axis(
            "mean squared error, in the model's scaled units",
            np.nan_to_num(errors[:, order]).ravel().tolist(),
        )
        caption = (
            "Validation error by column. On a standardised column, always guessing the mean scores about 1."
        )
        caption += f" These are the worst {len(order)} of {len(known)}." if len(known) > len(order) else ""
        return Chart([panel(x, names("", labels, grid=True), layers, 18 * len(order))], caption)

    def _classes(self, codes: Array, labels: Array | None) -> list[Spec]:
        """The most frequent classes in colour, each with its number at its median."""
        size = 9 if len(codes) > 500 else 20
        if labels is None or not self.classes or labels.min() == labels.max():
            return [dots(codes[:, 0], codes[:, 1], colour=COLOURS[1], size=size)]
        named = sorted(label for label, _ in Counter(labels[labels >= 0].tolist()).most_common(len(COLOURS)))
        others, groups = codes[~np.isin(labels, named)], [codes[labels == label] for label in named]
        layers = [dots(others[:, 0], others[:, 1], "Others", FAINT, size=size)] if len(others) else []
        for label, group, colour in zip(named, groups, COLOURS, strict=False):
            name = clipped(self.classes[label], 40)
            layers.append(
                dots(
                    group[:, 0],
                    group[:, 1],
                    name if name == str(label) else f"{label}: {name}",
                    colour,
                    size=size,
                )
            )
        x, y = np.array([np.median(group, axis=0) for group in groups]).T
        return [
            *layers,
            layer({"type": "text", "fontWeight": "bold", "fontSize": 13}, x=x, y=y, text=map(str, named)),
        ]

    def codes(self) -> Chart | None:
        if not (inspections := self._having("codes")):
            return None
        panels, step = [], -(-len(inspections[0][1]["codes"]) // MOST_CODES)
        for trial, inspection in inspections:
            units, codes, labels = (
                int(trial.scores[CODE_SIZE]),
                inspection["codes"][::step],
                inspection.get("labels"),
            )
            x, y = axis("unit 1"), axis("unit 2" if units > 1 else "samples, in order")
            if "explained" in inspection:
                x, y = (
                    axis(f"{units} units projected by PCA ({inspection['explained'][0]:.0%} of variance)"),
                    axis(""),
                )
            elif units == 1:  # Spread out, or all would lie on one line.
                codes = np.column_stack([codes[:, 0], range(len(codes))])
            title = [name_of(trial, self.results), *wrapped(trial.settings, 48, 2).splitlines()]
            panels.append(
                panel(x, y, self._classes(codes, None if labels is None else labels[::step]), 260, title)
            )
        caption = f"The codes of {len(codes):,} validation samples."
        caption += " Labels colour them; training never saw the labels." * (len(panels[0]["layer"]) > 1)
        return Chart(panels, caption, 2 if len(panels) == 4 else 3)

    def rates(self) -> Chart | None:
        layers = []
        for trial, inspection in self._having("rates"):
            rates = 100 * np.sort(inspection["rates"])[::-1]
            units = np.unique(np.geomspace(1, len(rates), 400).round().astype(int))
            layers.append(
                line(units, rates[units - 1], label_of(trial, self.results), self.styles[trial.number][0])
            )
        drawn = panel(axis("unit, the busiest first", [1]), axis("active, % of samples"), layers, 180)
        return Chart([drawn], "How often each code unit is not zero.", paper=False) if layers else None
