"""An exception as a check that fails: the name of its class, and its message."""

from __future__ import annotations

import builtins
from collections.abc import Iterator, Sequence
from typing import NoReturn

from adcc.frontend.tracer import Tracer
from adcc.frontend.values import Number, Static, Text, Tuple, Val, describe, is_static, static_value
from adcc.ir.nodes import Value
from adcc.ir.ops import Failure, Status


def exception_name(t: Tracer, exception: type[BaseException]) -> str:
    """With the built-in class that a host raises if it cannot import this one."""
    base = next(cls for cls in exception.__mro__ if getattr(builtins, cls.__name__, None) is cls)
    name = base.__name__ if base is exception else f"{exception.__module__}.{exception.__qualname__}:{base.__name__}"
    t.program.exceptions[name] = exception
    return name


def throw(t: Tracer, exception: type[BaseException], arguments: Sequence[Val]) -> NoReturn:
    pieces = [piece for argument in arguments for piece in (Static(", "), argument)][1:]
    parts, details = message(Text(tuple(pieces)) if pieces else Static(exception.__name__))
    t.fail(Failure(Status.RAISED, exception_name(t, exception), parts), *details)


def message(text: Val) -> tuple[tuple[str, ...], list[Value]]:
    """The fixed parts of a message, and the numbers that go between them."""
    parts, details = [""], []
    for piece in _pieces(text):
        if isinstance(piece, str):
            parts[-1] += piece
        else:
            details.append(piece.ir)
            parts.append("")
    return tuple(parts), details


def _pieces(value: Val) -> Iterator[str | Number]:
    """A value as it appears in a message. Numbers are shown plainly, whatever format was asked for."""
    if is_static(value):
        yield str(static_value(value))
    elif isinstance(value, Number):
        yield value
    elif isinstance(value, Text):
        for item in value.items:
            yield from _pieces(item)
    elif isinstance(value, Tuple):
        yield "("
        for position, item in enumerate(value.items):
            yield ", " if position else ""
            yield from _pieces(item)
        yield ",)" if len(value.items) == 1 else ")"
    else:
        yield f"<{describe(value)}>"
