"""The model as MLflow loads it. MLflow imports this module by name, so nothing is pickled."""

import base64
import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from PIL import Image

from aesweep.data.dataset import Array
from aesweep.errors import AesweepError, DataError, suggest
from aesweep.inference.model import Model
from aesweep.store.bundle import Bundle
from aesweep.tasks.base import LIKE_INPUT

FORMATS = ("PNG", "JPEG", "WEBP")


def _samples(given: object) -> pd.DataFrame | Array:
    """Never a path, which would let a request read the server's files."""
    if isinstance(given, pd.DataFrame):
        return given
    try:
        if isinstance(given, dict):
            return pd.DataFrame({name: np.atleast_1d(cells) for name, cells in given.items()})
        samples = np.atleast_1d(given)  # type: ignore[call-overload]
        if samples.size and isinstance(samples.flat[0], dict):
            return pd.DataFrame(
                [{name: np.asarray(cell).item() for name, cell in row.items()} for row in samples]
            )
        return np.asarray(samples, float) if samples.dtype.kind in "Oiu" else np.asarray(samples)
    except (ValueError, TypeError) as error:
        raise DataError(f"The input is no table or array: {error}") from None


class Served:
    def __init__(self, folder: Path) -> None:
        self.model = Model(Bundle.load(folder))

    def predict(self, model_input: object, params: dict[str, str] | None = None) -> object:
        known = self.model.trained.task.served
        verb = (params or {}).get("output", known[0])
        try:
            if verb not in known:
                raise AesweepError(f"There is no output '{verb}'. {suggest(verb, known)}")
            samples = _samples(model_input)
            if (
                isinstance(samples, np.ndarray)
                and samples.dtype.kind == "U"
                and self.model.bundle.domain.is_image
            ):
                return self._of_files(verb, samples.ravel().tolist())
            return getattr(self.model, verb)(samples)
        except AesweepError as error:  # The server answers this kind with 400 and the message.
            raise MlflowException.invalid_parameter_value(str(error)) from None

    def _of_files(self, verb: str, texts: list[str]) -> object:
        """Images' files in Base64. Images come back as PNG files in the same way."""
        with tempfile.TemporaryDirectory() as given, tempfile.TemporaryDirectory() as made:
            for number, text in enumerate(texts):
                try:
                    Image.open(io.BytesIO(content := base64.b64decode(text)), formats=FORMATS).close()
                except ValueError, OSError, Image.DecompressionBombError:
                    raise DataError(
                        f"Input {number + 1} is no {', '.join(FORMATS)} file in Base64."
                    ) from None
                Path(given, f"{number}.png").write_bytes(content)
            if self.model.verbs[verb].output != LIKE_INPUT:
                return getattr(self.model, verb)(given)
            getattr(self.model, verb)(given, output=(folder := Path(made, "images")))
            return [base64.b64encode((folder / f"{n}.png").read_bytes()).decode() for n in range(len(texts))]


def _load_pyfunc(path: str) -> Served:
    return Served(Path(path))
