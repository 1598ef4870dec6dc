"""Reading format 1: each function gives what format 2 would have stored."""

import base64
import io
from typing import Any

import numpy as np

from aesweep.data.dataset import Arrays
from aesweep.metrics import Metric

type Json = dict[str, Any]

LEDGER_METRICS = {
    **dict.fromkeys(
        ("knn_accuracy", "linear_accuracy", "auroc", "average_precision", "coded_psnr"), Metric(maximize=True)
    ),
    "separation": Metric(maximize=True, denoising=True),
    "bytes": Metric(is_size=True),
    "coded_mse": Metric(),
}
"""The tasks' metrics, for a goal that was stored without them."""


def data_card(card: Json) -> tuple[Json, Arrays]:
    """Ratings were text inside the description."""
    domain, known = card.pop("domain"), card["codec"].pop("known", None)
    arrays = dict(np.load(io.BytesIO(base64.b64decode(known)))) if known else {}
    return {"description": card, "domain": domain}, arrays


def model(card: Json, arrays: Arrays) -> tuple[Json, Arrays]:
    """What fitting had found was JSON in the card, and the mixture lay on the quantiser's axes."""
    found, (data, known) = card["findings"], data_card(card["data"])
    tasks = {"anomaly": "detector", "compression": "compression"}
    task = tasks.get(card["task"], "ratings" if known else "anomalies" if "roc" in found else "codes")
    trials, rates = found.pop("members"), found.pop("rate_distortion", [{}])
    added = {f"data/{name}": array for name, array in known.items()}
    added |= {f"rates/{name}": np.array([point[name] for point in rates]) for name in rates[0]}
    added |= {
        f"detector/{k}": np.atleast_1d(v) for k, v in found.items() if k not in ("model_bytes", "threshold")
    }
    if "mixture/means" in arrays:
        axes = arrays["quantiser/backward"][: arrays["mixture/means"].shape[1]]
        added |= {"mixture/axes": axes, "mixture/centre": arrays["quantiser/centre"]}
    new = {"sweep": card["sweep"], "task": task, "trials": trials, "specs": card["members"], "data": data}
    return new, arrays | added
