"""The model as MLflow loads it. MLflow imports this module by name, so nothing is pickled."""

from pathlib import Path
from typing import Any

from aesweep.errors import AesweepError, suggest
from aesweep.inference.bundle import Bundle


def verbs(bundle: Bundle) -> tuple[str, ...]:
    """What the `output` parameter may ask for, the default first."""
    if bundle.card["data"]["kind"] == "ratings":
        return ("predict",)
    first = "score" if bundle.card["task"] == "anomaly" else "reconstruct"
    return tuple(dict.fromkeys([first, "reconstruct", "denoise", "encode", "score"]))


class Served:
    def __init__(self, folder: Path) -> None:
        from aesweep.inference.model import Model

        self.model = Model(Bundle.load(folder))

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> Any:
        from mlflow.exceptions import MlflowException

        known = verbs(self.model.bundle)
        verb = (params or {}).get("output", known[0])
        try:
            if verb not in known:
                raise AesweepError(f"There is no output '{verb}'. {suggest(verb, known)}")
            return getattr(self.model, verb)(model_input)
        except AesweepError as error:  # The server answers this kind with 400 and the message.
            raise MlflowException.invalid_parameter_value(str(error)) from None


def _load_pyfunc(path: str) -> Served:
    return Served(Path(path))
