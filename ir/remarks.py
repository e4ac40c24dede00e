"""What the planner and the vectorisers say of their own decisions. Nothing is formatted unless someone collects it."""

from __future__ import annotations

import enum
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from adcc.ir.nodes import Carried, Op, Value
from adcc.ir.ops import ACCESSES
from adcc.ir.source import CompileWarning, Span

_LONGEST_QUOTE = 48
_NO_VECTOR_FORM = {
    "check": "{} may fail, and is checked in each iteration",
    "call": "{} is a call that is not inlined",
    "while": "{} ends on a condition",
    "matmul": "{} goes to the matrix kernel, which uses vectors itself",
    "for": "{} passes an array on",
    "if": "{} chooses between arrays",
    **dict.fromkeys(ACCESSES, "{} uses records (of a tape or a list), or integer sums in memory"),
    "alloc": "{} allocates an array",
}


class Kind(enum.StrEnum):
    TAPED = "taped"
    RECOMPUTED = "recomputed"
    NO_TAPE = "no tape"
    VECTORISED = "vectorised"
    SCALAR = "not vectorised"
    THREADED = "on threads"
    SERIAL = "on one thread"


class Reason(NamedTuple):
    """Each {} in the text stands for the source of a culprit."""

    text: str
    culprits: tuple[Op | Value, ...] = ()

    def __str__(self) -> str:
        return self.text.format(*(f"{quoted(each.span)} ({each.span.place})" for each in self.culprits))


def because(text: str, *culprits: Op | Value) -> Reason:
    return Reason(text, culprits)


def no_vector_form(op: Op) -> Reason:
    return because(_NO_VECTOR_FORM.get(op.name, "{} has no vector form"), op)


def recurrence(carried: Carried) -> Reason:
    if carried.next.op is None:
        return because("each iteration needs a value from the one before")
    return because("each iteration needs {} from the one before", carried.next)


def quoted(span: Span) -> str:
    text = span.text
    return f"`{text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 3] + '...'}`"


class Remark(NamedTuple):
    kind: Kind
    span: Span
    mode: str
    text: str


_remarks: ContextVar[list[Remark] | None] = ContextVar("remarks", default=None)
_warned: ContextVar[set[tuple[str, int]] | None] = ContextVar("warned", default=None)
_mode: ContextVar[str] = ContextVar("mode", default="")


@contextmanager
def collecting() -> Iterator[list[Remark]]:
    remarks: list[Remark] = []
    token = _remarks.set(remarks)
    try:
        yield remarks
    finally:
        _remarks.reset(token)


@contextmanager
def about(mode: str) -> Iterator[None]:
    """Names the mode of the remarks made meanwhile, unless it has been named further out."""
    token = _mode.set(_mode.get() or mode)
    try:
        yield
    finally:
        _mode.reset(token)


def are_wanted() -> bool:
    return _remarks.get() is not None


def remark(kind: Kind, span: Span, text: str | Reason) -> None:
    if (remarks := _remarks.get()) is not None:
        remarks.append(Remark(kind, span, _mode.get(), str(text)))


@contextmanager
def warning_once() -> Iterator[None]:
    """Meanwhile, a line gets one warning, however many modes and functions come to it. The outermost use counts."""
    warned = _warned.get()
    token = _warned.set(set() if warned is None else warned)
    try:
        yield
    finally:
        _warned.reset(token)


def warn(span: Span, text: str) -> None:
    """Of a request in the model that cannot be met. The results are right all the same."""
    if (warned := _warned.get()) is not None:
        if (span.file, span.line) in warned:
            return
        warned.add((span.file, span.line))
    warnings.warn_explicit(text, CompileWarning, span.file, span.line)
