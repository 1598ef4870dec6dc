"""The source of a user's own modules, kept with the weights that it trained."""

import ast
import contextlib
import hashlib
import importlib.util
import site
import sys
import sysconfig
import threading
from collections.abc import Iterable, Iterator
from importlib.machinery import PathFinder
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from types import ModuleType

from aesweep.errors import AesweepError

type Sources = dict[str, str]
"""Files' texts, by their paths below the folder that they are imported from."""

SIGNATURES = Path("~/.cache/aesweep/own-code")
_LIBRARIES = [
    sysconfig.get_path("stdlib"),
    *site.getsitepackages(),
    site.getusersitepackages(),
    str(Path(__file__).parent),
]
_IMPORTING = threading.RLock()


def is_library(file: Path) -> bool:
    return any(file.is_relative_to(folder) for folder in _LIBRARIES)


def _own_files(name: str) -> Iterator[tuple[str, Path]]:
    """The user's files that importing this dotted name would run, found without running them."""
    parts, places = name.split("."), None
    for depth in range(1, len(parts) + 1):
        module = ".".join(parts[:depth])
        try:
            spec = (
                PathFinder.find_spec(parts[depth - 1], places) if places else importlib.util.find_spec(module)
            )
        except ImportError, ValueError:
            return
        if spec is None or is_library(Path(spec.origin or "")):
            return
        places = list(spec.submodule_search_locations or ())
        if spec.origin and spec.origin.endswith(".py"):
            yield "/".join(parts[:depth]) + ("/__init__.py" if places else ".py"), Path(spec.origin)
        if not places:
            return


def gather(targets: Iterable[str]) -> Sources:
    """The modules of these dotted names that are no installed library's, and those that they import."""
    sources, names = dict[str, str](), [target.replace(":", ".") for target in targets]
    while names:
        for file, path in _own_files(names.pop()):
            if file not in sources:
                sources[file] = importlib.util.decode_source(path.read_bytes())
                names += _imports(file, sources[file])
    return sources


def _tree(file: str, source: str) -> ast.Module:
    try:
        return ast.parse(source, file)
    except SyntaxError as error:
        raise AesweepError(f"{file} is not valid Python: {error}.") from None


def _imports(file: str, source: str) -> Iterator[str]:
    folders = PurePosixPath(file).parent.parts
    for node in ast.walk(_tree(file, source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = folders[: len(folders) + 1 - node.level] if node.level else ()
            yield from (".".join(filter(None, [*above, node.module, alias.name])) for alias in node.names)


def digests(sources: Sources) -> dict[str, str]:
    """Comments and layout do not count."""
    plain = {file: ast.unparse(_tree(file, sources[file])) for file in sorted(sources)}
    return {file: hashlib.sha256(text.encode()).hexdigest() for file, text in plain.items()}


def modules(sources: Sources) -> list[str]:
    return [file.removesuffix(".py").removesuffix("/__init__").replace("/", ".") for file in sources]


def _is_at_hand(sources: Sources) -> bool:
    return digests(gather(modules(sources))) == digests(sources)


def _signature(sources: Sources) -> Path:
    return SIGNATURES.expanduser() / hashlib.sha256(repr(digests(sources)).encode()).hexdigest()


def sign(sources: Sources) -> None:
    """Remember that this account has run this code, so that a folder which carries it may run it again."""
    with contextlib.suppress(OSError):
        _signature(sources).parent.mkdir(parents=True, exist_ok=True)
        _signature(sources).touch()


def is_trusted(sources: Sources) -> bool:
    return _is_at_hand(sources) or _signature(sources).exists()


def write(sources: Sources, folder: Path) -> None:
    for file, source in sources.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(source, "utf-8")


def read(folder: Path) -> Sources:
    return {path.relative_to(folder).as_posix(): path.read_text("utf-8") for path in folder.rglob("*.py")}


@contextlib.contextmanager
def imported(sources: Sources) -> Iterator[None]:
    """Within the block these modules are this source, whatever their files hold or Python has loaded."""
    if not sources:
        yield
        return
    tops = {name.partition(".")[0] for name in modules(sources)}

    def take_out() -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in tops}

    with _IMPORTING, TemporaryDirectory() as folder:
        theirs = take_out()
        write({} if _is_at_hand(sources) else sources, Path(folder))  # In place, they find files beside them.
        sys.path.insert(0, folder)
        try:
            yield
        finally:
            sys.path.remove(folder)
            take_out()
            sys.modules.update(theirs)


@contextlib.contextmanager
def importable(folder: Path) -> Iterator[None]:
    """Within the block a `_target_` may name a module in `folder`, which is searched last and hides nothing.

    Its modules are forgotten afterwards, so that an edit, or another folder's namesake, is seen next time.
    """
    before = set(sys.modules)
    sys.path.append(str(folder))
    try:
        yield
    finally:
        del sys.path[len(sys.path) - 1 - sys.path[::-1].index(str(folder))]
        for name in [name for name in list(sys.modules) if name.partition(".")[0] not in before]:
            stem, file = folder.joinpath(*name.split(".")), getattr(sys.modules.get(name), "__file__", None)
            if file in (f"{stem}.py", str(stem / "__init__.py")):
                del sys.modules[name]
