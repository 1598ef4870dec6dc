"""Refusing YAML and overrides that would take far more time or memory than any real config."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import accumulate
from pathlib import Path

import yaml

from aesweep.errors import ConfigError

MOST_BYTES, MOST_VALUES, MOST_DEPTH = 4 << 20, 200_000, 32
MOST_EXPANDED = 10_000
"""Values that aliases, or interpolations, may add."""


def check_yaml(path: Path) -> None:
    """It reads events only, so nothing is expanded. Mistakes of syntax are left to the loader."""
    if path.stat().st_size > MOST_BYTES:
        raise ConfigError(f"{path} is larger than a config can be, {MOST_BYTES >> 20} MB.")
    values, added, sizes, opened = 0, 0, dict[str | None, int](), list[tuple[str | None, int]]()
    try:
        for event in yaml.parse(path.read_bytes(), yaml.SafeLoader):
            if isinstance(event, yaml.CollectionStartEvent):
                opened.append((event.anchor, values))
                sizes[event.anchor] = MOST_EXPANDED + 1  # An alias inside its own anchor has no end.
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, before = opened.pop()
                sizes[anchor] = values - before
            size = sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 0
            values, added = values + 1 + size, added + size
            if len(opened) > MOST_DEPTH:
                raise ConfigError(f"{path} nests more than {MOST_DEPTH} levels deep.")
            if added > MOST_EXPANDED:
                raise ConfigError(f"The aliases in {path} expand to more than {MOST_EXPANDED:,} values.")
            if values > MOST_VALUES:
                raise ConfigError(f"{path} has more than {MOST_VALUES:,} values.")
    except yaml.YAMLError:
        return


def check_nesting(key: str, text: str) -> None:
    steps = (1 if bracket in "[{(" else -1 for bracket in re.findall(r"[][{}()]", text))
    if max(accumulate(steps), default=0) + key.count(".") > MOST_DEPTH:
        raise ConfigError(f"{key[:80]} nests more than {MOST_DEPTH} levels deep.")


def check_interpolations(leaves: Mapping[str, str]) -> None:
    """A reference counts for all the references in the leaves that have its last name in their key."""
    for key, text in leaves.items():
        check_nesting(key, text)
    names = {key: re.findall(r"(\w+)]?\s*}", text) for key, text in leaves.items() if "${" in text}
    counts = Counter[str]()
    for _ in range(MOST_DEPTH):
        before, counts = counts, Counter()
        for key, referred in names.items():
            own = re.findall(r"\w+", key)
            counts.update(dict.fromkeys(own, sum(1 + before[name] * (name not in own) for name in referred)))
        if max(counts.values(), default=0) > MOST_EXPANDED:
            raise ConfigError(f"The config's interpolations expand to more than {MOST_EXPANDED:,} values.")
