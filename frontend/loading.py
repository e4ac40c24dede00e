"""Imports a model, and the user's files that it imports, from their source as it is now."""

from __future__ import annotations

import ast
import importlib
import linecache
import os
import re
import sys
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType

from adcc.frontend.registry import load_prelude
from adcc.ir import limits
from adcc.ir.source import CompileError, InternalError, Span
from adcc.origins import is_installed

_GUARD = (
    'a build imports the model, so this must run; put what only a script should do under `if __name__ == "__main__":`'
)


@contextmanager
def imported(path: str | os.PathLike[str]) -> Iterator[ModuleType]:
    """The model as a module. Inside the block its neighbours can be imported; afterwards no trace of them is left."""
    load_prelude()  # before a neighbour can take the place of a module that it needs
    model = Path(os.path.abspath(path))
    root = next((folder for folder in model.parents if not (folder / "__init__.py").is_file()), model.parent)
    folders = list(dict.fromkeys([model.parent, root]))
    hidden = _hide_earlier_imports(model, folders)
    finder, old_path, old_modules = _Finder(), sys.path.copy(), set(sys.modules)
    sys.path[:0] = map(str, folders)
    sys.meta_path.insert(sys.meta_path.index(PathFinder), finder)
    importlib.invalidate_caches()
    try:
        yield _import(model, root, finder)
    finally:
        sys.meta_path.remove(finder)
        sys.path[:] = old_path
        for name in finder.names - old_modules:
            sys.modules.pop(name, None)
        sys.modules.update(hidden)


def users_files() -> set[Path]:
    """The sources of the user's modules that are imported at this moment."""
    modules = [(name, module) for name, module in list(sys.modules.items()) if issubclass(type(module), ModuleType)]
    # Plain access would wake a module that loads lazily.
    files = ((name, object.__getattribute__(module, "__dict__").get("__file__")) for name, module in modules)
    return {Path(os.path.abspath(file)) for name, file in files if _is_editable(name, file) and os.path.isfile(file)}


def _is_editable(name: str, file: str | None) -> bool:
    ours = name.partition(".")[0] in ("adcc", "__main__")
    return not ours and file is not None and file.endswith(".py") and not is_installed(file)


def _hide_earlier_imports(model: Path, folders: list[Path]) -> dict[str, ModuleType]:
    """Takes from `sys.modules` the user's modules that these folders provide: they may be stale, or another model's."""

    def provided(top: str) -> bool:
        candidates = (file for folder in folders for file in (folder / f"{top}.py", folder / top / "__init__.py"))
        return top == model.stem or any(map(os.path.isfile, candidates))

    def is_plain_folder(top: str) -> bool:
        """One without __init__.py, which keeps its modules as attributes."""
        names = vars(modules[top]) if top in modules else {}
        if names.get("__file__") or not any((folder / top).is_dir() for folder in folders):
            return False
        return "__path__" in names and not any(map(is_installed, names["__path__"]))

    def is_stale(name: str, file: str | None) -> bool:
        top = name.partition(".")[0]
        return (top in plain or provided(top)) if _is_editable(name, file) else file is None and top in plain

    modules = {name: module for name, module in list(sys.modules.items()) if type(module) is ModuleType}
    plain = set(filter(is_plain_folder, {name.partition(".")[0] for name in modules} - {"adcc"}))
    return {
        name: sys.modules.pop(name) for name, module in modules.items() if is_stale(name, vars(module).get("__file__"))
    }


class _Loader(SourceFileLoader):
    """Neither reads nor writes `__pycache__`, which misses an edit that keeps a file's size within one second."""

    def get_code(self, fullname: str) -> CodeType:
        linecache.cache.pop(self.path, None)
        # The compiler reads this same text. If it cannot be decoded, Python says where from the bytes.
        source = "".join(linecache.getlines(self.path)) or self.get_data(self.path)
        return compile(source, self.path, "exec", dont_inherit=True, optimize=0)


class _Finder:
    """Gives the user's files to `_Loader`, and notes them."""

    def __init__(self) -> None:
        self.names: set[str] = set()
        self.files: set[str] = set()

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec is not None and spec.origin is not None and _is_editable(name, spec.origin):
            spec.loader = self.loader(name, spec.origin)
        elif spec and spec.origin is None and not any(map(is_installed, spec.submodule_search_locations or ())):
            self.names.add(name)  # a folder without __init__.py, which would keep its modules as attributes
        return spec

    def loader(self, name: str, file: str) -> _Loader:
        self.names.add(name)
        self.files.add(file)
        return _Loader(name, file)


def _import(model: Path, root: Path, finder: _Finder) -> ModuleType:
    file = str(model)
    linecache.cache.pop(file, None)
    try:
        with model.open("rb") as stream:
            source = stream.read(limits.SOURCE.most + 1)
    except OSError as error:
        message = f"cannot read the model: {error.strerror}"
        raise CompileError(message, Span(file, 1), hint="give the path of a Python source file") from None
    limits.SOURCE.require(len(source), Span(file, 1))
    if b"\0" in source:
        raise CompileError("this is not Python source in UTF-8", Span(file, 1), hint="save it as UTF-8, not UTF-16")
    try:
        levels = _levels_up(source)
        # A model called signal.py must not displace Python's own module, nor its classes pass for that one's.
        name = model.stem + "_" * (model.stem in sys.stdlib_module_names and model.stem in sys.modules)
        return _in_package(model, root, levels, finder) if levels else _run(name, model, finder)
    except (KeyboardInterrupt, InternalError):
        raise
    except BaseException as error:
        raise _located(error, file, {file, *finder.files}) from error


def _levels_up(source: bytes) -> int:
    """Of the relative import that reaches furthest. Warnings and syntax errors are left to the import."""
    if re.search(rb"from[\s\\]*\.", source):  # few models are worth a second parse
        with warnings.catch_warnings(action="ignore"), suppress(SyntaxError):
            nodes = ast.walk(ast.parse(source))
            return max((node.level for node in nodes if isinstance(node, ast.ImportFrom)), default=0)
    return 0


def _in_package(model: Path, root: Path, levels: int, finder: _Finder) -> ModuleType:
    """Not by name, since a folder may have no __init__.py, a dot in its name, or the name of an installed package."""
    depth = max(levels, len(model.relative_to(root).parents))
    names: list[str] = []
    package = None
    for path in [*model.parents[:depth][::-1], *[model] * (model.name != "__init__.py")]:
        names.append((path.stem if path is model else path.name).replace(".", "_") or "_")
        while (module := sys.modules.get(name := ".".join(names))) and not _is_current(module, path, finder):
            names[-1] += "_"
        if not module:  # or else the package's __init__.py has imported it
            module = _run(name, path, finder)
            if package:
                setattr(package, names[-1], module)
        package = module
    assert package
    return package


def _is_current(module: ModuleType, path: Path, finder: _Finder) -> bool:
    """Whether it is that file or folder, and cannot have been edited since it was imported."""
    places = getattr(module, "__file__", None), *getattr(module, "__path__", ())
    return str(path) in places and (module.__name__ in finder.names or is_installed(str(path)))


def _run(name: str, path: Path, finder: _Finder) -> ModuleType:
    """A file as a module, or a folder as a package."""
    file = path / "__init__.py" if path.is_dir() else path
    loader = finder.loader(name, str(file))
    folders = [str(path)] if path.is_dir() else None
    spec = spec_from_file_location(name, file, loader=loader, submodule_search_locations=folders)
    assert spec is not None
    module = module_from_spec(spec)
    sys.modules.setdefault(name, module)
    if file.exists():
        loader.exec_module(module)
    return module


def _located(error: BaseException, model: str, files: set[str]) -> CompileError:
    """At the innermost line of the user's code."""
    span = None
    for frame in traceback.extract_tb(error.__traceback__):
        if frame.filename in files:
            end = frame.end_colno if frame.end_lineno == frame.lineno else None
            span = Span(frame.filename, frame.lineno or 1, frame.colno or 0, end, span)
    if isinstance(error, SyntaxError) and error.filename in files:
        return CompileError(error.msg, _syntax_span(error, span), hint="fix the syntax, so that Python can import it")
    if isinstance(error, SystemExit):
        message, hint = "the model exits while it is imported", _GUARD
    else:
        message = f"{type(error).__name__}: {error}".removesuffix(": ")
        missing = isinstance(error, ImportError)
        hint = "install what the model imports, or put it beside the model" if missing else _GUARD
    return CompileError(message, span or Span(model, 1), hint=hint)


def _syntax_span(error: SyntaxError, caller: Span | None) -> Span:
    """A SyntaxError counts characters from 1."""
    file, line = str(error.filename), max(error.lineno or 1, 1)
    text = linecache.getline(file, line)
    start = max((error.offset or 1) - 1, 0)
    end = max((error.end_offset or 0) - 1, start + 1) if error.end_lineno == error.lineno else len(text)
    return Span(file, line, len(text[:start].encode()), len(text[:end].encode()), caller)
