"""`@adcc.inactive`: the function is traced as usual, but what it hands to the world outside loses its derivative."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import adcc
from adcc.frontend import calls, choices, heap, iteration, outdating
from adcc.frontend.constants import lift
from adcc.frontend.merging import branch
from adcc.frontend.scopes import Frame, next_frame_serial
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import (
    Array,
    Boxed,
    Choice,
    Generator,
    Maybe,
    Number,
    Ref,
    Rows,
    Static,
    Stream,
    Taped,
    Val,
    describe,
    parts,
    with_parts,
)
from adcc.ir.source import CompileError
from adcc.ir.types import FLOATS
from adcc.rules import Rules


def call(t: Tracer, rules: Rules, arguments: Sequence[Val], keywords: Mapping[str, Val]) -> Val:
    outer = t.inactive_since
    t.inactive_since = next_frame_serial() if outer is None else outer
    try:
        return _stopped(t, calls.call(t, lift(t, rules.plain), arguments, keywords))
    finally:
        t.inactive_since = outer


def entering(t: Tracer, holder: Val | Frame, value: Val) -> Val:
    """`value`, as it is put into a list, a dict, an object or a frame's variable."""
    return value if t.inactive_since is None or _is_own(t, holder) else _stopped(t, value)


def _is_own(t: Tracer, holder: Val | Frame) -> bool:
    """Whether the inactive function is known to have made it."""
    frame = holder.home if isinstance(holder, Ref) else holder
    return isinstance(frame, Frame) and t.inactive_since is not None and frame.serial > t.inactive_since


def _stopped(t: Tracer, value: Val, around: tuple[Val, ...] = ()) -> Val:
    def inner(item: Val) -> Val:
        return _stopped(t, item, (*around, value))

    if isinstance(value, Ref) and _is_own(t, value):
        if value not in around:
            heap.update(t, value, held := heap.contents(t, value), inner(held))
        return value
    if not _may_have_derivative(t, value):
        return value
    if isinstance(value, Ref | Boxed | Stream | Generator):
        raise CompileError(
            f"an inactive function cannot return or store {describe(value)}, which is still to change",
            hint="hand on its numbers and arrays instead",
        )
    if isinstance(value, Taped):
        raise CompileError("an inactive function cannot return or store a pullback", hint="call the pullback inside it")
    if isinstance(value, Number | Array):
        return calls.call(t, Static(adcc.stop_gradient), [value])
    if isinstance(value, Maybe):
        return branch(t, value.flag, lambda: inner(value.value), lambda: value.otherwise)
    if isinstance(value, Choice):
        return choices.distribute(t, [value], inner)
    if isinstance(value, Rows):
        return iteration.mapped(t, replace(value, sites=value.sites | outdating.stand_in(t, value)), inner)
    return with_parts(value, inner)


def _may_have_derivative(t: Tracer, value: Val) -> bool:
    pending, seen = list(parts(value)), []
    for part in pending:  # grows as it goes
        if isinstance(part, Stream | Generator | Taped) or (isinstance(part, Number | Array) and part.type in FLOATS):
            return True
        if isinstance(part, Ref) and part not in seen:
            seen.append(part)
            pending += parts(heap.contents(t, part))
    return False
