"""A bug in adcc, told as one: with the line of the model that brought it out, in place of the compiler's frames."""

from __future__ import annotations

import os
import traceback
from collections.abc import Callable
from typing import TypeVar

from adcc import __version__
from adcc.errors import UsageError
from adcc.ir.nodes import Function, Op
from adcc.ir.signature import Compiled, Signature
from adcc.ir.source import CompileError, InternalError, Span

_T = TypeVar("_T")
_NOT_BUGS = (CompileError, UsageError, InternalError, Warning, MemoryError, OSError)
_REPORT = (
    f"this is a fault in adcc {__version__}, not in the model; please report it to adcc's maintainers, "
    "with the model and the output under ADCC_TRACEBACK=1"
)


def wants_traceback() -> bool:
    return os.environ.get("ADCC_TRACEBACK") == "1"


def owning_faults(work: Callable[[], _T], span: Span) -> _T:
    """`work()`. `span` stands in if a bug has no better place."""
    try:
        return work()
    except _NOT_BUGS:
        raise
    except Exception as error:
        fault = internal_error(error, span)
        if wants_traceback():
            raise fault from error
    raise fault


def internal_error(error: Exception, otherwise: Span | None = None) -> InternalError:
    summary = f"{type(error).__name__}: {error}".splitlines()[0].removesuffix(": ")[:300]
    return InternalError(summary, _place_of(error) or otherwise, hint=_REPORT)


def _place_of(error: Exception) -> Span | None:
    """The tracer notes it. Later stages need not, since their frames hold the operation or the function in hand."""
    if isinstance(span := vars(error).get("span"), Span):
        return span
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    held = [value for frame in reversed(frames) for value in frame.f_locals.values()]
    held += [value.signature for value in held if type(value) is Compiled]
    spans = (value.span for kind in (Op, Signature, Function) for value in held if type(value) is kind)
    return next((span for span in spans if span.source_line), None)
