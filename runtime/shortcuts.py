"""Quick ways to the value and the gradient of a function of numbers and arrays. Every bindings file holds a copy.

A shortcut takes the arguments that need no conversion, and hands any other call on, untouched. So the extension module
falls back on straight-line code over cffi, and that on the converters, which alone convert and refuse.
"""

from __future__ import annotations

import functools
import struct
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from adcc.runtime.array_headers import _Headers
from adcc.runtime.converters import Converter
from adcc.runtime.functions import Function
from adcc.runtime.loader import Library, _is_truncated, _spelled_for

_EXTENSION_MARKER = b"\xadadcc extension"
_EXTENSION_FORMAT = 1  # of what `bind` and `Method` take; a module of another format is ignored
_SHORTCUTS = {  # by mode: the method that it replaces, the end of its C function's name, and the methods that call it
    "primal": ("_primal", "", ("__call__",)),
    "grad": ("_value_and_grad", "_grad", ("grad", "value_and_grad")),
}
_SCALAR_TESTS = {  # that cffi converts a value as ScalarConverter would; runtime/extension.c has the same
    "float64": "type({0}) is float or type({0}) is np.float64 or type({0}) is int and abs({0}) <= 1 << 53",
    "float32": "type({0}) is float and abs({0}) < 3.4e38 or type({0}) is np.float32",
    "int64": "type({0}) is int and abs({0}) < 1 << 63 or type({0}) is np.int64",
    "int32": "type({0}) is int and abs({0}) < 1 << 31 or type({0}) is np.int32",
    "bool": "type({0}) is bool",
}
_ARRAY_TEST = (
    "type({0}) is ndarray and ({0}.dtype is {0}_dtype or {0}.dtype == {0}_dtype) and {0}.flags.num & {1} == {1}"
)
# A frame is a block of descriptors and outputs, with a pointer to each. A call owns one from the pool, so neither
# another thread nor a signal handler can write to it.
_SHORTCUT = """
def shortcut({parameters}):
    try:
        if fits := {tests}:
            {shapes}
    except ValueError:  # another rank
        fits = False
    if not fits:
        return general({parameters})
    {allocations}
    try:
        frame = frames.pop()
    except IndexError:
        frame = new_frame()
    block, {pointers} = frame
    fill(block, 0, {words})
    {call}
    frames.append(frame)
    return outcome
"""
_CALL = """
    if function(local.context, {arguments}):
        raise failure()
    outcome = {outcome}
"""
_CALL_FOR_ARRAYS = """
    reserved = local.reserve()
    try:
        outcome = None if (status := function(reserved[0], {arguments})) else {outcome}
    finally:
        local.release(reserved)
    if status:
        raise failure()
"""


class _Slot(NamedTuple):
    """A parameter of a C function, after the context."""

    role: str  # "argument", "result" or "gradient"
    position: int  # among the model's parameters, but for the result
    spec: dict[str, Any]


def _slots(entry: dict[str, Any], mode: str) -> list[_Slot] | None:
    """Those of a mode of a function in the manifest, if it can have a shortcut."""
    specs = [parameter["type"] for parameter in entry["parameters"]]
    if any(spec["kind"] not in ("scalar", "array") for spec in specs) or (mode == "grad" and not entry["has_grad"]):
        return None
    return [
        *(_Slot("argument", k, spec) for k, spec in enumerate(specs)),
        *([_Slot("result", 0, entry["result"])] if entry["result"] else []),
        *(_Slot("gradient", k, spec) for k, spec in enumerate(specs) if mode == "grad" and spec["active"]),
    ]


class _QuickFunction(Function):
    """`uses_extension` tells whether calls go through the extension module."""

    def __init__(self, library: Library, name: str) -> None:
        super().__init__(library, name)
        general = object.__new__(Function)  # a twin, since a cycle through this one would keep the workspace for longer
        vars(general).update(vars(self))
        number, entry = self._number, self._entry
        extension, self.uses_extension = _extension_of(library), False
        for mode, (method, suffix, callers) in _SHORTCUTS.items():
            call, slots = getattr(general, method), _slots(entry, mode)
            if slots is None:
                continue
            if headers := _Headers.readable():
                call = _ShortcutWriter(general, mode, headers).compiled(slots, call)
            state = library.address(entry["symbol"] + suffix), library.local, library.failure, call, self._named
            if extension and (bound := extension.bind(f"{mode} {number}", state)):
                call, self.uses_extension = library.flushing(bound), True
                if not any(parameter["keyword_only"] for parameter in entry["parameters"]):
                    self._stand_in_for(callers, extension, method, takes_wrt=mode == "grad")
            setattr(self, method, call)

    def _stand_in_for(self, callers: tuple[str, ...], extension: Any, method: str, *, takes_wrt: bool) -> None:
        """Replaces methods of the generated class by the extension's, with the same signatures and docstrings."""
        for name in callers:
            original = getattr(type(self), name)
            original = getattr(original, "__wrapped__", original)
            traits = original.__defaults__ or (), sys.intern(method), len(self._types), takes_wrt, name == "grad"
            setattr(type(self), name, functools.update_wrapper(extension.Method(original, *traits), original))


def _extension_path(library: str) -> str:
    return f"{library.removesuffix('.so')}.abi3.so"


def _extension_identity(manifest: dict[str, Any]) -> bytes:
    return _EXTENSION_MARKER + f" {_EXTENSION_FORMAT} of {manifest['build_id']}.".encode()


def _extension_of(library: Library) -> Any:
    """The module beside a library, or None unless it is from the same build. No other is even loaded."""
    import importlib.machinery
    import warnings

    path, identity = _extension_path(library.path), _extension_identity(library.manifest)
    try:
        with open(path, "rb") as file:
            content = file.read()
    except OSError:
        return None
    if identity not in content or ".abi3.so" not in importlib.machinery.EXTENSION_SUFFIXES:
        return None
    finder = importlib.machinery.ExtensionFileLoader("adcc_extension", _spelled_for(path, library.manifest["build_id"]))
    try:
        if _is_truncated(content):
            raise ImportError("it is truncated")
        module = finder.create_module(importlib.machinery.ModuleSpec(finder.name, finder, origin=finder.path))
        finder.exec_module(module)
    except ImportError as error:
        reason = str(error).removeprefix(f"{finder.path}: ")
        warnings.warn(f"calls go through cffi, since {path} cannot be loaded: {reason}", RuntimeWarning, stacklevel=1)
        return None
    return module if module.identity == identity else None  # a build may just have replaced the file


class _ShortcutWriter:
    """Writes a shortcut as Python. None of the model's text gets into it."""

    def __init__(self, function: Function, mode: str, headers: _Headers) -> None:
        self.function, self.is_grad = function, mode == "grad"
        self.parameters = ["wrt"] * self.is_grad
        self.tests = ["wrt is None"] * self.is_grad
        self.shapes: list[str] = []
        self.allocations: list[str] = []
        self.arguments: list[str] = []
        self.words: list[str] = []
        self.outputs: list[str] = []
        self.format = ""  # of the block, for `struct`, which zeroes the outputs as padding
        self.pointers: dict[str, tuple[Any, int]] = {}  # the type and the offset of each
        self.names: dict[str, Any] = {
            "np": np,
            "ndarray": np.ndarray,
            "empty": np.empty,
            "addresses": headers.addresses,
            "function": function._c_grad if self.is_grad else function._c_primal,
            "local": function._local,
            "failure": function._library.failure,
            "new_tuple": tuple.__new__,
            "Gradients": function._named,
        }

    def compiled(self, slots: list[_Slot], general: Callable[..., Any]) -> Any:
        for role, position, spec in slots:
            if role == "argument":
                self._argument(f"a{position}", self.function._types[position], spec)
            elif role == "result":
                self._output("result", self.function._result, spec)
            else:
                self._gradient(f"d{position}", f"a{position}", self.function._types[position], spec)
        value, *gradients = self.outputs or ["None"]
        packed = gradients[0] if len(gradients) == 1 else f"new_tuple(Gradients, ({_commas(gradients)}))"
        outcome = f"({value}, {packed})" if self.is_grad else value
        has_arrays = any(role == "result" and spec["kind"] != "scalar" for role, _, spec in slots)
        call = _CALL_FOR_ARRAYS if has_arrays else _CALL
        source = _SHORTCUT.format(
            parameters=_commas(self.parameters),
            tests=" and ".join(f"({test})" for test in self.tests) or "True",
            shapes="; ".join(self.shapes) or "pass",
            allocations="; ".join(self.allocations),
            pointers=_commas([*self.pointers]),
            words=_commas(self.words),
            call=call.format(arguments=_commas(self.arguments), outcome=outcome).strip(),
        )
        ffi, layout, pointers = self.function._library.ffi, struct.Struct(self.format), [*self.pointers.values()]

        def new_frame() -> tuple[Any, ...]:
            block = ffi.new("int64_t[]", layout.size // 8)
            return memoryview(ffi.buffer(block)), *(ffi.cast(type, block + offset // 8) for type, offset in pointers)

        names = {**self.names, "general": general, "frames": [], "new_frame": new_frame, "fill": layout.pack_into}
        exec(compile(source, f"<shortcut to {self.function.__name__}>", "exec"), names)
        return names.pop("shortcut")

    def _argument(self, name: str, converter: Any, spec: dict[str, Any]) -> None:
        self.parameters.append(name)
        if spec["kind"] == "scalar":
            self.tests.append(_SCALAR_TESTS[spec["dtype"]].format(name))
            self.arguments.append(name)
            return
        self.names[f"{name}_dtype"] = converter.dtype
        self.tests.append(_ARRAY_TEST.format(name, converter.flags))
        self.shapes.append(f"{name}_shape = ({_commas(self._extents(name, converter))}) = {name}.shape")
        self._descriptor(name, name, converter)

    def _gradient(self, name: str, argument: str, converter: Converter, spec: dict[str, Any]) -> None:
        if spec["kind"] == "scalar":
            self._output(name, converter, spec)
            return
        self.allocations.append(f"{name} = empty({argument}_shape, {argument}_dtype)")
        self._descriptor(name, argument, converter)
        self.outputs.append(name)

    def _descriptor(self, name: str, like: str, converter: Any) -> None:
        self.words += [f"addresses[id({name}) >> 3]", *self._extents(like, converter)]
        self._pointer(name, converter, f"{1 + converter.rank}q")

    def _output(self, name: str, converter: Converter, spec: dict[str, Any]) -> None:
        self.names[f"unpack_{name}"] = converter.unpack
        self.outputs.append(f"{name}_at[0]" if spec.get("python") else f"unpack_{name}({name}_at[0])")
        self._pointer(name, converter, f"{(converter.ffi.sizeof(converter.pointer.item) + 7) // 8 * 8}x")

    def _pointer(self, name: str, converter: Converter, format: str) -> None:
        self.pointers[f"{name}_at"] = converter.pointer, struct.calcsize(self.format)
        self.arguments.append(f"{name}_at")
        self.format += format

    @staticmethod
    def _extents(name: str, converter: Any) -> list[str]:
        return [f"{name}_{axis}" for axis in range(converter.rank)]


def _commas(words: list[str]) -> str:
    return "".join(f"{word}, " for word in words)
