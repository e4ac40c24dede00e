"""In a debug build, checks that fail where an operation of the model turns finite operands into inf or NaN.

They are made while tracing, since only then is it known where the model evaluates an operation and where one of the
prelude's functions starts and ends. Such a function is judged as a whole, whatever it meets and handles inside; single
operations go to `Tracer.watch`. The tracer does not record these checks, so no `try` catches them.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from adcc.frontend import heap, structures
from adcc.frontend.registry import FUNCTIONS
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import (
    Array,
    Complex,
    Composite,
    List,
    Maybe,
    Number,
    Range,
    Ref,
    Rows,
    Slice,
    Static,
    Tuple,
    Val,
    parts,
    with_parts,
)
from adcc.ir.builder import Builder
from adcc.ir.finiteness import is_finite, not_finite, outcome
from adcc.ir.nodes import ONE, ZERO, Const, Value, const, is_float
from adcc.ir.types import F64, FLOATS

_DATA = (Number, Array, Complex, Tuple, List, Rows, Range, Slice, Maybe)
_MOST_SHOWN = 3  # operands in a message
_UNSET = (Static(np.empty), Static(np.empty_like))


def call(
    t: Tracer,
    function: Val,
    arguments: Sequence[Val],
    keywords: Mapping[str, Val],
    run: Callable[[], Val],
    *,
    is_numeric: bool,
) -> Val:
    """Watch the call of a function of the prelude, which `run` traces."""
    read = [value for name, value in keywords.items() if name != "out" or "where" in keywords]  # some of it may stay
    given = _settled(t, Tuple((*arguments, *read)))
    if not (is_numeric and all(map(_is_data, parts(given)))):
        with _inside(t, in_plain_view=True):  # its operands come from code, as in sum(f(x) for x in xs)
            return run()
    before = _worst(t.b, given) if "out" in keywords else None  # an operand may be overwritten
    with _inside(t, in_plain_view=False):
        result = run()
    if not _may_be_unset(t, function, result) and any(isinstance(part, Number | Array) for part in parts(given)):
        seen = {part.buffer for part in parts(given) if isinstance(part, Array) and not before}
        _require(t, "value", _without_views(_settled(t, result), seen), given, before)
    return result


def _may_be_unset(t: Tracer, function: Val, result: Val) -> bool:
    """The prelude's private helpers make arrays that their callers fill."""
    is_private = t.frame.in_prelude and not (isinstance(function, Static) and function.value in FUNCTIONS)
    return function in _UNSET or (is_private and any(isinstance(part, Array) for part in parts(result)))


def rule(t: Tracer, derivatives: Sequence[Val], sources: Sequence[Val]) -> None:
    """Watch what a rule of the prelude has given. The operations in the user's own rules are watched one by one."""
    if t.b.span.watched:
        _require(t, "derivative", _settled(t, Tuple(tuple(derivatives))), Tuple((Tuple(tuple(sources)),)))


@contextlib.contextmanager
def _inside(t: Tracer, *, in_plain_view: bool) -> Iterator[None]:
    outer, t.in_plain_view = t.in_plain_view, in_plain_view
    try:
        yield
    finally:
        t.in_plain_view = outer


def _settled(t: Tracer, value: Val) -> Val:
    """With what its lists hold now."""
    held = heap.contents(t, value) if isinstance(value, Ref) and value.cls is list else value
    return with_parts(held, lambda part: _settled(t, part)) if isinstance(held, Tuple | List) else held


def _is_data(value: Val) -> bool:
    if not isinstance(value, Static):
        return isinstance(value, _DATA)
    return isinstance(value.value, type | np.ufunc) or not (callable(value.value) or isinstance(value.value, frozenset))


def _without_views(value: Val, buffers: set[Value]) -> Val:
    if isinstance(value, Array) and value.buffer in buffers:
        return Tuple(())
    return with_parts(value, lambda part: _without_views(part, buffers)) if isinstance(value, Tuple | List) else value


def _require(t: Tracer, what: str, result: Val, given: Val, worst_given: Value | None = None) -> None:
    """The operands are searched only if the result is not finite."""
    assert isinstance(given, Tuple)
    b, worst = t.b, _worst(t.b, result)
    numbers = [item.ir for item in given.items if isinstance(item, Number)]
    shown = numbers if len(numbers) == len(given.items) <= _MOST_SHOWN else []
    problem = not_finite(what, b.span, outcome(len(shown)))

    def excuse() -> None:
        b.check(b.op("not", is_finite(b, worst_given or _worst(b, given))), problem, worst, *shown)

    b.branch(b.op("not", is_finite(b, worst)), excuse)


def _worst(b: Builder, value: Val) -> Value:
    """One of its floats that is not finite. Else any finite number."""

    def worse(one: Value, other: Value) -> Value:
        return b.op("select", is_finite(b, one), b.convert(other, F64), one)

    def note(buffer: Value, index: Value) -> None:
        b.store(cell, ZERO, worse(b.load(cell, ZERO), b.load(buffer, index)))

    found: Value = const(F64)
    for number in filter(is_float, _numbers(b, value)):
        found = worse(found, number)
    if not any(isinstance(part, Rows) or (isinstance(part, Array) and part.type in FLOATS) for part in parts(value)):
        return found
    cell = b.alloc(F64, [ONE])
    b.store(cell, ZERO, found)
    structures.visit_floats(b, value, note)
    return b.load(cell, ZERO)


def _numbers(b: Builder, value: Val) -> Iterator[Value]:
    """Those that do not lie in memory."""
    if isinstance(value, Number):
        yield value.ir
    elif isinstance(value, Maybe):
        yield from (b.op("select", value.flag, each, const(each.type)) for each in _numbers(b, value.value))
    elif isinstance(value, Rows):
        yield from (slot for slot, uniform in zip(value.slots, value.uniform, strict=True) if uniform)
        yield from (part.ir for part in parts(value.element) if isinstance(part, Number) and isinstance(part.ir, Const))
    for item in value.items if isinstance(value, Composite) else ():
        yield from _numbers(b, item)
