"""Sweeps written straight into a ledger, so that a report meets known effects and awkward outcomes."""

import json
import math
import random
import re
from dataclasses import asdict
from html.parser import HTMLParser

from aesweep.config.goal import Goal
from aesweep.config.space import Interval
from aesweep.data.dataset import Description
from aesweep.spec import Domain
from aesweep.store.cards import DataCard
from aesweep.store.folder import LEDGER, SweepFolder
from aesweep.store.ledger import Ledger
from aesweep.store.records import Replicate, Sweep, Trial
from aesweep.store.results import Results
from aesweep.tasks.registry import metrics_with

HOSTILE = '<img src=x onerror="window.hacked=1"></svg></script>$\\frac{$ | *a* _b_ & 100%'
DIMENSIONS = {
    "model.code_size": Interval(2, 64, log=True, whole=True),
    "model.l1_weight": Interval(1e-6, 1e-2, log=True, whole=False),
    "model.noise_factor": Interval(0.0, 0.6, log=False, whole=False),
}
EPOCHS = 10


def trial(number, point, state="COMPLETE", cause="", gain=0.0, **metrics):
    """A trial and its curve, on which the error falls by `gain` an epoch. A metric of None is absent."""
    size = point.get("model.code_size", 8)
    values = {"mse": 0.02, "noisy_mse": 0.03, "active_units": size, "dead_units": 0, "size": size} | metrics
    scores = {
        "model.code_size" if k == "size" else f"val/{k}": float(v) for k, v in values.items() if v is not None
    }
    last = {"COMPLETE": EPOCHS, "FAIL": 0}.get(state, 3)
    curve = [
        scores | {"epoch": epoch, "val/mse": scores["val/mse"] * (1 + gain * (last - epoch))}
        for epoch in range(1, last + 1)
    ]
    replicate = Replicate(0, epoch=last, finished=state == "COMPLETE", scores=curve[-1] if curve else {})
    rungs = {3: curve[2]} if curve else {}
    return Trial(number, point, "sparse", [replicate], 0.0, state, rungs=rungs, cause=cause), curve


def random_trials(count, seed=0):
    """The error depends most on the code size, a little on the noise factor, and not on the L1 weight."""
    draw = random.Random(seed)
    for number in range(count):
        size, noise = round(2 * 32 ** draw.random()), 0.6 * draw.random()
        point = dict(zip(DIMENSIONS, (size, 10 ** draw.uniform(-6, -2), noise), strict=True))
        error = 0.07 - 0.012 * math.log(size) + 0.1 * (noise - 0.3) ** 2 + draw.gauss(0, 0.0003)
        yield trial(number, point, "PRUNED" if size < 8 else "COMPLETE", gain=0.01, mse=error)


def made(trials, name="made", objectives=("val/mse",), dimensions=DIMENSIONS, finished=True, **fields):
    """It has no weights and no data."""
    trials, folder, goal = (
        list(trials),
        SweepFolder(name),
        Goal(tuple(objectives), metrics=metrics_with(None)),
    )
    complete = [each for each, _ in trials if each.state == "COMPLETE"]
    leaders = [complete[n].number for n in goal.leaders([each.scores for each in complete], 3)]
    pca = [0.1 / math.sqrt(1 + count) for count in range(65)]
    fields = {"data_name": "made-up", "fingerprint": "abc", "baselines": {"val/mse": pca}} | fields
    sweep = Sweep(
        name, "id", {}, dimensions, goal, len(trials), "gone", finalists=leaders * finished, **fields
    )
    configs = {each.number: {"evaluation": {"metrics": []}} for each, _ in trials}
    curves = {(each.number, 0): curve for each, curve in trials}
    Ledger.create(folder.path / LEDGER, sweep).commit(sweep, [each for each, _ in trials], configs, curves)
    card = DataCard(Description("made-up", "table", (1,)), Domain((1,), 0, 1))
    (folder.path / "data.json").write_text(json.dumps({"format": 2, **asdict(card)}))
    return Results(folder)


class Page(HTMLParser):
    """A page's tags, its text, and the text inside each element that has an id."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self._open = [], {"": ""}, []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag in ("section", "figure", "table", "tr"):
            self._open.append(dict(attributes).get("id"))
        if tag in ("td", "text"):
            self.handle_data(" ")

    def handle_endtag(self, tag):
        if tag in ("section", "figure", "table", "tr"):
            self._open.pop()

    def handle_data(self, data):
        if self.lasttag == "script" and data.startswith("{"):  # A chart, whose texts the browser shows.
            data = json.dumps(json.loads(data), ensure_ascii=False, separators=(",", ":")).replace(
                "\\\\", "\\"
            )
        for name in ("", *filter(None, self._open)):
            self.texts[name] = self.texts.get(name, "") + data

    def marked_trials(self):
        """Those that any chart has a mark for."""
        return set(map(int, re.findall(r'"trial":(\d+)', self.texts[""])))
