"""The built-in functions that make and measure sequences and iterators."""

from __future__ import annotations

import functools

from adcc.frontend import iteration, operators
from adcc.frontend.constants import python_int
from adcc.frontend.registry import Primitive, implements
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import NONE, List, Range, Slice, Stream, Tuple, Val
from adcc.ir.nodes import ONE, ZERO
from adcc.ir.ops import Status, failure

_ZERO_STEP = failure(Status.RAISED, "ValueError", "range() arg 3 must not be zero")
_UNEQUAL = failure(Status.BAD_SHAPE, "ValueError", "zip() arguments have different lengths, {} and {}")
_EMPTY, _FIRST, _UNIT = Tuple(()), python_int(ZERO), python_int(ONE)


@implements(range)
@Primitive
def range_(t: Tracer, first: Val, second: Val | None = None, third: Val = _UNIT, /) -> Val:
    start, stop, step = map(t.integer, (first, second, third) if second else (_FIRST, first, third))
    t.check(t.b.op("ne", step, ZERO), _ZERO_STEP)
    return Range(tuple(map(python_int, (start, step, iteration.range_length(t, start, stop, step)))))


@implements(slice)
@Primitive
def slice_(t: Tracer, first: Val, second: Val | None = None, third: Val = NONE, /) -> Val:
    return Slice((first, second, third) if second else (NONE, first, third))


@implements(len)
@Primitive
def len_(t: Tracer, sequence: Val, /) -> Val:
    return python_int(iteration.length(t, sequence))


@implements(enumerate)
@Primitive
def enumerate_(t: Tracer, iterable: Val, start: Val = _FIRST) -> Val:
    source, first = iteration.consume(t, iterable), t.integer(start)
    return Stream(
        source.length,
        lambda index: Tuple((python_int(t.b.op("add", first, index)), source.item(index))),
        source.depth,
        source.unrolled,
    )


@implements(zip)
@Primitive
def zip_(t: Tracer, *iterables: Val, strict: Val = NONE) -> Val:
    b, sources = t.b, [iteration.consume(t, iterable) for iterable in iterables]
    lengths = [source.length for source in sources] or [ZERO]
    for other in lengths[1:]:
        t.check(
            b.op("or", b.op("not", operators.truth(t, strict)), b.op("eq", lengths[0], other)),
            _UNEQUAL,
            lengths[0],
            other,
        )
    return Stream(
        functools.reduce(functools.partial(b.op, "min"), lengths),
        lambda index: Tuple(tuple(source.item(index) for source in sources)),
        b.region.depth,
        any(source.unrolled for source in sources),
    )


@implements(reversed)
@Primitive
def reversed_(t: Tracer, sequence: Val, /) -> Val:
    last, source = t.b.op("sub", iteration.length(t, sequence), ONE), iteration.consume(t, sequence)
    return Stream(source.length, lambda index: source.item(t.b.op("sub", last, index)), source.depth, source.unrolled)


@implements(tuple)
@Primitive
def tuple_(t: Tracer, iterable: Val = _EMPTY, /) -> Val:
    return Tuple(tuple(iteration.unpacked(t, iterable)))


@implements(list)
@Primitive
def list_(t: Tracer, iterable: Val = _EMPTY, /) -> Val:
    return List(tuple(iteration.unpacked(t, iterable)))
