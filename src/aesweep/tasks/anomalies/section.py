"""The report's account of the detector."""

import numpy as np

from aesweep.charts import COLOURS, FAINT, INK, Axis, Chart, Layer, Lines, Panel, is_wide
from aesweep.store.bundle import Bundle
from aesweep.store.results import Results
from aesweep.tasks.section import Section


def section(results: Results, bundle: Bundle) -> Section:
    found = bundle.group("detector")
    *others, last = map(str, bundle.card.trials)
    sentences = [
        f"The detector averages trials {', '.join(others)} and {last}."
        if others
        else f"The detector is trial {last}.",
        f"Scores above {found['threshold'][0]:.4g} are flagged, as about {found['false_alarms'][0]:.1%} of "
        "normal rows will be.",
    ]
    if "roc" in found:
        sentences.append(
            f"On the test split it has AUROC {found['test/auroc'][0]:.4f} and average precision "
            f"{found['test/average_precision'][0]:.4f}."
        )
    groups = {
        "val_scores": "Validation rows",
        "normal_scores": "Normal test rows",
        "anomaly_scores": "Anomalies",
    }
    layers: list[Layer] = [
        Lines([(found[key], np.linspace(100, 0, len(found[key])))], label, colour, 1.8)
        for (key, label), colour in zip(groups.items(), (FAINT, COLOURS[1], COLOURS[0]), strict=True)
        if key in found
    ]
    layers.append(Lines([(found["threshold"].repeat(2), [0, 100])], "Threshold", INK, dashed=True))
    scores = [float(score) for key in groups for score in found.get(key, ())]
    panels = [Panel(Axis("anomaly score", is_wide(scores)), Axis("rows above it, %"), layers)]
    caption = "The share of rows that each threshold would flag."
    if "roc" in found:
        roc = Lines([(found["roc"][0], found["roc"][1])], colour=INK)
        curves = [Lines([([0, 1], [0, 1])], colour=FAINT, dashed=True), roc]
        panels.append(Panel(Axis("false alarm rate"), Axis("share of anomalies caught"), curves))
        caption += " On the right, the ROC curve."
    return Section("Anomalies", sentences, Chart(panels, caption, 2, width=7.6, height=2.4))
