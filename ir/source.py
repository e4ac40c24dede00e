"""Places in the user's source, and the error that points at one."""

from __future__ import annotations

import functools
import io
import linecache
import os
import tokenize
from contextlib import suppress
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Span:
    """A stretch of the user's code. Columns count UTF-8 bytes from 0, as Python's parser does."""

    file: str
    line: int
    column: int = 0
    end_column: int | None = None  # None: to the end of the line
    caller: Span | None = None
    parallel: bool = False  # of a loop over `prange`, and so of every loop that is derived from one
    function: str = ""  # the name of the one that holds it
    watched: bool = False  # in a debug build, but not under np.errstate: inf and NaN that arise here are faults

    @property
    def place(self) -> str:
        return f"{os.path.basename(self.file)}:{self.line}"

    @property
    def source_line(self) -> str:
        return linecache.getline(self.file, self.line).rstrip()

    @property
    def text(self) -> str:
        return self.source_line.encode()[self.column : self.end_column].decode(errors="replace").strip()


NOWHERE = Span("<none>", 0)


def source_text(file: str, namespace: dict[str, Any] | None = None) -> str:
    """Of a file or a cell that Python has run; empty if it has none. Python imports a file whose comments are not in
    its encoding, but linecache does not read one.
    """
    if not linecache.getlines(file, namespace):
        with suppress(OSError, SyntaxError), open(file, "rb") as stream:
            encoding, _ = tokenize.detect_encoding(lambda: stream.readline().decode("ascii", "ignore").encode())
            stream.seek(0)
            text = stream.read().decode(encoding, "replace").removeprefix("\ufeff")
            lines = io.StringIO(text, newline=None).readlines()
            status = os.fstat(stream.fileno())
            linecache.cache[file] = status.st_size, status.st_mtime, lines, file
    return "".join(linecache.getlines(file, namespace))


class CompileWarning(UserWarning):
    """The model compiles, but not in the way that it asks for."""


class _LocatedError(Exception):
    _KIND = "error"

    def __init__(self, message: str, span: Span | None = None, *, hint: str) -> None:
        super().__init__(message)
        self.message, self.span, self.hint = message, span, hint

    def __reduce__(self) -> Any:
        return functools.partial(type(self), hint=self.hint), (self.message,), vars(self)

    def __str__(self) -> str:
        if self.span is None:
            return f"{self._KIND}: {self.message}\n  hint: {self.hint}"
        span, lines = self.span, []
        before = span.source_line.encode()[: span.column].decode(errors="replace")
        lines.append(f"{_shown(span.file)}:{span.line}:{len(before) + 1}: {self._KIND}: {self.message}")
        if span.source_line:
            lines.append(f"    {span.source_line}")
            indent = "".join(character if character == "\t" else " " for character in before)
            lines.append(f"    {indent}^{'~' * (len(span.text) - 1)}")
        callers = []
        while span.caller is not None:
            span = span.caller
            callers.append(f"  called from {_shown(span.file)}:{span.line}: {span.source_line.strip()}")
        return "\n".join([*lines, *dict.fromkeys(callers), f"  hint: {self.hint}"])


class CompileError(_LocatedError):
    """A fault in the model. The frontend fills in the span of an error that is raised without one."""


class InternalError(_LocatedError):
    """A bug in adcc, which a line of the model has brought out."""

    _KIND = "internal error"


def _shown(file: str) -> str:
    relative = os.path.relpath(file)
    return file if relative.startswith("..") else relative
