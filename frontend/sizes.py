"""The checks under which a model's integers become the sizes of arrays, which the IR takes to be small and exact."""

from __future__ import annotations

import functools

from adcc.frontend.tracer import Tracer
from adcc.frontend.values import Limit
from adcc.ir import intervals
from adcc.ir.builder import Values
from adcc.ir.intervals import ANY, MAX_SIZE, SIZES, TOO_LONG, interval
from adcc.ir.nodes import ZERO, Value, const
from adcc.ir.ops import Status, failure
from adcc.ir.polynomial import is_exact, is_natural, polynomial
from adcc.ir.types import F64

_TOO_BIG = failure(Status.NO_MEMORY, Limit("MemoryError"), "out of memory")


def extent(t: Tracer, n: Value) -> Value:
    """Of a number that is not negative, unless it has wrapped."""
    b, p = t.b, polynomial(n)
    wide = [atom for atom in p.atoms() if interval(atom).high > MAX_SIZE]
    if len(wide) == 1 and wide[0].region is b.region:  # then the Builder knows it to be small in all that follows
        t.check(_is_small(t, wide[0]), _TOO_BIG)
    if not is_exact(n):
        _require_small(t, b.estimate(p))
    elif min(p.interval.high, interval(n).high) > MAX_SIZE:
        t.check(_is_small(t, n), _TOO_BIG)
    return trusted(t, n)


def clamped(t: Tracer, n: Value) -> Value:
    """The same as `extent`, but as the very value that is the length of `range(n)`, so that bounds checks fold."""
    checked = extent(t, n)
    if is_natural(polynomial(n)):
        return checked
    length = t.b.op("max", n, ZERO)
    t.b.assume(_is_small(t, length))
    return length


def trusted(t: Tracer, n: Value) -> Value:
    """Of a number that is known to be a size. A product keeps its normal form, and so must be marked in another way."""
    marked = t.b.op("extent", n)
    if marked.made_by("add", "sub", "mul"):
        t.b.narrow(marked, SIZES)
    return marked


def product(t: Tracer, factors: Values) -> Value:
    """One that has not wrapped."""
    b, whole = t.b, t.b.product(factors)
    known = polynomial(whole).atom is None and interval(whole) == SIZES
    if not known and not ANY.covers(intervals.product(factors)):
        _require_small(t, functools.reduce(functools.partial(b.op, "mul"), (b.convert(n, F64) for n in factors)))
    return whole


def _is_small(t: Tracer, n: Value) -> Value:
    return t.b.op("within", n, TOO_LONG)


def _require_small(t: Tracer, estimate: Value) -> None:
    t.check(t.b.op("le", t.b.op("abs", estimate), const(F64, MAX_SIZE)), _TOO_BIG)
