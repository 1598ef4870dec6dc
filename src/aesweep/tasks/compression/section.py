"""The report's account of size against quality."""

import numpy as np

from aesweep.charts import COLOURS, Chart, axis, dots, line, panel
from aesweep.store.bundle import Bundle
from aesweep.store.results import Results
from aesweep.tasks.section import Section
from aesweep.typesetting import Table


def section(results: Results, bundle: Bundle) -> Section:
    rates = bundle.group("rates")
    sizes, usual = rates["bytes"], np.abs(rates["coarseness"] - 1).argmin()
    if "psnr" in rates:
        quality, label, words = rates["psnr"], "PSNR, dB", f"{rates['psnr'][usual]:.1f} dB"
    else:
        quality, label = rates["mse"], "mean squared error"
        words = f"a {label} of {quality[usual]:.4g}"
    sentences = [
        f"A validation sample of {bundle.domain.features:,} values takes {sizes[usual]:.3g} bytes, at "
        f"{words}.",
        "Decompressing needs the model too, which takes "
        f"{sum(a.nbytes for a in bundle.arrays.values()) / 1e6:.2g} MB.",
    ]
    layers = [line(sizes, quality, colour=COLOURS[0]), dots(sizes, quality, colour=COLOURS[0], size=60)]
    caption = "The winner's measured size and quality, for each setting of --coarseness in the table."
    chart = Chart(
        [panel(axis("bytes per sample", sizes.tolist()), axis(label, quality.tolist()), layers)], caption
    )
    rows = [
        [f"{value:.4g}" for value in row] for row in zip(rates["coarseness"], sizes, quality, strict=True)
    ]
    return Section(
        "Compression", sentences, chart, Table(["coarseness", "bytes per sample", label], rows, [True] * 3)
    )
