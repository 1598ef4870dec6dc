"""`features`: a searchable page of each unit with the samples that excite it most."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from jinja2 import Environment

from aesweep.data.codec import Piece, Raw
from aesweep.data.dataset import Array
from aesweep.data_urls import data_url
from aesweep.errors import ConfigError
from aesweep.evaluation.inspection import pictures
from aesweep.files import atomic
from aesweep.tasks.dictionaries.verbs import sparse_codes
from aesweep.tasks.outputs import Target, writing
from aesweep.tasks.trained import Trained

MOST_TOP, LONGEST_TEXT, MOST_COLUMNS = 50, 400, 6


def _strongest(trained: Trained, raw: Raw, top: int) -> tuple[pd.DataFrame, Array]:
    """Each unit's `top` rows by unit and falling value, and the share of rows in which each unit fires."""
    kept, counts, done = None, np.zeros(trained.model.width), 0
    for piece, codes in sparse_codes(trained, raw):
        cells = codes.tocoo()
        found = pd.DataFrame({"unit": cells.col, "row": cells.row + np.int64(done), "value": cells.data})
        kept = (
            pd.concat([kept, found])
            .sort_values("value", ascending=False, kind="stable")
            .groupby("unit")
            .head(top)
        )
        counts, done = counts + np.bincount(cells.col, minlength=len(counts)), done + len(piece.rows)
    assert kept is not None
    return kept.sort_values("unit", kind="stable").reset_index(drop=True), counts / done


def _picture(trained: Trained, row: Array) -> str:
    pixels = pictures(torch.tensor(trained.fill(row[None]))[None], trained.model.domain)[0, 0]
    return data_url(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _shown(trained: Trained, piece: Piece, rows: Array) -> list[tuple[str, str]]:
    """The text and the picture of each of these rows."""
    columns = list(trained.codec.ids(piece).values())[:MOST_COLUMNS]
    return [
        (
            " · ".join(str(each[row])[:LONGEST_TEXT] for each in columns if pd.notna(each[row])),
            _picture(trained, piece.rows[row]) if trained.model.domain.is_image else "",
        )
        for row in rows
    ]


def features(
    trained: Trained, raw: Raw, output: Target | None = None, *, top: int = 8
) -> pd.DataFrame | None:
    """Each `unit` with the `row`, counted from 0, `value` and `text` of the samples that excite it most."""
    trained.require_code("show features")
    if not 0 < top <= MOST_TOP or (output and Path(output).suffix.lower() not in (".html", ".htm")):
        raise ConfigError(
            f"The page's name must end in .html, and it shows from 1 to {MOST_TOP} samples a unit."
        )
    strongest, shares = _strongest(trained, raw, top)
    wanted, samples, done = np.unique(strongest["row"]), dict[int, tuple[str, str]](), 0
    for piece in trained.codec.read(raw):
        own = wanted[(wanted >= done) & (wanted < done + len(piece.rows))]
        samples |= zip(own.tolist(), _shown(trained, piece, own - done), strict=True)
        done += len(piece.rows)
    if output is None:
        return strongest.assign(text=[samples[row][0] for row in strongest["row"]])
    units = []
    for _, rows in strongest.groupby("unit"):
        unit, values = int(rows["unit"].iloc[0]), [float(f"{value:.3g}") for value in rows["value"]]
        units.append([unit, float(f"{shares[unit]:.3g}"), rows["row"].tolist(), values])
    template = Environment(autoescape=True).from_string(
        Path(__file__).with_name("page.html").read_text("utf-8")
    )
    page = template.render(
        label=trained.bundle.label, rows=done, width=len(shares), units=units, samples=samples
    )
    with writing(output, raw) as path, atomic(path) as partial:
        partial.write_text(page, "utf-8")
    return None
