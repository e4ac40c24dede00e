"""Opens a compiled library from Python. Every bindings file holds a copy of this, so it needs only NumPy and cffi."""

from __future__ import annotations

import builtins
import contextlib
import functools
import json
import os
import struct
import sys
import threading
import zlib
from collections.abc import Callable
from typing import Any

import cffi

from adcc.runtime.pickling import _courier, _Parcel

MANIFEST_MARKER = b"\0\xadadcc manifest\0"  # not UTF-8, so no text of the model's can be taken for it
MANIFEST_FORMAT = 1
_CHECKSUM_KEY = b',"crc32":'  # the manifest's last, which is optional; its value is that of the text before it

# By a file's magic number and machine code: what it is for, as uname says it.
_MACHINES = {
    b"\x7fELF\x3e\0": "x86_64 Linux",
    b"\x7fELF\xb7\0": "aarch64 Linux",
    b"\xcf\xfa\xed\xfe\x07\0": "x86_64 Darwin",
    b"\xcf\xfa\xed\xfe\x0c\0": "arm64 Darwin",
    b"\0asm\1\0": "wasm32",
}
_STDOUT = "__stdoutp" if sys.platform == "darwin" else "stdout"
_CONTEXT = """typedef struct {
    size_t peak_bytes; char *exception; char message[512]; void *internal[11]; int (*hook)(void); void *rest[18];
} context;"""


class Library:
    """A shared library that adcc built, as it was when it was opened."""

    parcel: _Parcel  # for pickles; the bindings supply it

    def __init__(self, path: str | os.PathLike[str], build_id: str | None = None) -> None:
        self.path = os.path.abspath(path)
        self.content = _content_of(self.path)
        while not self._open(build_id):
            tried, self.content = self.content, _content_of(self.path)
            if self.content == tried:  # or else a build has replaced the file since it was read
                advice = "remove a library before copying over it"
                raise ImportError(f"{self.path} was overwritten while it was loaded; {advice}")
        self.ffi.cdef(_CONTEXT)
        self._structs: dict[str, str] = {}
        self.local = _Local(self.ffi, self.function(f"{self.manifest['prefix']}_context_free", "void", "context *"))

    def _open(self, expected: str | None) -> bool:
        """Whether the code that the dynamic linker gives is that of `content`."""
        self.manifest = _read_manifest(self.path, self.content)
        build_id, symbol = self.manifest["build_id"], f"{self.manifest['prefix']}_build_id"
        if expected not in (None, build_id):
            raise ImportError(f"{self.path} and these bindings come from different builds; use the pair from one build")
        _require_this_machine(self.path, self.content)
        self.ffi: Any = cffi.FFI()
        self.ffi.cdef(f"const char *{symbol}(void);")
        for spelling in (self.path, _spelled_for(self.path, os.urandom(8).hex())):
            handle = self._handle = self.ffi.dlopen(spelling, os.RTLD_NOW | os.RTLD_NODELETE)
            if hasattr(handle, symbol) and self.ffi.string(getattr(handle, symbol)()) == build_id.encode():
                return True
        return False

    def function(self, symbol: str, result: str, *parameters: str) -> Any:
        self.ffi.cdef(f"{result} {symbol}({', '.join(parameters)});")
        function = getattr(self._handle, symbol)
        return self.flushing(function) if result == "int" else function

    def address(self, symbol: str) -> int:
        """Of a function that has been declared."""
        return int(self.ffi.cast("uintptr_t", getattr(self._handle, symbol)))

    def flushing(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """A function that runs the model, with what that prints kept in order."""
        return _in_order_with_python(function) if self.manifest.get("may_print") else function

    def struct(self, members: str) -> str:
        """The name of a C struct with these members."""
        if members not in self._structs:
            self._structs[members] = f"struct s{len(self._structs)}"
            self.ffi.cdef(f"{self._structs[members]} {{ {members} }};")
        return self._structs[members]

    def failure(self) -> BaseException:
        """What this thread's last call reported."""
        context = self.local.context
        if self.local.raised:
            return self.local.raised.pop()
        name = self.ffi.string(context.exception).decode() if context.exception else "RuntimeError"
        return _exception_class(name)(self.ffi.string(context.message).decode(errors="replace"))


def _content_of(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def _spelled_for(path: str, digits: str) -> str:
    """The same path, in a way that is particular to these hexadecimal digits.

    The dynamic linker answers a name that it has seen with the code that it loaded then, whatever became of the file.
    """
    folder, name = os.path.split(path)
    detour = "".join("/." if bit == "1" else "//." for bit in f"{int(digits[:16], 16):b}")
    return f"{folder}{detour}/{name}"


def _is_truncated(content: bytes) -> bool:
    """Loading such a file could end the process with a bus error."""
    if not content.startswith(b"\x7fELF"):
        return False
    table, entry_size, entries = struct.unpack_from("=Q10xHH", content[:64].ljust(64, b"\xff"), 0x28)
    return bool(len(content) < table + entry_size * entries)


def _require_this_machine(path: str, content: bytes) -> None:
    """The dynamic linker would say that there is no such file."""
    mark = content[:4] + (content[18:20] if content.startswith(b"\x7fELF") else content[4:6])
    built_for, here = _MACHINES.get(mark), f"{os.uname().machine} {os.uname().sysname}"
    if built_for not in (None, here):
        raise ImportError(f"{path} was built for {built_for}, and this machine is {here}")


def _in_order_with_python(function: Callable[..., Any]) -> Callable[..., Any]:
    """Python and the C library each have a buffer for the standard output."""
    libc = _libc()

    def call(*arguments: Any) -> Any:
        with contextlib.suppress(AttributeError, OSError, ValueError):  # it is None, broken or closed
            sys.stdout.flush()
        try:
            return function(*arguments)
        finally:
            libc.fflush(getattr(libc, _STDOUT))

    return call


@functools.cache
def _libc() -> Any:
    ffi = cffi.FFI()
    ffi.cdef(f"extern void *{_STDOUT}; int fflush(void *);")
    return ffi.dlopen(None)


class _Local(threading.local):
    """Each thread has a context of its own, whose workspace is freed when the thread ends."""

    def __init__(self, ffi: Any, free: Any) -> None:
        self.ffi, self.free, self.hook = ffi, free, ffi.NULL
        self.raised: list[BaseException] = []  # by a signal handler, during the call that it has stopped
        if threading.current_thread() is threading.main_thread():
            with contextlib.suppress(MemoryError):  # a system may forbid the executable memory that this takes
                self.hook = _signal_hook(ffi, self.raised)
        self.context, self.address = self._new_context()  # the address is for the extension module
        self.spares: list[tuple[Any, int]] = []

    def _new_context(self) -> tuple[Any, int]:
        context = self.ffi.gc(self.ffi.new("context *", {"hook": self.hook}), self.free)
        return context, int(self.ffi.cast("uintptr_t", context))

    def reserve(self) -> tuple[Any, int]:
        """The context, for a call whose outputs lie in it until Python has copied them out.

        A signal handler or a finaliser may call the library before that, so it finds a spare one until `release`.
        """
        reserved = self.context, self.address
        self.context, self.address = self.spares.pop() if self.spares else self._new_context()
        return reserved

    def release(self, reserved: tuple[Any, int]) -> None:
        spare = self.context, self.address
        self.context, self.address = reserved
        self.spares.append(spare)


def _signal_hook(ffi: Any, raised: list[BaseException]) -> Any:
    """What a long call asks whether to stop."""
    return ffi.callback("int(void)", _go_on, error=1, onerror=lambda _, error, __: raised.append(error))


def _go_on() -> int:
    """On entering any function, Python runs the handlers of the signals that have arrived. They may raise."""
    return 0


def _read_manifest(path: str, content: bytes) -> dict[str, Any]:
    """In every format it is a JSON object with a `format`. A wrong type in it would have calls corrupt memory."""
    if content.startswith(b"\x7fELF\2") and _is_truncated(content):
        raise ImportError(f"{path} is truncated; copy it or build it again")
    _, marker, rest = content.partition(MANIFEST_MARKER)
    if not marker:
        raise ImportError(f"{path} is not a library that adcc built")
    text = rest.partition(b"\0")[0]
    with contextlib.suppress(ValueError, LookupError, TypeError):
        manifest: dict[str, Any] = json.loads(text)
        if manifest["format"] > MANIFEST_FORMAT:
            raise ImportError(
                f"{path} has format {manifest['format']}, which is newer than the format {MANIFEST_FORMAT} that can be "
                "read here; upgrade adcc, or use the bindings that were built with the library"
            )
        checked, key, _ = text.rpartition(_CHECKSUM_KEY)
        if manifest["format"] > 0 and manifest["functions"] and (not key or manifest["crc32"] == zlib.crc32(checked)):
            return manifest
    raise ImportError(f"{path} has a damaged description of its functions; copy it or build it again")


def _exception_class(name: str) -> type[BaseException]:
    """From the name of a built-in class, or from "module.Qualname:BuiltinBase" for one of the model's."""
    path, _, builtin = name.rpartition(":")
    base: Any = getattr(builtins, builtin, RuntimeError)
    found: Any = _courier.imported_class(path, base) if path else base
    if found is None or not _shows_message(found):
        found = _courier.exception(found or base, base, path or f"builtins.{builtin}")
    return found  # type: ignore[no-any-return]


def _shows_message(exception_class: Any) -> bool:
    """Whether the class can be given a message alone, and then shows it."""
    try:
        return "the message" in str(exception_class("the message"))
    except Exception:
        return False
