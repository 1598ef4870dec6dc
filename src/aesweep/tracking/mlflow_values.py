"""Keys and values in the forms that MLflow accepts."""

import re
from collections.abc import Mapping

from mlflow.entities import Metric, Param, RunTag

from aesweep.metrics import Scores, is_metric
from aesweep.store.records import short

LONGEST_VALUE, LONGEST_NAME = 5000, 240


def _key(text: str) -> str:
    return re.sub(r"[^\w.\- ]", "_", text)[:LONGEST_NAME]


def _text(value: object) -> str:
    return (repr(value) if isinstance(value, float) else short(value))[:LONGEST_VALUE]


def as_params(values: Mapping[str, object]) -> list[Param]:
    """Cut to MLflow's limits; `config.yaml` has them whole."""
    return [Param(key, value) for key, value in {_key(k): _text(v) for k, v in values.items()}.items()]


def as_tags(values: Mapping[str, object]) -> list[RunTag]:
    return [RunTag(_key(key), _text(value)) for key, value in values.items()]


def metric_key(text: str) -> str:
    """MLflow wants one that is a plain relative path."""
    return "/".join(_key(part) if part.strip(".") else "_" for part in text.split("/"))[:LONGEST_NAME]


def searched_metric(key: str) -> str:
    """Short enough for a column's heading."""
    return metric_key(key.removeprefix("model."))


def as_metrics(scores: Scores, stamp: int, step: int, model_id: str | None = None) -> list[Metric]:
    return [
        Metric(metric_key(key), value, stamp, step, model_id)
        for key, value in scores.items()
        if is_metric(key)
    ]
