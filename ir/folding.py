"""Algebraic identities, applied as each scalar operation is built. None changes a value, NaN and -0.0 included."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from adcc.ir.nodes import FALSE, ONE, TRUE, ZERO, Const, Value, const, is_float
from adcc.ir.ops import evaluate
from adcc.ir.polynomial import at_most, is_natural, may_come_round, polynomial
from adcc.ir.types import BOOL, F32, F64, I64, Type, as_scalar

if TYPE_CHECKING:
    from adcc.ir.builder import Builder

Rule = Callable[..., Value | None]
_NEVER_CONSTANT = ("checkpoint", "tag")  # a constant would lose the mark


def fold(b: Builder, name: str, operands: list[Value], attr: Any, type: Type) -> Value | None:
    """A simpler value that equals the operation's, if there is one."""
    if isinstance(operands[0], Const) and name not in _NEVER_CONSTANT and all(isinstance(v, Const) for v in operands):
        return _of_constants(name, tuple(operands), attr, type)
    if name == "convert":
        return _convert(operands[0], type)
    return _RULES[name](b, *operands) if name in _RULES else None


@functools.lru_cache(maxsize=1 << 14)
def _of_constants(name: str, operands: tuple[Value, ...], attr: Any, type: Type) -> Value:
    with np.errstate(all="ignore"):
        return const(type, evaluate(name, [_number(operand) for operand in operands], attr))


def _number(value: Value) -> Any:
    assert isinstance(value, Const)
    return as_scalar(value.type).dtype.type(value.value)


@functools.cache
def _constant(type: Type, number: str) -> Const:
    """From text, since 0.0 == -0.0."""
    return const(type, float(number))


def _is(value: Value, number: float) -> bool:
    return isinstance(value, Const) and value is _constant(value.type, repr(number))


def _convert(x: Value, to: Type) -> Value | None:
    if x.type is to:
        return x
    widened = x.made_by("convert")
    return widened.operands[0] if widened and widened.operands[0].type is to is F32 and x.type is F64 else None


def _add(b: Builder, x: Value, y: Value) -> Value | None:
    if _is(y, -0.0):
        return x
    if is_float(x):
        for kept, negated in ((x, y.made_by("neg")), (y, x.made_by("neg"))):
            if negated:
                return b.op("sub", kept, negated.operands[0])
    return None


def _mul(b: Builder, x: Value, y: Value) -> Value | None:
    return x if _is(y, 1) else b.op("neg", x) if _is(y, -1) else None


def _mul0(b: Builder, x: Value, y: Value) -> Value | None:
    if not isinstance(y, Const) or not math.isfinite(y.value):
        return None
    return const(y.type, 0) if y.value == 0 else b.op("mul", x, y)


def _involution(name: str) -> Rule:
    return lambda b, x: inner.operands[0] if (inner := x.made_by(name)) else None


def _logical(absorbing: Const, neutral: Const) -> Rule:
    return lambda b, x, y: y if y is absorbing else x if y is neutral or x is y else None


def _select(b: Builder, condition: Value, x: Value, y: Value) -> Value | None:
    if (truth := b.truth(condition)) is not None:
        return x if truth else y
    if x is y:
        return x
    if negated := condition.made_by("not"):
        return b.op("select", negated.operands[0], y, x)
    less = condition.made_by("lt")
    if less and x.type is I64 and {x, y} == set(less.operands):
        return b.op("min" if x is less.operands[0] else "max", *sorted((x, y), key=lambda v: isinstance(v, Const)))
    if x.type is BOOL and isinstance(y, Const):
        return b.op("or", b.op("not", condition), x) if y.value else b.op("and", condition, x)
    if x.type is BOOL and isinstance(x, Const):
        return b.op("or", condition, y) if x.value else b.op("and", b.op("not", condition), y)
    return None


def _ordering(margin: int) -> Rule:
    def rule(b: Builder, x: Value, y: Value) -> Value | None:
        if x.type is not I64:
            return None
        return TRUE if at_most(x, y, margin) else FALSE if at_most(y, x, 1 - margin) else None

    return rule


def _eq(b: Builder, x: Value, y: Value) -> Value | None:
    if x is y and not is_float(x):
        return TRUE
    if x.type is not I64:
        return None
    choice = x.made_by("select")
    if choice and all(isinstance(value, Const) for value in (y, *choice.operands[1:])):
        return b.op("select", choice.operands[0], *(b.op("eq", case, y) for case in choice.operands[1:]))
    if (difference := (polynomial(x) - polynomial(y)).constant) is not None:
        return const(BOOL, difference == 0)
    return FALSE if at_most(x, y, 1) or at_most(y, x, 1) else None


def _extremum(larger: bool) -> Rule:
    def rule(b: Builder, x: Value, y: Value) -> Value | None:
        if x.type is not I64:
            return None
        return (y if larger else x) if at_most(x, y) else (x if larger else y) if at_most(y, x) else None

    return rule


def _within(b: Builder, index: Value, extent: Value) -> Value | None:
    """An extent has not wrapped, and so neither has an index whose polynomial stays within it."""
    p, n = polynomial(index), polynomial(extent)
    return TRUE if is_natural(n - p - 1) and is_natural(p + n) else None


def _wrap(b: Builder, index: Value, extent: Value) -> Value | None:
    p = polynomial(index)
    simpler = index if is_natural(p) else b.op("add", index, extent) if is_natural(-p - 1) else None
    return simpler if simpler and (not may_come_round(index, extent) or _within(b, index, extent)) else None


def broadcast_sources(extent: Value) -> frozenset[Value]:
    """The extents that were broadcast together to give this one."""
    op = extent.made_by("broadcast")
    if op is None:
        return frozenset({extent})
    if extent.sources is None:
        extent.sources = frozenset().union(*map(broadcast_sources, op.operands))
    return extent.sources


def _broadcast(b: Builder, n: Value, m: Value) -> Value | None:
    for one, other in ((n, m), (m, n)):
        if isinstance(one, Const):
            return other if one is ONE else one
        if broadcast_sources(other) <= broadcast_sources(one):
            return one
    return None


def _stretch(b: Builder, index: Value, extent: Value, whole: Value) -> Value | None:
    if extent is ONE or index is ZERO:
        return ZERO
    if extent is whole or isinstance(extent, Const):
        return index
    inner = index.made_by("stretch")
    if inner and inner.operands[1] is whole:
        return b.op("stretch", inner.operands[0], extent, inner.operands[2])
    return None


_RULES: dict[str, Rule] = {
    "add": _add,
    "sub": lambda b, x, y: x if _is(y, 0) else None,
    "mul": _mul,
    "mul0": _mul0,
    "div": lambda b, x, y: x if _is(y, 1) else None,
    "floordiv": lambda b, x, y: x if _is(y, 1) else None,
    "tag": lambda b, x, number: x if _is(number, 0) or (isinstance(x, Const) and math.isfinite(x.value)) else None,
    "neg": _involution("neg"),
    "not": _involution("not"),
    "and": _logical(FALSE, TRUE),
    "or": _logical(TRUE, FALSE),
    "select": _select,
    "lt": _ordering(1),
    "le": _ordering(0),
    "eq": _eq,
    "ne": lambda b, x, y: None if is_float(x) else b.op("not", b.op("eq", x, y)),
    "min": _extremum(larger=False),
    "max": _extremum(larger=True),
    "extent": lambda b, n: n if is_natural(polynomial(n)) else None,
    "within": _within,
    "wrap": _wrap,
    "broadcast": _broadcast,
    "stretch": _stretch,
}
