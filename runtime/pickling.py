"""Pickles that carry the code that restores them, so that they need no file and no adcc wherever they arrive.

Every bindings file holds a copy of this.
"""

from __future__ import annotations

import functools
import os
import sys
import zlib
from collections.abc import Callable
from typing import Any

# A small module that travels as text in each pickle, and is run once in a process. `call` makes such a pickle.
_COURIER = """
import collections, functools, os, sys, tempfile, threading, types, zlib
lock = threading.Lock()

def call(function, *args):
    return eval, (ARRIVAL, dict(name=__name__, text=TEXT, arrival=ARRIVAL, function=function, args=args))

@functools.cache
def named_tuple(name, fields):
    made = collections.namedtuple("Struct", fields, rename=True)
    made.__name__ = made.__qualname__ = name
    made.__reduce__ = lambda self: call("new_tuple", name, fields, tuple(self))
    return made

def new_tuple(name, fields, items):
    return named_tuple(name, fields)._make(items)

@functools.cache
def exception(base, builtin, path):
    members = dict(__init__=BaseException.__init__, __str__=BaseException.__str__, __module__=path.split(".")[0])
    members["__reduce__"] = lambda self: (*call("new_exception", builtin, path, self.args), vars(self))
    return type(path.split(".")[-1], (base,), members)

def imported_class(path, builtin):
    parts = path.split(".")
    for cut in range(1, len(parts)):  # both the module's name and the class's may have dots
        found = sys.modules.get(".".join(parts[:cut]))
        for part in parts[cut:]:
            found = getattr(found, part, None)
        if isinstance(found, type) and issubclass(found, builtin):
            return found

def new_exception(builtin, path, args):
    return exception(imported_class(path, builtin) or builtin, builtin, path)(*args)

def function(digest, source, file, library, number):
    name = "_adcc_bindings_" + digest
    with lock:
        if name not in sys.modules:
            module, source = types.ModuleType(name), zlib.decompress(source)
            with tempfile.TemporaryDirectory(prefix="adcc-") as folder:
                module.__file__ = os.path.join(folder, name + ".py")
                for path, content in (module.__file__, source), (os.path.join(folder, file), library):
                    with open(path, "wb") as output:
                        output.write(content)
                exec(compile(source, module.__file__, "exec"), vars(module))
            sys.modules[name] = module
    return getattr(sys.modules[name], sys.modules[name].__all__[number])
"""
_ARRIVAL = """(lambda sys: getattr(sys.modules.get(name) or (
    new := type(sys)(name), vars(new).update(TEXT=text, ARRIVAL=arrival), exec(text, vars(new)),
    sys.modules.setdefault(name, new))[3], function)(*args))(__import__("sys"))"""


def _arrived(name: str) -> Any:
    """The courier in this process: the one that pickles will find."""
    given = {"name": name, "text": _COURIER, "arrival": _ARRIVAL, "function": "call", "args": ("",)}
    eval(_ARRIVAL, given)
    return sys.modules[name]


_courier = _arrived(f"_adcc_courier_{zlib.crc32(_COURIER.encode()):08x}")


class _Parcel:
    """The bytes of a library as it was loaded, and the source of its bindings."""

    def __init__(self, path: str, library: bytes, bindings: Callable[[], bytes]) -> None:
        self.file, self.library, self.bindings = os.path.basename(path), library, bindings

    @functools.cached_property
    def _contents(self) -> tuple[str, bytes, str, bytes]:
        import hashlib

        source = self.bindings()
        return hashlib.sha256(source + self.library).hexdigest(), zlib.compress(source), self.file, self.library

    def reduced(self, number: int) -> Any:
        """What `__reduce__` gives for one of the library's functions."""
        return _courier.call("function", *self._contents, number)


def _source_now(path: str) -> Callable[[], bytes]:
    """A rebuild may replace the file before anything is pickled."""
    try:
        with open(path, "rb") as file:
            source = file.read()
    except OSError:
        source = b""

    def read() -> bytes:
        if not source or not path.endswith(".py"):
            raise TypeError(f"cannot pickle a function of {path}: that needs the source of the bindings")
        return source

    return read
