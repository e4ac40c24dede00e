"""The pickle of a jitted function: the function, the libraries built so far, and the source to build more."""

from __future__ import annotations

import io
import linecache
import marshal
import pickle
from types import CodeType, FunctionType
from typing import Any

import cloudpickle

from adcc.cache import Entry
from adcc.dispatch import Declaration, Dispatcher, classes_in
from adcc.jitted import Jitted
from adcc.on_demand import entries
from adcc.origins import is_users
from adcc.reach import Reach


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """It can take a function by value, as it must a closure, a notebook's function, or one whose name is jitted."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # cloudpickle would drop the name of its file
            return marshal.loads, (marshal.dumps(value),)
        if not isinstance(value, Jitted):
            return super().reducer_override(value)
        return object.__new__, (Jitted,), (value.__wrapped__, value._options), None, None, _initialise


def _initialise(jitted: Jitted, state: Any) -> None:
    """After it has been made, since the function may refer to it."""
    Jitted.__init__(jitted, *state)


def pack(jitted: Jitted) -> tuple[bytes, dict[str, Entry], dict[str, list[str]]]:
    dispatcher = jitted._dispatcher
    if not dispatcher.open and not dispatcher.received:  # a scheduler only passes it on
        jitted.compiled()  # once here, rather than in each process that receives it
    _Pickler(content := io.BytesIO()).dump((jitted, dispatcher.declared))
    keys = [*dispatcher.received, *(version.key for version in [*dispatcher.versions.values()])]
    reached = Reach((jitted, tuple(classes_in(dispatcher.declared.specs.values())))).objects
    functions = (each for each in reached if isinstance(each, FunctionType) and is_users(each))
    files = {each.__code__.co_filename for each in functions if each.__module__ == "__main__"} | {dispatcher.span.file}
    sources = {file: linecache.getlines(file) for file in sorted(files)}
    return content.getvalue(), {key: entries[key] for key in keys}, sources


def unpack(content: bytes, libraries: dict[str, Entry], sources: dict[str, list[str]]) -> Jitted:
    for file, lines in sources.items():
        if lines and not linecache.getlines(file):
            linecache.cache[file] = sum(map(len, lines)), None, lines, file
    for key, entry in libraries.items():
        entries.setdefault(key, entry)
    loaded: tuple[Jitted, Declaration] = pickle.loads(content)
    jitted, declared = loaded
    jitted._dispatcher = Dispatcher(jitted.__wrapped__, jitted._options, jitted._made, declared)
    jitted._dispatcher.received = [*libraries]
    return jitted
