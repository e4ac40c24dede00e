"""Iterables: as a length and a way to get each item where that is possible, and else as generators."""

from __future__ import annotations

import enum
from collections.abc import Callable
from dataclasses import replace

from adcc.frontend import arrays, calls, choices, columns, generators, heap, indexing, objects, outdating, sizes
from adcc.frontend.constants import lift, python_int
from adcc.frontend.merging import SHORT, loop
from adcc.frontend.tracer import Cell, Tracer
from adcc.frontend.values import (
    DEAD,
    NONE,
    Array,
    Boxed,
    Choice,
    Conflict,
    Consumer,
    Dict,
    Generator,
    Limit,
    List,
    Maybe,
    Mutable,
    Number,
    Range,
    Ref,
    Rows,
    Slice,
    Static,
    Stream,
    Tuple,
    Val,
    View,
)
from adcc.ir import limits
from adcc.ir.analysis.positions import is_looked_up
from adcc.ir.intervals import ANY, interval
from adcc.ir.nodes import ONE, TRUE, ZERO, Const, Value, integer
from adcc.ir.ops import Status, failure
from adcc.ir.polynomial import is_exact
from adcc.ir.source import CompileError

_MAX_UNROLLED_NUMBERS = 16
_MAX_COPIES = 64  # of a body, that may come of unrolling by choice
_WRONG_COUNT = failure(Status.BAD_SHAPE, "ValueError", "wrong number of values to unpack (expected {}, got {})")
_TOO_FEW = failure(Status.BAD_SHAPE, "ValueError", "not enough values to unpack (expected at least {}, got {})")
_TOO_FAR = failure(Status.BAD_SHAPE, Limit("OverflowError"), "the distance from {} to {} does not fit in 64 bits")
_RESIZED = failure(
    Status.RAISED,
    Limit("RuntimeError"),
    "a list or a dict changes its length while it is iterated over: use `while`, or iterate over a copy",
)


def range_length(t: Tracer, start: Value, stop: Value, step: Value, *, near: bool = False) -> Value:
    """With `near`, the distance between the ends is known not to wrap."""
    b = t.b
    forward = b.op("lt", ZERO, step)
    low, high = b.op("select", forward, start, stop), b.op("select", forward, stop, start)
    distance, stride = b.op("sub", high, low), b.op("abs", negatable(t, step))
    if not (near or is_exact(distance) or ANY.covers(interval(high).minus(interval(low)))):
        if is_looked_up(low):  # as for each row of a sparse matrix: this costs less, but hides the end from proofs
            distance = b.op("sub", high := b.op("max", high, low), low)
        t.check(b.op("eq", b.op("lt", high, low), b.op("lt", distance, ZERO)), _TOO_FAR, start, stop)
    if stride is not ONE:
        distance = b.op("add", b.op("floordiv", b.op("sub", negatable(t, distance), ONE), stride), ONE)
    return b.op("max", distance, ZERO)


def negatable(t: Tracer, n: Value) -> Value:
    """The next number in place of the least, which does as well for a step or a distance. The result is exact."""
    return n if interval(n).low > ANY.low else t.b.op("max", n, integer(-ANY.high))


def length(t: Tracer, value: Val) -> Value:
    if method := objects.special(t, value, "__len__"):
        return t.integer(calls.call(t, method, []))
    if isinstance(value, Static) and isinstance(value.value, frozenset):
        return integer(len(value.value))
    stream = None if isinstance(value, Stream | Generator) else by_index(t, value)
    if stream is None:
        t.wrong_type(value, "a sequence", "use a list, a tuple or an array; list() makes one of an iterator")
    return stream.length


def start(t: Tracer, value: Val) -> Stream | Generator:
    """Start on an iterable. An iterator can be started just once."""
    value, region = t.present(value), t.b.region
    if isinstance(value, Stream | Generator):
        require_unused(t, value)
        if any(around.repeats and around.depth > value.depth for around in region.ancestry()):
            raise _used_again()
        value.uses += (region,)
        if isinstance(value, Stream):
            require_same_lengths(t, value)
        return remainder(t, value) if isinstance(value, Stream) else replace(value, depth=region.depth, uses=())
    if isinstance(value, Choice):
        return Generator(lambda consumer: _each_option(t, value, consumer), region.depth)
    if method := objects.special(t, value, "__iter__"):
        iterator = calls.call(t, method, [])
        if not isinstance(iterator, Stream | Generator):
            raise CompileError("an iterator with __next__ is not supported", hint="write __iter__ with `yield`")
        return start(t, iterator)
    stream = by_index(t, value) or t.wrong_type(value, "something to iterate over", "use a range, an array or a list")
    if cell := outdating.tracked(t, value):
        stream = replace(stream, item=lambda index: _copied_item(t, t.state.get(cell, value), index))
    return replace(stream, depth=region.depth)


def _used_again() -> CompileError:
    hint = "make it where it is used, or keep its items with list(); next() can be repeated on iter() of a list"
    return CompileError("an iterator can be used only once", hint=hint)


def require_unused(t: Tracer, iterator: Stream | Generator) -> None:
    """On this path. The other side of a branch may have used it."""
    sides = {region.owner: region for region in t.b.region.ancestry()}
    for use in iterator.uses:
        if all(sides.get(region.owner, region) is region for region in use.ancestry()):
            raise _used_again()


def taken(t: Tracer, stream: Stream) -> Value:
    """How many items next() has taken."""
    count = stream.cursor and t.state.get(Cell(stream.cursor, "taken"))
    if isinstance(count, Maybe):
        return t.b.op("select", count.flag, t.integer(count.value), ZERO)
    return count.ir if isinstance(count, Number) else ZERO


def remainder(t: Tracer, stream: Stream) -> Stream:
    return skipping(t, stream, taken(t, stream))


def skipping(t: Tracer, stream: Stream, count: Value) -> Stream:
    """A new stream of the items after the first `count`, which it has."""
    b = t.b
    left = stream.length if count is ZERO else b.op("max", b.op("sub", stream.length, count), ZERO)
    return Stream(left, lambda at: stream.item(b.op("add", at, count)), stream.unrolled, stream.watched, b.region.depth)


def _each_option(t: Tracer, value: Choice, consumer: Consumer) -> None:
    choices.distribute(t, [value], lambda option: generators.as_generator(t, option).run(consumer))


def consume(t: Tracer, value: Val) -> Stream:
    """Like `start`, but a generator is run to its end first."""
    source = start(t, value)
    return source if isinstance(source, Stream) else consume(t, collected(t, source))


def by_index(t: Tracer, value: Val) -> Stream | None:
    """The items of a sequence, whatever its `__iter__` gives."""
    b, held = t.b, heap.contents(t, value)
    if isinstance(held, Static) and isinstance(held.value, tuple | dict | str | enum.EnumMeta):
        held = lift(t, tuple(held.value))
    elif isinstance(held, Dict):
        held = lift(t, held.keys)
    if isinstance(value, View):
        return _viewed(t, value)
    if isinstance(value, Ref | Boxed) and value.cls is dict and (now := by_index(t, held)):
        return replace(now, watched=((value, now.length),))
    if isinstance(value, Ref | Boxed) and value.cls is list and (now := by_index(t, held)):
        return replace(now, item=lambda index: _current_item(t, value, index), watched=((value, now.length),))
    if isinstance(held, Tuple | List):
        items = held.items
        unrolled = len(items) <= _MAX_UNROLLED_NUMBERS or not indexing.is_table(items)
        return Stream(integer(len(items)), lambda index: _item(t, items, index), unrolled)
    if isinstance(held, Rows):
        rows = held
        return Stream(ZERO if rows.element is DEAD else rows.length, lambda index: columns.read(b, rows, index))
    if isinstance(held, Range):
        first, step, count = map(t.integer, held.items)
        return Stream(b.op("max", count, ZERO), lambda i: python_int(b.op("add", first, b.op("mul", i, step))))
    if isinstance(held, Array) and held.shape:
        array = held
        return Stream(array.shape[0], lambda index: _row(t, array, index))
    if (get := objects.special(t, value, "__getitem__")) and objects.special(t, value, "__len__"):
        return Stream(b.op("max", length(t, value), ZERO), lambda index: calls.call(t, get, [python_int(index)]))
    return None


def _viewed(t: Tracer, view: View) -> Stream:
    """Each value is read when its turn comes."""
    source, part = view.items
    keys = consume(t, source)
    return replace(keys, item=lambda index: calls.call(t, part, [source, keys.item(index)]), unrolled=True)


def _current_item(t: Tracer, changing: Val, index: Value) -> Val:
    return indexing.get_item(t, heap.contents(t, changing), python_int(index))


def _copied_item(t: Tracer, copy: Val, index: Value) -> Val:
    held = t.bound(copy, "this item")
    assert isinstance(held, List | Rows)
    return _item(t, held.items, index) if isinstance(held, List) else columns.read(t.b, held, index)


def require_same_lengths(t: Tracer, stream: Stream, goes_on: Value = TRUE) -> None:
    for watched, first in stream.watched:
        t.check(t.b.op("or", t.b.op("not", goes_on), t.b.op("eq", length(t, watched), first)), _RESIZED)


def _item(t: Tracer, items: tuple[Val, ...], index: Value) -> Val:
    item = indexing.item_at(t, items, index)
    if isinstance(item, Conflict):
        raise item.error("an item chosen at run time")
    return item


def _row(t: Tracer, array: Array, index: Value) -> Val:
    row = arrays.layer(t.b, array, index)
    return row if row.shape else arrays.element(t, row, ())


def unpacked(t: Tracer, value: Val, count: int | None = None) -> list[Val]:
    """All the items. Their number is checked against `count`, or else must be known at build time."""
    stream = consume(t, value)
    if count is not None:
        t.check(t.b.op("eq", stream.length, integer(count)), _WRONG_COUNT, integer(count), stream.length)
    elif isinstance(stream.length, Const):
        count = stream.length.value
        if not isinstance(value, Tuple | List):
            limits.UNPACKING.require(count)
    else:
        hint = "pass the list itself, or use an array"
        raise CompileError("the number of these items must be known at build time", hint=hint)
    t.spend(count)
    return [stream.item(integer(index)) for index in range(count)]


def unpacked_around(t: Tracer, value: Val, before: int, after: int) -> list[Val]:
    """The first items, a list of those in the middle, and the last."""
    whole = collected(t, value)
    count, least = length(t, whole), integer(before + after)
    t.check(t.b.op("le", least, count), _TOO_FEW, least, count)
    middle = Slice((lift(t, before), lift(t, -after) if after else NONE, NONE))
    indices = [*(lift(t, at) for at in range(before)), middle, *(lift(t, at) for at in range(-after, 0))]
    return [indexing.get_item(t, whole, index) for index in indices]


def is_short(t: Tracer, stream: Stream) -> bool:
    count = stream.length.value if isinstance(stream.length, Const) else None
    return count is not None and count <= SHORT and (count * t.copies <= _MAX_COPIES or t.frame.is_numeric)


def rolled_or_not(
    t: Tracer, stream: Stream, roll: Callable[[], None], unroll: Callable[[int], None], short: bool
) -> None:
    """Go over a stream in a loop, unless the code needs its index at build time, as an axis, say."""
    count = stream.length.value if isinstance(stream.length, Const) else None
    if count is None or not (stream.unrolled or short or count < 2):
        before = dict(t.state)
        try:
            return roll()
        except CompileError:
            if count is None or count > _MAX_COPIES:
                raise
            t.state = before
    copies, t.copies = t.copies, t.copies * max(count, 1)
    try:
        limits.UNROLLING.require(t.copies)
        return unroll(count)
    finally:
        t.copies = copies


def collected(t: Tracer, value: Val, cls: type = list) -> Tuple | List | Rows:
    """The items of an iterable, as the contents of a new list or tuple."""
    source = start(t, value)
    with heap.under_construction(t, List(())) as ref:

        def append(item: Val) -> Value:
            calls.call(t, Static(list.append), [ref, item])
            return TRUE

        if isinstance(source, Generator):
            generators.drain(t, source, append, may_stop=False)
        else:
            fixed = isinstance(source.length, Const) and source.length.value <= _MAX_COPIES and cls is tuple
            rolled_or_not(
                t,
                source,
                lambda: _fill(t, ref, source),
                lambda n: _list(t, ref, source, n),
                fixed or is_short(t, source),
            )
    held = heap.taken(t, ref)
    assert isinstance(held, List | Rows)
    return held if cls is list else Tuple(held.items) if isinstance(held, List) else replace(held, cls=tuple)


def mapped(t: Tracer, rows: Rows, change: Callable[[Val], Val]) -> Tuple | List | Rows:
    """The contents of a list or a tuple like this one, with each item changed."""
    source = consume(t, rows)
    made = collected(t, replace(source, item=lambda index: change(source.item(index))), rows.cls)
    return replace(made, sites=rows.sites) if isinstance(made, Mutable) else made


def _list(t: Tracer, ref: Ref, stream: Stream, count: int) -> None:
    items = tuple(stream.item(integer(index)) for index in range(count))
    require_same_lengths(t, stream)
    heap.update(t, ref, DEAD, List(items))


def _fill(t: Tracer, ref: Ref, stream: Stream) -> None:
    def step(index: Value) -> None:
        item, rows = stream.item(index), heap.contents(t, ref)
        assert isinstance(rows, Rows)
        rows = columns.fitted(t.b, rows, item)
        columns.write(t.b, rows, index, item)
        heap.update(t, ref, DEAD, rows)
        require_same_lengths(t, stream)

    heap.update(t, ref, DEAD, columns.unfilled(sizes.extent(t, stream.length)))
    loop(t, "for", stream.length, step, (), lambda cell: True)
