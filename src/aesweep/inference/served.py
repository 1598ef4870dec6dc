"""The model as MLflow loads it. MLflow imports this module by name, so nothing is pickled."""

from pathlib import Path

from mlflow.exceptions import MlflowException

from aesweep.data.codec import Raw
from aesweep.errors import AesweepError, suggest
from aesweep.inference.model import Model
from aesweep.store.bundle import Bundle


class Served:
    def __init__(self, folder: Path) -> None:
        self.model = Model(Bundle.load(folder))

    def predict(self, model_input: Raw, params: dict[str, str] | None = None) -> object:
        known = self.model.trained.task.served
        verb = (params or {}).get("output", known[0])
        try:
            if verb not in known:
                raise AesweepError(f"There is no output '{verb}'. {suggest(verb, known)}")
            return getattr(self.model, verb)(model_input)
        except AesweepError as error:  # The server answers this kind with 400 and the message.
            raise MlflowException.invalid_parameter_value(str(error)) from None


def _load_pyfunc(path: str) -> Served:
    return Served(Path(path))
