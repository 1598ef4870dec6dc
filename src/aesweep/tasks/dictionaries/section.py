"""The report's account of a dictionary: dead units, how often each fires, and agreement between seeds."""

import numpy as np

from aesweep.charts import COLOURS, Chart, axis, line, panel
from aesweep.store.bundle import Bundle
from aesweep.store.results import Results
from aesweep.tasks.dictionaries.measures import nearest_cosines
from aesweep.tasks.section import Section
from aesweep.typesetting import Table

SAME, POINTS = 0.9, 200


def _front(results: Results) -> Table | None:
    keys = "model.code_size", "val/active_units", "val/explained_variance", "val/dead_units"
    trials = [trial for trial in results.complete if trial.scores.keys() >= set(keys)]
    found = sorted((*(trial.scores[key] for key in keys), trial.number) for trial in trials)
    cells = [
        [str(number), f"{units:,.0f}", f"{active:.1f}", f"{explained:.1%}", f"{dead / units:.1%}"]
        for units, active, explained, dead, number in found
    ]
    return (
        Table(["trial", "units", "active", "explained variance", "dead in validation"], cells, [True] * 5)
        if cells
        else None
    )


def section(results: Results, bundle: Bundle) -> Section:
    assert results.winner
    firing, trial = bundle.group("firing"), results.winner
    live = firing["shares"] > 0
    curves = {"share of rows in which it fires": np.sort(firing["shares"][live])[::-1]}
    sentences = [
        f"Of {len(live):,} units, {(~live).sum():,} ({(~live).mean():.1%}) never fire in "
        f"{firing['rows'].item():,} training rows."
    ]
    if live.any() and len(trial.finished_replicates) > 1:
        ours = bundle.group("member0")["network.directions"][0][live]
        theirs = results.folder.load(trial, trial.finished_replicates[-1]).weights["network.directions"][0]
        cosines = curves["cosine with the nearest unit of another seed"] = np.sort(
            nearest_cosines(ours, theirs)
        )[::-1]
        sentences.append(
            f"Another seed finds {(cosines > SAME).sum():,} of the live ones too, at a cosine "
            f"above {SAME}; the "
            f"median cosine is {np.median(cosines):.2f}. A unit that only one seed finds may be "
            "no real feature."
        )
    ranks = np.unique(np.linspace(0, live.sum() - 1, POINTS).astype(int))
    panels = [
        panel(
            axis("live units, in order"),
            axis("", log=not n),
            [line(ranks + 1, own[ranks], colour=COLOURS[1])],
            180,
            name,
        )
        for n, (name, own) in enumerate(curves.items())
        if live.any()
    ]
    return Section(
        "Dictionary", sentences, Chart(panels, "The winner's units.", 2) if panels else None, _front(results)
    )
