"""Values that stand alone, so that they can cross into another IR function or outlast changes to what they came from.

Pass one as `fillings(b, form, value)` for `form = form_of(value, keep)`, and rebuild it with `filled`.
"""

from __future__ import annotations

from dataclasses import replace

from adcc.frontend import calls, closures, heap, iteration, outdating
from adcc.frontend.constants import original
from adcc.frontend.registry import Primitive
from adcc.frontend.sites import Frozen
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import (
    Array,
    Closure,
    Generator,
    Mutable,
    Number,
    Rows,
    Static,
    Stream,
    Taped,
    Val,
    parts,
    static_value,
    with_parts,
)
from adcc.frontend.writes import read_only
from adcc.ir.source import CompileError


def detached(t: Tracer, value: Val, receiver: str, *, pullbacks: bool = False, stands_in: bool = False) -> Val:
    """A tree that refers to none of the tracer's cells: closures hold all that they capture, and objects give way to
    their present contents. Arrays and run-time lists keep their buffers. `receiver` may not change the objects.

    With `stands_in`, the objects may come back to the caller, for whom CPython would have the originals.
    """
    hint = "return the new values instead"
    frozen = frozenset({Frozen(t.b.span, None, f"was passed to {receiver}", hint)})

    def detach(part: Val, around: tuple[Val, ...]) -> Val:
        if isinstance(part, Stream | Generator):
            raise CompileError(f"an iterator cannot be passed to {receiver}", hint="make it a list first")
        if isinstance(part, Closure | Mutable) and part in around:
            raise closures.Entangled

        def inner(item: Val) -> Val:
            return detach(item, (*around, part))

        if isinstance(part, Closure):
            return closures.sealed(t, part, lambda frame: True, inner)
        held = with_parts(heap.contents(t, part), inner)
        held = replace(held, lent=False) if isinstance(held, Rows) else held
        if not (isinstance(part, Mutable) and isinstance(held, Mutable)):
            return held
        return replace(held, sites=frozen | outdating.stand_in(t, part) if stands_in else frozen)

    try:
        whole = detach(value, ())
    except closures.Entangled:
        message = f"{receiver} cannot take objects or functions that refer to each other, or that use `nonlocal`"
        raise CompileError(message, hint="pass what they share as an argument") from None
    if not pullbacks and any(isinstance(part, Taped) for part in parts(whole)):
        message = f"a pullback cannot pass through {receiver}"
        raise CompileError(message, hint="call the pullback first, or call adcc.vjp inside the function")
    return whole


@Primitive
def with_leaves(t: Tracer, value: Val, change: Val, receiver: Val) -> Val:
    """A detached copy in which each number and array has gone through the function `change`."""

    def whole(part: Val) -> Val:
        return changed(detached(t, part, static_value(receiver), stands_in=True))

    def changed(part: Val) -> Val:
        if isinstance(part, Number | Array):
            return calls.call(t, change, [part])
        if isinstance(part, Rows):
            return iteration.mapped(t, part, whole)
        return with_parts(part, changed)

    return whole(value)


def memoised(t: Tracer, result: Val) -> Val:
    """Of a function under `functools.cache`. It runs at each call, so a change to one result would miss the others."""
    if original(result) or not any(isinstance(part, Array | Mutable) for part in parts(result)):
        return result
    return with_leaves.run(t, result, Static(_unwritable), Static("functools.cache")) or result


@Primitive
def _unwritable(t: Tracer, leaf: Val) -> Val:
    return read_only(t.b, leaf) if isinstance(leaf, Array) else leaf
