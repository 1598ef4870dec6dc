"""Getting between a user's code and Lightning, under both of its package names, in a worker's process."""

import json
import shutil
from collections.abc import Callable, Mapping
from functools import cache, wraps
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import yaml

from aesweep.trainables.lightning.trial import Trial

PACKAGES = ("pytorch_lightning", "lightning.pytorch")


@cache
def intercept() -> None:
    """Before the user's code is imported, so that the names it imports are ours."""
    for name in (name for name in PACKAGES if find_spec(name.partition(".")[0])):
        package = import_module(name)
        for verb in ("fit", "validate", "test", "predict"):
            setattr(package.Trainer, verb, _through_the_trial(getattr(package.Trainer, verb)))
        stand_in = type("MLFlowLogger", (TrialLogger, package.loggers.MLFlowLogger), {})
        package.loggers.MLFlowLogger = package.loggers.mlflow.MLFlowLogger = stand_in


def _through_the_trial(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def call(*arguments: Any, **keywords: Any) -> Any:
        return (
            Trial.current.call(method, *arguments, **keywords)
            if Trial.current
            else method(*arguments, **keywords)
        )

    return call


class TrialLogger:
    """Takes the place of `MLFlowLogger`, so that what it is given reaches the trial's one run."""

    name = experiment_id = "aesweep"
    version = run_id = "trial"
    save_dir = None

    def __init__(self, *_: object, **__: object) -> None:
        self.experiment = TrialClient()

    experiment: Any = None

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        if Trial.current:
            Trial.current.logged.update(metrics)

    def log_hyperparams(self, *_: object, **__: object) -> None:
        """The run has the whole config."""

    def finalize(self, *_: object, **__: object) -> None:
        """The coordinator ends the run."""

    def after_save_checkpoint(self, *_: object, **__: object) -> None:
        """Only the winner's is kept."""


class TrialClient:
    """MLflow's client, for the calls that modules make on `logger.experiment`."""

    def _place(self, *parts: str | None) -> Path:
        assert Trial.current
        path = Trial.current.artifacts.joinpath(*filter(None, parts))
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def log_metric(self, run_id: str, key: str, value: float, *_: object, **__: object) -> None:
        assert Trial.current
        Trial.current.logged[key] = value

    def log_artifact(self, run_id: str, local_path: str, artifact_path: str | None = None) -> None:
        shutil.copyfile(local_path, self._place(artifact_path, Path(local_path).name))

    def log_artifacts(self, run_id: str, local_dir: str, artifact_path: str | None = None) -> None:
        shutil.copytree(local_dir, self._place(artifact_path), dirs_exist_ok=True)

    def log_text(self, run_id: str, text: str, artifact_file: str) -> None:
        self._place(artifact_file).write_text(text, "utf-8")

    def log_dict(self, run_id: str, dictionary: dict[str, Any], artifact_file: str) -> None:
        dump = yaml.safe_dump if artifact_file.endswith((".yml", ".yaml")) else json.dumps
        self.log_text(run_id, dump(dictionary), artifact_file)

    def log_figure(self, run_id: str, figure: Any, artifact_file: str, **_: object) -> None:
        (figure.savefig if hasattr(figure, "savefig") else figure.write_html)(self._place(artifact_file))

    def log_image(
        self,
        run_id: str,
        image: Any,
        artifact_file: str | None = None,
        key: str = "image",
        step: int = 0,
        **_: object,
    ) -> None:
        from mlflow import Image

        Image(image).save(str(self._place(artifact_file or f"{key}-{step}.png")))

    def __getattr__(self, name: str) -> Callable[..., None]:
        if not name.startswith(("log_", "set_")):
            raise AttributeError(f"In a sweep, an MLFlowLogger's experiment can only log. It has no {name}.")
        return lambda *_, **__: print(f"aesweep: {name} does not reach the trial's run.")
