"""Where config groups and sweep files are looked for: the working folder first, then the shipped ones."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
SHIPPED = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parents[1]
"""Inside the package when installed from a wheel; the top of the checkout otherwise."""


def folders(root: Path, kind: str) -> list[Path]:
    """The `conf` or `sweeps` folders that exist."""
    return [folder for folder in (root / kind, SHIPPED / kind) if folder.is_dir()]


def options(root: Path, group: str) -> dict[str, Path]:
    """The YAML files of a config group such as `model.corruption`, by name."""
    named = group.replace("/", ".").replace(".", "").isidentifier()
    return _files([top / group.replace(".", "/") for top in folders(root, "conf") if named])


def sweep_files(root: Path) -> dict[str, Path]:
    return _files(folders(root, "sweeps"))


def _files(tops: list[Path]) -> dict[str, Path]:
    return {path.stem: path for top in reversed(tops) for path in sorted(top.glob("*.yaml"))}


def groups(root: Path) -> list[str]:
    """Every config group, as a dotted key."""
    found = (
        path.parent.relative_to(top) for top in folders(root, "conf") for path in top.glob("*/**/*.yaml")
    )
    return sorted({".".join(path.parts) for path in found})
