"""The report's account of the detector."""

from typing import TYPE_CHECKING

import numpy as np

from aesweep.charts import COLOURS, FAINT, Chart, axis, line, panel
from aesweep.data.dataset import Arrays

if TYPE_CHECKING:  # A served model has no sweep, nor the libraries that read one.
    from aesweep.store.bundle import Bundle
    from aesweep.store.results import Results
    from aesweep.tasks.section import Section

GROUPS = {
    "val_scores": ("Rows that set the threshold", FAINT),
    "normal_scores": ("Normal test rows", COLOURS[1]),
    "anomaly_scores": ("Anomalies", COLOURS[0]),
}


def promise(found: Arrays) -> str:
    rate, rows = found["false_alarms"].item(), found["rows"].item() if "rows" in found else np.inf
    doubt = f" That rate is extrapolated from {rows:,} rows, and so is rough." * (rows < 1 / rate - 1)
    return (
        f"Scores above {found['threshold'].item():.4g} are flagged, as about {100 * rate:.3g}% of "
        f"normal rows will be.{doubt}"
    )


def section(results: Results, bundle: Bundle) -> Section:
    from aesweep.tasks.section import Section

    found = bundle.group("detector")
    sentences = [promise(found)]
    if "counts" in found:
        (caught, anomalies), (flagged, normal) = found["counts"].tolist()
        sentences.append(
            f"On the test split that catches {caught:,} of {anomalies:,} anomalies, and flags {flagged:,} of "
            f"{normal:,} normal rows."
        )
    if "roc" in found:
        sentences.append(
            f"Over all thresholds it has AUROC {found['test/auroc'][0]:.4f} and average precision "
            f"{found['test/average_precision'][0]:.4f}."
        )
    sentences.append("To catch more, or to be disturbed less, set another rate with aesweep calibrate.")
    shown = {key: style for key, style in GROUPS.items() if key in found}
    layers = [line(found[key], np.linspace(100, 0, len(found[key])), *shown[key]) for key in shown]
    layers.append(line(found["threshold"].repeat(2), [0, 100], "Threshold", dashed=True))
    scores = np.concatenate([found[key] for key in shown]).tolist()
    panels = [panel(axis("anomaly score", scores), axis("rows above it, %"), layers)]
    caption = "The share of rows that each threshold would flag."
    if "roc" in found:
        curves = [line([0, 1], [0, 1], colour=FAINT, dashed=True), line(*found["roc"])]
        panels.append(panel(axis("false alarm rate"), axis("share of anomalies caught"), curves))
        caption += " Beside it, the ROC curve."
    return Section("Anomalies", sentences, Chart(panels, caption, 2))
