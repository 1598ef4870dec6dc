"""What the user asked for, whether as overrides, a sweep file or Python arguments."""

import csv
import re
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import yaml
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from aesweep.config import locations
from aesweep.config.compose import DELETED
from aesweep.config.limits import check_nesting, check_yaml
from aesweep.config.space import MOST_POINTS, Choice, Dimension, choice, dimension, plain, unquoted
from aesweep.data.source import Source
from aesweep.errors import ConfigError, suggest
from aesweep.parts import TARGET

_TEXT_KEYS = re.compile(
    r"name|sweep\.storage|trainer\.start_from|"
    r"data\.(root|label|normal|group|time|time_format|sheet|user|item|rating|\w*path)"
)
"""Names, paths and URLs are taken as typed: Hydra's grammar has no room for accents, brackets or `=`."""
_TEXT_LIST_KEYS = re.compile(r"data\.(numeric|categorical|ignore|missing)")
"""So are lists of column names and markers."""
_WHOLE_KEYS = ("sweep.when", "sweep.start", "config")
"""These hold dotted keys of their own."""
APP, OVERRIDES = "app", "overrides"
"""The keys of a user's own script, and of the overrides that are its own."""
_BESIDE_AN_APP = re.compile(r"[+~]?(name|sweep|launcher)([.=]|$)")


@dataclass
class Request:
    """Later additions replace earlier ones, so overrides win over a sweep file."""

    settings: dict[str, Any] = field(default_factory=dict)
    """Values by dotted key, in the order given. The value of a config group is an option's name."""
    searched: dict[str, Dimension] = field(default_factory=dict)
    root: Path = field(default_factory=Path.cwd)
    """The working folder."""
    shipped: dict[str, str] = field(default_factory=dict)
    """The keys that a shipped sweep file has the last word on, with that file's name."""

    def set(self, key: str, value: object) -> None:
        self.searched.pop(key, None)
        self.settings.pop(key, None)
        self.shipped.pop(key, None)
        self.settings[key] = plain(value)

    def delete(self, key: str) -> None:
        """With all below it."""
        for each in [each for each in (*self.settings, *self.searched) if each.startswith(f"{key}.")]:
            self.settings.pop(each, None)
            self.searched.pop(each, None)
        self.set(key, DELETED)

    def search(self, key: str, values: Any) -> None:
        """`values` is a list, or one of Hydra's sweep expressions."""
        if not isinstance(values, str):
            many = isinstance(values, Iterable) and getattr(values, "shape", None) != ()
            self.searched[key] = choice(
                key, plain(list(islice(values, MOST_POINTS + 1)) if many else [values])
            )
        elif (override := parse(f"{key}={values}")).is_sweep_override():
            self.searched[key] = dimension(key, override)
        else:
            self.searched[key] = choice(key, [plain(override.value())])
        self.settings.pop(key, None)
        self.shipped.pop(key, None)

    def add_overrides(self, overrides: Iterable[str]) -> None:
        for text in overrides:
            key, equals, value = text.partition("=")
            key = key.lstrip("+").replace("/", ".")
            if APP in self.settings and not _BESIDE_AN_APP.match(text):
                self.settings[OVERRIDES] = [*self.settings.get(OVERRIDES, ()), text]
            elif key.startswith("~"):
                self.delete(key[1:])
            elif not equals:
                raise ConfigError(
                    f"'{text}' is not an override. Write KEY=VALUE, such as model.code_size=16."
                )
            elif _TEXT_KEYS.fullmatch(key) and value != "null" and not value.startswith(("'", '"')):
                self.set(key, value)
            elif _TEXT_LIST_KEYS.fullmatch(key):
                self.set(key, _text_list(value))
            elif (override := parse(f"{key}={value}")).is_sweep_override():
                self.search(key, value)
            else:
                self.set(key, unquoted(plain(override.value())))

    def add_mapping(self, mapping: Mapping[str, object], prefix: str = "") -> None:
        """Nested and dotted keys mean the same. `sweep.space` holds the searched ones."""
        for name, value in mapping.items():
            check_nesting(key := f"{prefix}{name}".replace("/", "."), "")
            if key == "sweep.space":
                self._add_space(value, "")
            elif isinstance(value, Mapping) and TARGET not in value and key not in _WHOLE_KEYS and value:
                self.add_mapping(value, f"{key}.")
            else:
                self.set(key, value)

    def _add_space(self, space: object, prefix: str) -> None:
        if not isinstance(space, Mapping):
            raise ConfigError(
                "sweep.space maps each key to a list or a range, as in model.code_size: [2, 8]."
            )
        for name, values in space.items():
            if isinstance(values, Mapping):
                self._add_space(values, f"{prefix}{name}.")
            else:
                self.search(f"{prefix}{name}".replace("/", "."), values)

    def add_file(self, name_or_path: str | Path) -> None:
        """A sweep file by its name in `sweeps/`, or by its path."""
        known, path = locations.sweep_files(self.root), self.root / name_or_path
        path = path if path.is_file() else known.get(str(name_or_path), path)
        if not path.is_file():
            raise ConfigError(f"There is no sweep file '{name_or_path}'. {suggest(str(name_or_path), known)}")
        try:
            check_yaml(path)
            with path.open("rb") as file:
                content = OmegaConf.to_container(OmegaConf.load(file))
        except (yaml.YAMLError, OmegaConfBaseException, OSError) as error:
            raise ConfigError(f"{path} is not valid YAML: {error}") from None
        if not isinstance(content, dict) or not content:
            raise ConfigError(f"{path} must map config keys to values, as the files in sweeps/ do.")
        own = Request(root=self.root)
        own.add_mapping({"name": path.stem} | {str(key): value for key, value in content.items()})
        self.add(own)
        if path.parent == locations.SHIPPED / "sweeps":
            self.shipped |= dict.fromkeys([*own.settings, *own.searched], path.name)

    def add(self, other: Request, without: Container[str] = ()) -> None:
        for key in (key for key in (*other.settings, *other.searched) if key not in without):
            self.set(key, other.settings.get(key))
            if key in other.searched:
                del self.settings[key]
                self.searched[key] = other.searched[key]

    def located(self, source: Source) -> Source:
        """With its relative paths starting in the working folder."""
        return source if self.root == Path.cwd() else source.below(self.root)

    def as_file(self) -> str:
        """A sweep file that asks the same. It leaves out `sweep.storage`, which may hold a password."""
        kept = {k: v for k, v in self.settings.items() if v is not DELETED and k != "sweep.storage"}
        space = {k: list(v.values) if isinstance(v, Choice) else str(v) for k, v in self.searched.items()}
        content = kept | ({"sweep.space": space} if space else {})
        return yaml.safe_dump(
            content, sort_keys=False, default_flow_style=None, allow_unicode=True, width=110
        )

    def with_files_from(self, folder: Path) -> Request:
        """The same request, had the shipped sweep files been those in `folder`."""
        again, names = Request(root=self.root), [n for n in self.shipped.values() if (folder / n).exists()]
        for name in dict.fromkeys(names):
            again.add_file(folder / name)
        again.add(self, without={key for key, name in self.shipped.items() if name in names})
        return again


def _text_list(text: str) -> list[str]:
    inside = text[1:-1] if text.startswith("[") and text.endswith("]") else text
    rows = csv.reader([inside], quotechar="'" if "'" in inside else '"', skipinitialspace=True)
    return [item.strip() for item in next(rows, [])]


def parse(text: str) -> Any:
    """One of Hydra's overrides."""
    check_nesting(*text.partition("=")[::2])
    try:
        return OverridesParser.create().parse_overrides([text])[0]
    except HydraException as error:
        reason = str(error).splitlines()[0]
        raise ConfigError(
            f"Cannot read '{text}' ({reason}). Text with accents, brackets or '=' needs quotes that reach "
            "aesweep, as in \"key='text'\"."
        ) from None
