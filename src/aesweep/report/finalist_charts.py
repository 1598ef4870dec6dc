"""Charts and pictures of what the finalists do with the same samples."""

import base64
import io
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from aesweep.analysis.scales import clipped, wrapped
from aesweep.charts import (
    COLOURS,
    FAINT,
    PAGE_INCHES,
    Axis,
    Chart,
    Dots,
    Layer,
    Lines,
    Panel,
    Picture,
    Texts,
    is_wide,
    styles,
)
from aesweep.data.dataset import Array
from aesweep.evaluation.jobs import Inspection
from aesweep.metrics import CODE_SIZE
from aesweep.report.search_charts import SHORT_SETTINGS, label_of, name_of
from aesweep.store.records import Trial
from aesweep.store.results import Results

MOST_COLUMNS = 30
FULL_ERROR = 0.5
"""The share of the pixels' range at which an error is drawn darkest."""
SHADES = np.array([[247, 247, 247], [255, 169, 14], [189, 31, 1], [40, 10, 30]])


@dataclass(frozen=True)
class Sheet:
    """A picture for the page."""

    title: str
    png: str
    """In Base64."""

    @classmethod
    def of(cls, title: str, pictures: Array) -> Sheet:
        buffer = io.BytesIO()
        Image.fromarray(mosaic(pictures)).save(buffer, "png", compress_level=3)
        return cls(title, base64.b64encode(buffer.getvalue()).decode())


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

    def _title(self, trial: Trial, letters: int, lines: int) -> str:
        return f"{name_of(trial, self.results)}\n{wrapped(trial.settings, letters, lines)}"

    def samples(self) -> Chart | None:
        if not (inspections := self._having("samples")):
            return None
        originals = inspections[0][1]["samples"][0]
        names = ["Input", *(self._title(trial, SHORT_SETTINGS, 1) for trial, _ in inspections)]
        names = [name if "…" not in name else name.partition("\n")[0] for name in names]
        names += [f"Error of trial {trial.number}" for trial, _ in inspections]
        panels = []
        for row, title in ((0, "From the original"), (2, "From a corrupted copy")):
            outputs = np.stack([inspection["samples"][row + 1] for _, inspection in inspections])
            shown = np.concatenate([inspections[0][1]["samples"][row][None], outputs])
            pixels = np.concatenate([mosaic(shown), mosaic(_errors(outputs, originals))])
            ticks = {(n + 0.5) * len(pixels) / len(names): name for n, name in enumerate(names)}
            panels.append(Panel(Axis(ticks={}), Axis(ticks={} if row else ticks), [Picture(pixels)], title))
        caption = (
            "The same validation samples through every finalist. Errors are measured from the original, and "
            f"are darkest at {FULL_ERROR:.0%} of the pixels' range."
        )
        columns = max(4, len(originals))
        return Chart(panels, caption, 2, min(PAGE_INCHES, 1.8 + 0.8 * columns))

    def column_errors(self) -> Chart | None:
        if not (inspections := self._having("column_errors")):
            return None
        errors = np.stack([inspection["column_errors"] for _, inspection in inspections])
        known = np.flatnonzero(np.isfinite(errors[0]))
        order = known[np.argsort(-errors[0, known], kind="stable")][:MOST_COLUMNS]
        names = [clipped(self.columns[n], 34) if self.columns else str(n) for n in order]
        names = [f"column {name}" if name.isdecimal() else name for name in names]
        layers = [
            Dots(row[order], range(len(order)), label_of(trial, self.results), *self.styles[trial.number], 26)
            for (trial, _), row in zip(inspections, errors, strict=True)
        ]
        x = Axis(
            "mean squared error, in the model's scaled units", is_wide(errors[:, order].ravel().tolist())
        )
        y = Axis(ticks=dict(enumerate(names)), limits=(len(order) - 0.5, -0.5))
        caption = (
            "Validation error by column. On a standardised column, always guessing the mean scores about 1."
        )
        caption += f" These are the worst {len(order)} of {len(known)}." if len(known) > len(order) else ""
        return Chart([Panel(x, y, layers)], caption, width=7.6, height=max(0.8, 0.17 * len(order)))

    def _classes(self, inspection: Inspection) -> list[Layer]:
        """The most frequent classes in colour, each with its number at its median."""
        codes, labels = inspection["codes"], inspection.get("labels")
        plain = Dots(
            codes[:, 0], codes[:, 1], colour=COLOURS[1], size=3 if len(codes) > 500 else 9, dense=True
        )
        if labels is None or not self.classes or labels.min() == labels.max():
            return [plain]
        named = sorted(label for label, _ in Counter(labels[labels >= 0].tolist()).most_common(len(COLOURS)))
        others = codes[~np.isin(labels, named)]
        layers: list[Layer] = []
        if len(others):
            layers.append(replace(plain, x=others[:, 0], y=others[:, 1], label="Others", colour="#d5dae1"))
        groups = [codes[labels == label] for label in named]
        for label, group, colour in zip(named, groups, COLOURS, strict=False):
            name = clipped(self.classes[label], 40 if len(named) < 4 else 22)
            legend = name if name == str(label) else f"{label}: {name}"
            layers.append(replace(plain, x=group[:, 0], y=group[:, 1], label=legend, colour=colour))
        medians = np.array([np.median(group, axis=0) for group in groups])
        return [*layers, Texts(medians[:, 0], medians[:, 1], list(map(str, named)))]

    def codes(self) -> Chart | None:
        if not (inspections := self._having("codes")):
            return None
        columns = len(inspections) if len(inspections) <= 3 else 2 if len(inspections) == 4 else 3
        width = PAGE_INCHES if columns == 3 else 4.2 * columns + 0.8 * (columns == 1)
        panels = []
        for trial, inspection in inspections:
            units = int(trial.scores[CODE_SIZE])
            x, y = Axis("unit 1"), Axis("unit 2") if units > 1 else Axis("samples, in order", ticks={})
            if "explained" in inspection:
                label = f"{units} units projected by PCA ({inspection['explained'][0]:.0%} of variance)"
                x, y = Axis(label, ticks={}), Axis(ticks={})
            elif units == 1:  # Spread out, or all would lie on one line.
                inspection = inspection | {
                    "codes": np.column_stack([inspection["codes"][:, 0], range(len(inspection["codes"]))])
                }
            panels.append(
                Panel(x, y, self._classes(inspection), self._title(trial, int(13 * width / columns), 2))
            )
        caption = f"The codes of {len(inspections[0][1]['codes']):,} validation samples."
        caption += " Labels colour them; training never saw the labels." if len(panels[0].layers) > 1 else ""
        return Chart(panels, caption, columns, width, 2.7)

    def rates(self) -> Chart | None:
        if not (inspections := self._having("rates")):
            return None
        layers: list[Layer] = []
        for trial, inspection in inspections:
            rates = 100 * np.sort(inspection["rates"])[::-1]
            steps = np.arange(len(rates) + 1).repeat(2)[1:-1] + 0.5, rates.repeat(2)
            layers.append(Lines([steps], label_of(trial, self.results), self.styles[trial.number][0], 1.6))
        floor = Lines(
            [([0.5, max(len(inspection["rates"]) for _, inspection in inspections) + 0.5], [0, 0])],
            colour=FAINT,
        )
        panel = Panel(
            Axis("unit, the busiest first", whole=True), Axis("active, % of samples"), [floor, *layers]
        )
        return Chart([panel], "How often each code unit is not zero.", width=7.6, height=1.8, paper=False)
