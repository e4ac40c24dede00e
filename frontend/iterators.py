"""The built-in functions that make and measure sequences and iterators."""

from __future__ import annotations

import functools
import sys
from dataclasses import replace

import adcc
from adcc.frontend import calls, heap, iteration, operators
from adcc.frontend.constants import lift, python_int
from adcc.frontend.merging import branch
from adcc.frontend.registry import Primitive, implements
from adcc.frontend.scopes import Home
from adcc.frontend.tracer import Cell, Tracer
from adcc.frontend.values import NONE, Generator, Mutable, Range, Slice, Static, Stream, Tuple, Val
from adcc.ir.nodes import ONE, ZERO, Value, integer
from adcc.ir.ops import Status, failure
from adcc.ir.source import CompileError

_ZERO_STEP = failure(Status.RAISED, "ValueError", "range() arg 3 must not be zero")
_UNEQUAL = failure(Status.BAD_SHAPE, "ValueError", "zip() arguments have different lengths, {} and {}")
_EMPTY, _FIRST, _UNIT = Tuple(()), python_int(ZERO), python_int(ONE)


@implements(range, adcc.prange)
@Primitive
def range_(t: Tracer, first: Val, second: Val | None = None, third: Val = _UNIT, /) -> Val:
    start, stop, step = map(t.integer, (first, second, third) if second else (_FIRST, first, third))
    t.check(t.b.op("ne", step, ZERO), _ZERO_STEP)
    return Range(tuple(map(python_int, (start, step, iteration.range_length(t, start, stop, step)))))


@Primitive
def with_length(t: Tracer, numbers: Range, length: Val) -> Val:
    """The same range, with its length from another operation."""
    return Range((*numbers.items[:2], python_int(t.integer(length))))


@implements(slice)
@Primitive
def slice_(t: Tracer, first: Val, second: Val | None = None, third: Val = NONE, /) -> Val:
    return Slice((first, second, third) if second else (NONE, first, third))


@implements(len)
@Primitive
def len_(t: Tracer, sequence: Val, /) -> Val:
    return python_int(iteration.length(t, sequence))


@implements(iter)
@Primitive
def iter_(t: Tracer, iterable: Val, /) -> Val:
    return iterable if isinstance(iterable, Stream | Generator) else iteration.start(t, iterable)


@implements(zip)
@Primitive
def zip_(t: Tracer, *iterables: Val, strict: Val = NONE) -> Val:
    sources = [iteration.start(t, iterable) for iterable in iterables]
    streams = [source for source in sources if isinstance(source, Stream)]
    if len(streams) == len(sources):
        return _zipped(t, streams, operators.truth(t, strict))
    return _zipped_with_generators(t, sources, strict)


def _zipped(t: Tracer, sources: list[Stream], strict: Value) -> Stream:
    b, lengths = t.b, [source.length for source in sources] or [ZERO]
    for other in lengths[1:]:
        t.check(b.op("or", b.op("not", strict), b.op("eq", lengths[0], other)), _UNEQUAL, lengths[0], other)
    return Stream(
        functools.reduce(functools.partial(b.op, "min"), lengths),
        lambda index: Tuple(tuple(source.item(index) for source in sources)),
        any(source.unrolled for source in sources),
        tuple(watched for source in sources for watched in source.watched),
        b.region.depth,
    )


def _zipped_with_generators(t: Tracer, sources: list[Stream | Generator], strict: Val) -> Val:
    """One generator leads, and the streams are read beside it."""
    (position, leader), *others = ((at, source) for at, source in enumerate(sources) if isinstance(source, Generator))
    if others:
        hint = "make lists of the others with list(), after itertools.islice() if they are endless"
        raise CompileError("zip() can take only one iterator whose length is not known when it starts", hint=hint)
    streams = [source for source in sources if isinstance(source, Stream)]
    beside = _zipped(t, streams, operators.truth(t, strict))

    @Primitive
    def row(t: Tracer, index: Val, item: Val) -> Val:
        items = [stream.item(t.integer(index)) for stream in streams]
        return Tuple((*items[:position], item, *items[position:]))

    count = python_int(beside.length if streams else integer(sys.maxsize))
    arguments = [leader, lift(t, position == 0), count, Static(row), strict if streams else NONE]
    return calls.call(t, Static(zip.__next__), arguments)


@implements(enumerate)
@Primitive
def enumerate_(t: Tracer, iterable: Val, start: Val = _FIRST) -> Val:
    source, first = iteration.start(t, iterable), t.integer(start)
    if isinstance(source, Generator):
        return calls.call(t, Static(enumerate.__next__), [source, python_int(first)])
    return replace(source, item=lambda index: Tuple((python_int(t.b.op("add", first, index)), source.item(index))))


@implements(reversed)
@Primitive
def reversed_(t: Tracer, sequence: Val, /) -> Val:
    source = iteration.by_index(t, sequence) or t.wrong_type(sequence, "a sequence", "make a list of it with list()")
    last = t.b.op("sub", source.length, ONE)
    return replace(source, item=lambda index: source.item(t.b.op("sub", last, index)), depth=t.b.region.depth)


@implements(tuple)
@Primitive
def tuple_(t: Tracer, iterable: Val = _EMPTY, /) -> Val:
    return iteration.collected(t, iterable, tuple)


@implements(list)
@Primitive
def list_(t: Tracer, iterable: Val = _EMPTY, /) -> Val:
    items = iteration.collected(t, iterable)
    assert isinstance(items, Mutable)
    return heap.new(t, items, will_change=iterable is _EMPTY)


@Primitive
def has_length(t: Tracer, iterator: Val) -> Val:
    """Whether an iterator knows its length when it starts."""
    return lift(t, isinstance(iterator, Stream))


@Primitive
def advance(t: Tracer, iterator: Stream) -> Val:
    """Take one item from such an iterator, if it has one, and give an iterator over what was taken."""
    iteration.require_unused(t, iterator)
    rest = iteration.remainder(t, iterator)
    iteration.require_same_lengths(t, rest)
    count = t.b.op("min", rest.length, ONE)
    iterator.cursor = iterator.cursor or Home(t.frame.function, serial=iterator.serial)
    t.state[Cell(iterator.cursor, "taken")] = python_int(t.b.op("add", iteration.taken(t, iterator), count))
    return replace(rest, length=count)


@Primitive
def rest_and_head(t: Tracer, iterator: Val, when_empty: Val) -> Val:
    """Of such an iterator. `when_empty` is called if it has no item, and must raise."""
    source = iteration.consume(t, iterator)
    branch(t, t.b.op("eq", source.length, ZERO), lambda: calls.call(t, when_empty, []))
    return Tuple((iteration.skipping(t, source, ONE), source.item(ZERO)))
