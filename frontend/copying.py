"""The `copy` module."""

from __future__ import annotations

import copy
import functools
from dataclasses import replace

from adcc.frontend import calls, choices, heap, iteration, objects, operators
from adcc.frontend.constants import is_same_array, lift, reopened
from adcc.frontend.registry import FUNCTIONS, Primitive, implements
from adcc.frontend.tracer import Tracer, Twin
from adcc.frontend.values import (
    Array,
    Choice,
    Closure,
    Complex,
    Dict,
    List,
    Maybe,
    Method,
    Mutable,
    Object,
    Rows,
    Static,
    Tuple,
    Val,
    parts,
    python_type,
)
from adcc.ir.ops import Status, failure
from adcc.ir.source import CompileError

GENERIC = True
_SHARED = failure(Status.RAISED, "ValueError", "deepcopy() meets one object twice, which was not known at build time")
_PICKLING = ("__getstate__", "__setstate__", "__reduce__", "__reduce_ex__")  # which the `copy` module also calls
Memo = list[tuple[Val, Val]]  # originals, each with its copy


def _copied(t: Tracer, value: Val) -> Val:
    if method := objects.special(t, value, "__copy__"):
        return calls.call(t, method, [])
    _require_no_pickling(t, value)
    held = heap.contents(t, value)
    if isinstance(held, Array) or python_type(held) is list:
        return calls.call(t, objects.attribute(t, value, "copy"), [])
    return heap.new(t, held) if isinstance(held, Mutable) else held


def _require_no_pickling(t: Tracer, value: Val) -> None:
    if name := next((name for name in _PICKLING if objects.special(t, value, name)), None):
        raise CompileError(f"copying an object with {name} is not supported", hint="call a method that makes the copy")


@implements(copy.copy)
@Primitive
def shallow_copy(t: Tracer, value: Val, /) -> Val:
    return choices.distribute(t, [value], lambda option: _copied(t, option), none=True)


@implements(copy.deepcopy)
@Primitive
def deep_copy(t: Tracer, value: Val, /) -> Val:
    return _deep(t, value, [])


def _deep(t: Tracer, value: Val, memo: Memo) -> Val:
    if isinstance(value, Choice | Maybe):
        return choices.distribute(t, [value], lambda option: _deep(t, option, list(memo)), none=True)
    value = _opened(t, value)
    is_partial = isinstance(value, Closure) and value.parent.function is FUNCTIONS[functools.partial]
    if isinstance(value, Tuple | Method | Complex) or (isinstance(value, Closure) and is_partial):
        return replace(value, items=_deep_items(t, value.items, memo))
    if not isinstance(value, Array | Mutable):
        return value
    if earlier := next((made for original, made in memo if _is_again(t, original, value)), None):
        return earlier
    if hasattr(python_type(value), "__deepcopy__") and not isinstance(value, Array):
        raise CompileError("__deepcopy__ is not supported", hint="call a method that makes the copy")
    _require_no_pickling(t, value)
    held = heap.contents(t, value)
    with t.at_site(len(memo)):
        if isinstance(held, Object | List | Dict):
            return _deep_parts(t, value, held, memo)
        memo.append((value, _deep_rows(t, held) if isinstance(held, Rows) else _copied(t, value)))
    return memo[-1][1]


def _deep_items(t: Tracer, items: tuple[Val, ...], memo: Memo) -> tuple[Val, ...]:
    """Those that differ by path come last: they can share the copies of the others, but their own are not noted."""
    order = sorted(range(len(items)), key=lambda at: isinstance(items[at], Choice | Maybe))
    copies = {at: _deep(t, items[at], memo) for at in order}
    return tuple(copies[at] for at in range(len(items)))


def _opened(t: Tracer, value: Val) -> Val:
    """An object of the module, with the parts that are to be copied in view."""
    if not (isinstance(value, Static) and isinstance(partial := value.value, functools.partial)):
        return reopened(t, value)
    given = [lift(t, part) for part in (partial.func, *partial.args)]
    return calls.call(t, Static(functools.partial), given, {k: lift(t, v) for k, v in partial.keywords.items()})


def _is_again(t: Tracer, one: Val, other: Val) -> bool:
    if not (isinstance(one, Mutable) and isinstance(other, Mutable) and one.sites & other.sites):
        return one is other or is_same_array(t, one, other)
    same = operators.identical(t, one, other)
    if t.b.truth(same):
        return True
    t.check(t.b.op("not", same), _SHARED)
    return False


def _deep_parts(t: Tracer, value: Val, held: Object | List | Dict, memo: Memo) -> Val:
    empty = Object((), (), held.cls) if isinstance(held, Object) else held
    with heap.under_construction(t, empty) as ref:
        position = len(memo)
        memo.append((value, ref))  # a part may refer back to it
        heap.update(t, ref, empty, replace(held, items=_deep_items(t, held.items, memo)))
    memo[position] = value, heap.finished(t, ref)
    return memo[position][1]


def _deep_rows(t: Tracer, rows: Rows) -> Val:
    if any(isinstance(part, Mutable) for part in parts(rows.element)):
        raise CompileError(
            "deepcopy() cannot tell which objects the items of a list of run-time length share",
            hint="copy each item, as in [copy.deepcopy(item) for item in items]",
        )

    def copied(item: Val) -> Val:
        new = _deep(t, item, [])
        for part in parts(new) if all(rows.uniform) else ():  # as in `[x] * n`, whose copies would be one array
            if isinstance(part, Array) and part.buffer.op:
                t.program.twins.append(Twin(part.buffer, part.buffer.op))
        return new

    made = iteration.mapped(t, rows, copied)
    return heap.new(t, made) if isinstance(made, Mutable) and rows.cls is list else made
