"""A class or an object from a notebook or a script, which workers cannot import, as a part of a config."""

import inspect
import pickle
from functools import cache
from pathlib import Path
from typing import Any

from aesweep.files import atomic
from aesweep.parts import TARGET, Part


def as_part(value: Any, folder: Path) -> Part:
    """The file's place follows from the code and the state, so the same call resumes the same sweep."""
    kind = value if isinstance(value, type) else type(value)
    if value is kind and kind.__module__ != "__main__" and "<" not in kind.__qualname__:
        return {TARGET: f"{kind.__module__}.{kind.__qualname__}"}
    import cloudpickle
    import joblib

    codes = [each.__code__ for each in vars(kind).values() if inspect.isfunction(each)]
    constants = [[each for each in code.co_consts if not inspect.iscode(each)] for code in codes]
    state = {} if value is kind else vars(value)
    digest = joblib.hash([[(code.co_code, code.co_names) for code in codes], repr(constants), state])
    with atomic(path := folder / f"given-{digest[:20]}" / f"{kind.__name__}.pickle") as partial:
        partial.write_bytes(cloudpickle.dumps(value))
    return {TARGET: f"{__name__}.Given", "_args_": [str(path)]}


class Given:
    """Calling it gives the object, or an instance of the class."""

    def __new__(cls, path: str, /, **settings: object) -> Any:
        value = cls.load(path)
        return value(**settings) if isinstance(value, type) else value

    @staticmethod
    @cache
    def load(path: str) -> Any:
        return pickle.loads(Path(path).read_bytes())
