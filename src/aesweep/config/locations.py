"""Where config groups and sweep files are looked for: the working folder first, then the shipped ones."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
SHIPPED = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parents[1]
"""Inside the package when installed from a wheel; the top of the checkout otherwise."""


def folders(kind: str) -> list[Path]:
    """The `conf` or `sweeps` folders that exist."""
    return [folder for folder in (Path.cwd() / kind, SHIPPED / kind) if folder.is_dir()]


def options(kind: str, group: str = "") -> dict[str, Path]:
    """The YAML files of a group, by name."""
    return {
        path.stem: path for top in reversed(folders(kind)) for path in sorted((top / group).glob("*.yaml"))
    }


def groups() -> list[str]:
    """Every config group, as a dotted key."""
    found = (path.parent.relative_to(top) for top in folders("conf") for path in top.glob("*/**/*.yaml"))
    return sorted({".".join(path.parts) for path in found})


def is_group(key: str) -> bool:
    """Whether `model.corruption` or `model/corruption` names a folder of options."""
    return key.replace("/", ".").replace(".", "").isidentifier() and bool(
        options("conf", key.replace(".", "/"))
    )
