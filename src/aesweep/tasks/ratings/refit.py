"""A sweep's recommender: its best trials, trained again on every rating, and averaged."""

from pathlib import Path
from pkgutil import resolve_name

from aesweep.data.ratings.known import Known
from aesweep.data.splitting import TRAIN
from aesweep.store.bundle import Bundle
from aesweep.store.records import Trial
from aesweep.store.results import Results

NEAR = 0.005
"""A finalist joins the winner if its error is within this share of the winner's."""


def runners_up(results: Results) -> list[Trial]:
    winner, *others = results.finalists
    return [t for t in others if t.scores["val/mse"] ** 0.5 <= winner.scores["val/mse"] ** 0.5 * (1 + NEAR)]


def on_all_ratings(bundle: Bundle, folder: Path) -> None:
    known, _ = Known.of(bundle.group("data"))
    resolve_name("aesweep.data.ratings.building.write_ratings")(folder, TRAIN, known.ratings, known)
