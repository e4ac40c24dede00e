"""The library for a call: from this process, from the disk cache or from the compiler, by a key of its content."""

from __future__ import annotations

import functools
import hashlib
import io
import os
import pickle
import sys
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite
import numpy as np

import adcc
from adcc.cache import Cache, Entry
from adcc.codegen.bindings import bindings_module
from adcc.codegen.interface import Interface
from adcc.codegen.linker import Linked, find_linked
from adcc.codegen.scratch import temporary_folder
from adcc.codegen.target import Target
from adcc.errors import toolchain_errors_as_usage
from adcc.faults import owning_faults
from adcc.ir.signature import Signature
from adcc.jitted import JitOptions
from adcc.outputs import Outputs
from adcc.overrides import Overrides
from adcc.reach import Reach, Watch
from adcc.stack import on_deep_stack, one_at_a_time, recursion_limit
from adcc.templates import Node

_PREFIX, _LIBRARY = "jit", "libjit.so"
_PACKAGES = ("ad", "codegen", "frontend", "ir", "runtime")
_MOST_VERSIONS = 64

entries: dict[str, Entry] = {}  # that this process has used, or that pickles have brought


class Version(NamedTuple):
    """A compiled function, which is right as long as its watch holds."""

    watch: Watch
    function: Any = None
    key: str = ""
    result: Node | None = None  # the template of a result that comes as a tuple of leaves
    passed: tuple[int, ...] = ()  # the positions of the arguments that are not compiled in
    overrides: Overrides | None = None


class Versions(dict[Hashable, Version]):
    """Only the latest are kept, since each keeps alive all that it reaches."""

    def current(self, kind: Hashable) -> Version | None:
        version = self.get((kind, recursion_limit()))
        return version if version and version.watch.holds() else None

    def keep(self, kind: Hashable, version: Version) -> Version:
        self[kind, recursion_limit()] = version
        for old in [*self][:-_MOST_VERSIONS]:
            self.pop(old, None)
        return version


def version_of(purpose: str, call: Node, signature: Signature, reach: Reach, options: JitOptions) -> Version:
    """`reach` is that of `call`. The arguments before it are those of `Staged`."""

    def found() -> Version:
        with toolchain_errors_as_usage():
            target = Target.named(options.cpu)
            request = _Request(purpose, call, signature, reach, target, [find_linked(x, target) for x in options.link])
            return request.version()

    with one_at_a_time():
        return owning_faults(found, signature.span)


class _Request:
    def __init__(
        self, purpose: str, call: Node, signature: Signature, reach: Reach, target: Target, linked: Sequence[Linked]
    ) -> None:
        self.purpose, self.call, self.signature, self.reach = purpose, call, signature, reach
        self.target, self.linked = target, linked
        self.cache, self.recursion_limit = Cache(), recursion_limit()

    def version(self) -> Version:
        signature = self.signature
        declared = signature.name, signature.span.place, signature.doc, signature.parameters, signature.result
        key = self._key(self.purpose, self.reach.digest, declared, signature.modes, self.recursion_limit)
        if self.reach.digest and self._find(key):
            return self._found(key)
        with self.cache.turn(key):
            if self.reach.digest and self._find(key):
                return self._found(key)
            key, result = on_deep_stack(lambda: self._build(key))
        return Version(self.reach.watch, _loaded(key), key, result)

    def _key(self, *content: object) -> str:
        tools = _fingerprint(), sys.version, np.__version__, llvmlite.__version__, os.environ.get("ADCC_WITHOUT", "")
        linked = [(str(each.path), each.digest) for each in self.linked]
        return hashlib.sha256(ascii((content, tools, self.target, linked)).encode()).hexdigest()

    def _find(self, key: str) -> bool:
        if key not in entries and (entry := self.cache.read(key)):
            entries[key] = entry
        return key in entries

    def _found(self, key: str) -> Version:
        reader = _Reader(io.BytesIO(entries[key].notes))
        reader.objects = self.reach.objects
        return Version(self.reach.watch, _loaded(key), key, reader.load())

    def _build(self, key: str) -> tuple[str, Node | None]:
        from adcc.building import build_id_of, contents_of
        from adcc.frontend.staging import Staged
        from adcc.pipeline import compile_function

        staged = Staged(self.purpose, self.call)
        functions = (compile_function(staged, self.signature, self.recursion_limit),)
        staged.refuse_writes(functions[0])
        model, notes = os.path.basename(self.signature.span.file), self._notes(staged.result)
        # If the walk may have missed something, or tracing has imported or changed it, the IR is the key.
        if not (notes and self.reach.digest and self.reach.watch.holds()):
            interface = Interface(_PREFIX, model, "", functions)
            key, notes = self._key(build_id_of(interface, self.target, self.linked)), b""
        if not self._find(key):
            outputs = Outputs.beside(Path(os.sep, _LIBRARY))  # nothing is written there
            library = contents_of(_PREFIX, model, functions, self.target, outputs, self.linked)[outputs.library]
            assert isinstance(library, bytes)
            entries[key] = Entry(library, notes)
            self.cache.write(key, entries[key])
        return key, staged.result

    def _notes(self, result: Node | None) -> bytes:
        """Empty if the template cannot be stored."""
        writer = _Writer(notes := io.BytesIO())
        writer.places = self.reach.places
        try:
            writer.dump(result)
        except (pickle.PicklingError, AttributeError, TypeError):
            return b""
        return notes.getvalue()


class _Writer(pickle.Pickler):
    """Names the model's classes and constants by their places in the walk, which the key fixes."""

    places: dict[int, int]

    def persistent_id(self, value: Any) -> int | None:
        return self.places.get(id(value))


class _Reader(pickle.Unpickler):
    objects: list[Any]

    def persistent_load(self, place: int) -> Any:
        return self.objects[place]


@functools.cache
def _loaded(key: str) -> Any:
    """From a copy, so that nothing that happens to the cache can harm running code."""
    with temporary_folder() as folder:
        Path(folder, _LIBRARY).write_bytes(entries[key].library)
        module = bindings_module(Path(folder, _LIBRARY))
    return getattr(module, module.__all__[0])


@functools.cache
def _fingerprint() -> str:
    """Of adcc's own files, since a checkout changes while its version stays."""
    digest = hashlib.sha256(adcc.__version__.encode())
    for folder in (*adcc.__path__, *(__import__(f"adcc.{name}", fromlist="_").__path__[0] for name in _PACKAGES)):
        own = folder in adcc.__path__  # in an installation, the other packages lie inside this one
        for path in sorted(Path(folder).glob("*.*" if own else "**/*.*")):
            if path.suffix in (".py", ".ll"):
                digest.update(path.read_bytes())
    return digest.hexdigest()
