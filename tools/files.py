"""Users' tool files, loaded by path under private module names, so that one called `tools` is no clash."""

import hashlib
import sys
import traceback
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager
from importlib import import_module, invalidate_caches
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from threading import Lock
from types import CodeType, ModuleType

from tools.definition import Tool
from tools.options import LoadError
from tools.threads import start_thread

PREFIX = "_errand_files_"
LOAD_SECONDS = 60
_importing = Lock()


def load_files(paths: Iterable[Path]) -> list[Tool]:
    """The tools at the top level of each file, or of each file in a folder. Always reads the source anew."""
    files = [found for path in paths for found in _files_at(Path(path).absolute())]
    origins: dict[str, tuple[Tool, Path]] = {}
    with _importing:
        invalidate_caches()
        for folder in {folder for folder, _ in files}:
            _start_package(folder)
        for folder, file in files:
            for tool in _tools_in(folder, file):
                first, place = origins.setdefault(tool.name, (tool, file))
                if first is not tool:
                    raise LoadError(
                        f"{file}: there is already a tool named {tool.name}, in {place}. Rename one."
                    )
    return [tool for tool, _ in origins.values()]


def _files_at(path: Path) -> list[tuple[Path, Path]]:
    """Each file, with the folder that its imports start from."""
    if path.is_file():
        return [(path.parent, path)]
    if not path.is_dir():
        raise LoadError(f"{path} does not exist. Correct `files` under [tools].")
    return [
        (path, file)
        for file in sorted(path.rglob("*.py"))
        if not any(
            part.startswith((".", "_")) and part != "__init__.py" for part in file.relative_to(path).parts
        )
    ]


def _package(folder: Path) -> str:
    return PREFIX + hashlib.sha256(bytes(folder)).hexdigest()[:12]


def _start_package(folder: Path) -> None:
    package = _package(folder)
    for name in [name for name in list(sys.modules) if name.startswith(package)]:
        del sys.modules[name]
    spec = ModuleSpec(package, None, is_package=True)
    spec.submodule_search_locations = [str(folder)]
    sys.modules[package] = module_from_spec(spec)


def _tools_in(folder: Path, file: Path) -> list[Tool]:
    try:
        with _imports_from(folder):
            importing = start_thread(_import, folder, file)
            if not wait([importing], LOAD_SECONDS).done:
                raise LoadError(f"it did not finish loading in {LOAD_SECONDS} s. Move slow work into a tool.")
            module = importing.result()
    except (Exception, SystemExit) as error:
        raise LoadError(_explain(error, folder, file)) from error
    return [value for value in vars(module).values() if isinstance(value, Tool)]


def _import(folder: Path, file: Path) -> ModuleType:
    parent = ".".join((_package(folder), *file.parent.relative_to(folder).parts))
    if file.name == "__init__.py" and file.parent != folder:
        return import_module(parent)
    name = f"{parent}.{file.stem.replace('.', '-')}"
    if getattr(sys.modules.get(name), "__file__", None) != str(file):
        loader = _FreshSource(name, str(file))
        spec = ModuleSpec(name, loader, origin=str(file))
        spec.has_location = True
        sys.modules[name] = module_from_spec(spec)
        loader.exec_module(sys.modules[name])
    return sys.modules[name]


def _explain(error: BaseException, folder: Path, file: Path) -> str:
    place = str(file)
    for frame in traceback.extract_tb(error.__traceback__):
        if _is_users(frame.filename, folder):
            place = f"{frame.filename}, line {frame.lineno}"
    match error:
        case LoadError():
            return f"{place}: {error}"
        case SyntaxError(filename=str(filename)):
            return (
                f"{filename}, line {error.lineno}: {error.msg}. Fix the syntax, and save the file as UTF-8."
            )
        case ModuleNotFoundError():
            return f"{place}: {error}. Install it into Errand's environment, or correct the import."
    return f"{place}: {type(error).__name__}: {error}. Fix that line; it runs whenever the file is loaded."


def _is_users(filename: str, folder: Path) -> bool:
    """Errand and its libraries may well be installed under the user's folder."""
    path = Path(filename)
    return (
        path.is_relative_to(folder)
        and "site-packages" not in path.parts
        and path.parent != Path(__file__).parent
    )


@contextmanager
def _imports_from(folder: Path) -> Iterator[None]:
    first, last = _PrivateModules(), _Neighbours(folder)
    sys.meta_path = [first, *sys.meta_path, last]
    try:
        yield
    finally:
        sys.meta_path = [finder for finder in sys.meta_path if finder not in (first, last)]
        for name in [name for name in list(sys.modules) if name.partition(".")[0] in last.lent]:
            del sys.modules[name]


class _FreshSource(SourceFileLoader):
    """Cached bytecode misses an edit that keeps the file's size and falls in the same second."""

    def get_code(self, fullname: str) -> CodeType:
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)


class _PrivateModules(MetaPathFinder):
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.startswith(PREFIX) else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _FreshSource(name, spec.loader.path)
        return spec


class _Neighbours(MetaPathFinder, Loader):
    """Lets `import helpers` mean the file next door, when nothing installed has that name."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.lent: set[str] = set()

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if path is None and PathFinder.find_spec(name, [str(self._folder)]):
            return spec_from_loader(name, self)
        return None

    def exec_module(self, module: ModuleType) -> None:
        self.lent.add(module.__name__)
        sys.modules[module.__name__] = import_module(f"{_package(self._folder)}.{module.__name__}")
