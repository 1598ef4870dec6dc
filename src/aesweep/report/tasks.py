"""The page's sections for what the winner is to be used for."""

import shlex
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from aesweep.inference.bundle import Bundle
from aesweep.report.chart import COLOURS, FAINT, INK, Axis, Chart, Dots, Layer, Lines, Panel
from aesweep.report.scales import is_wide
from aesweep.report.search_charts import spanned
from aesweep.report.tables import Table, biases_alone, figure
from aesweep.store.results import Results

Findings = dict[str, Any]


@dataclass(frozen=True)
class Task:
    name: str
    """Also that of its chart."""
    title: str
    verb: str
    """The command that uses the winner, with {} for the sweep's name."""
    sentences: list[str] = field(default_factory=list)
    chart: Chart | None = None
    table: Table | None = None

    def command(self, results: Results) -> str:
        return f"aesweep {self.verb.format(shlex.quote(results.sweep.name))}"


def task_of(results: Results, bundle: Bundle | None) -> Task:
    """Without the winner's bundle, as before a sweep's end, it has no section."""
    if bundle and bundle.card["data"]["kind"] == "ratings":
        return _recommendation(results)
    if bundle and "threshold" in (findings := bundle.card["findings"]):
        if bundle.card["task"] == "anomaly" or "roc" in findings:
            return _anomalies(findings)
        if "rate_distortion" in findings:
            return _compression(findings, bundle.domain.features)
    if results.winner and "val/active_units" not in results.winner.scores:
        return Task("denoising", "", "denoise {} INPUT -o OUTPUT")
    return Task("features", "", "encode {} INPUT -o codes.csv")


def _anomalies(findings: Findings) -> Task:
    *others, last = map(str, findings["members"])
    sentences = [
        f"The detector averages trials {', '.join(others)} and {last}."
        if others
        else f"The detector is trial {last}.",
        f"Scores above {findings['threshold']:.4g} are flagged, as about {findings['false_alarms']:.1%} of "
        "normal rows will be.",
    ]
    if "roc" in findings:
        sentences.append(
            f"On the test split it has AUROC {findings['test/auroc']:.4f} and average precision "
            f"{findings['test/average_precision']:.4f}."
        )
    groups = {
        "val_scores": "Validation rows",
        "normal_scores": "Normal test rows",
        "anomaly_scores": "Anomalies",
    }
    layers: list[Layer] = [
        Lines([(findings[key], np.linspace(100, 0, len(findings[key])))], label, colour, 1.8)
        for (key, label), colour in zip(groups.items(), (FAINT, COLOURS[1], COLOURS[0]), strict=True)
        if key in findings
    ]
    layers.append(Lines([([findings["threshold"]] * 2, [0, 100])], "Threshold", INK, dashed=True))
    scores = [score for key in groups for score in findings.get(key, ())]
    panels = [Panel(Axis("anomaly score", is_wide(scores)), Axis("rows above it, %"), layers)]
    caption = "The share of rows that each threshold would flag."
    if "roc" in findings:
        curves = [Lines([([0, 1], [0, 1])], colour=FAINT, dashed=True), Lines([findings["roc"]], colour=INK)]
        panels.append(Panel(Axis("false alarm rate"), Axis("share of anomalies caught"), curves))
        caption += " On the right, the ROC curve."
    chart = Chart(panels, caption, 2, width=7.6, height=2.4)
    return Task("anomalies", "Anomalies", "score {} INPUT -o scores.csv", sentences, chart)


def _compression(findings: Findings, features: int) -> Task:
    points = findings["rate_distortion"]
    quality, label = ("psnr", "PSNR, dB") if "psnr" in points[0] else ("mse", "mean squared error")
    usual = min(points, key=lambda point: abs(point["coarseness"] - 1))
    sentences = [
        f"A validation sample of {features:,} values takes {usual['bytes']:.3g} bytes, at "
        + (
            f"{usual['psnr']:.1f} dB."
            if quality == "psnr"
            else f"a mean squared error of {usual['mse']:.4g}."
        ),
        f"Decompressing needs the model too, which takes {findings['model_bytes'] / 1e6:.2g} MB.",
    ]
    path = [point["bytes"] for point in points], [point[quality] for point in points]
    layers: list[Layer] = [Lines([path], colour=COLOURS[0]), Dots(*path, colour=COLOURS[0], size=30)]
    caption = "The winner's measured size and quality, for each setting of --coarseness in the table."
    chart = Chart([spanned(layers, "bytes per sample", label)], caption, width=7.6, height=2.2)
    rows = [[f"{p['coarseness']:g}", f"{p['bytes']:.4g}", f"{p[quality]:.4g}"] for p in points]
    table = Table(["coarseness", "bytes per sample", label], rows, [True] * 3)
    return Task("compression", "Compression", "compress {} INPUT -o OUTPUT", sentences, chart, table)


def _recommendation(results: Results) -> Task:
    winner, biases = results.finalists[0], biases_alone(results)
    sentences = [
        f"On the {word} ratings the winner's RMSE is {shown}; biases alone have {biases[key]:#.4g}."
        for word, key in (("validation", "val/rmse"), ("test", "test/rmse"))
        if key in biases and (shown := figure(winner, key))
    ]
    return Task("recommendation", "Recommendation", "recommend {} --user ID", sentences)
