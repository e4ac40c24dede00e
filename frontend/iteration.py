"""Iterables, as a length and a way to get each item."""

from __future__ import annotations

import ast

from adcc.frontend import arrays, expressions, indexing, statements
from adcc.frontend.constants import lift, python_int
from adcc.frontend.merging import forget
from adcc.frontend.scopes import Comprehension, Frame, scope_of
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import Array, Conflict, List, Range, Static, Stream, Tuple, Val
from adcc.ir.nodes import ONE, ZERO, Const, Value, integer
from adcc.ir.ops import Status, failure
from adcc.ir.source import CompileError

_MAX_UNROLLED_NUMBERS, _MAX_ITEMS = 16, 10_000
_WRONG_COUNT = failure(Status.BAD_SHAPE, "ValueError", "wrong number of values to unpack (expected {}, got {})")


def range_length(t: Tracer, start: Value, stop: Value, step: Value) -> Value:
    b = t.b
    forward = b.op("lt", ZERO, step)
    distance = b.op("select", forward, b.op("sub", stop, start), b.op("sub", start, stop))
    steps = b.op("floordiv", b.op("sub", distance, ONE), b.op("abs", step))
    return b.op("max", b.op("add", steps, ONE), ZERO)


def length(t: Tracer, value: Val) -> Value:
    if isinstance(value, Stream):
        t.wrong_type(value, "a sequence", "take the length of what it iterates over")
    return consume(t, value).length


def consume(t: Tracer, value: Val) -> Stream:
    """Start on an iterable. An iterator can be started just once."""
    b, depth, value = t.b, t.b.region.depth, t.present(value)
    if isinstance(value, Static) and isinstance(value.value, tuple | dict | str):
        value = lift(t, tuple(value.value))
    if isinstance(value, Stream):
        if value.used or any(region.repeats and region.depth > value.depth for region in b.region.ancestry()):
            raise CompileError("an iterator can be used only once", hint="make it where it is used")
        value.used = True
        return Stream(value.length, value.item, depth, value.unrolled)
    if isinstance(value, Tuple | List):
        items = value.items
        unrolled = len(items) <= _MAX_UNROLLED_NUMBERS or not indexing.is_table(items)
        return Stream(integer(len(items)), lambda index: _item(t, items, index), depth, unrolled)
    if isinstance(value, Range):
        start, step, count = map(t.integer, value.items)
        return Stream(b.op("extent", count), lambda i: python_int(b.op("add", start, b.op("mul", i, step))), depth)
    if isinstance(value, Array) and value.shape:
        array = value
        return Stream(array.shape[0], lambda index: _row(t, array, index), depth)
    t.wrong_type(value, "something to iterate over", "iterate over a range, an array or a tuple")


def _item(t: Tracer, items: tuple[Val, ...], index: Value) -> Val:
    item = indexing.item_at(t, items, index)
    if isinstance(item, Conflict):
        raise item.error("an item chosen at run time")
    return item


def _row(t: Tracer, array: Array, index: Value) -> Val:
    offset = t.b.op("add", array.offset, t.b.op("mul", index, array.strides[0]))
    row = Array(array.buffer, offset, array.shape[1:], array.strides[1:])
    return row if row.shape else arrays.element(t, row, ())


def unpacked(t: Tracer, value: Val, count: int | None = None) -> list[Val]:
    """All the items. Their number is checked against `count`, or else must be known at build time."""
    stream = consume(t, value)
    if count is not None:
        t.check(t.b.op("eq", stream.length, integer(count)), _WRONG_COUNT, integer(count), stream.length)
    elif isinstance(stream.length, Const) and (stream.length.value <= _MAX_ITEMS or isinstance(value, Tuple | List)):
        count = stream.length.value
    else:
        raise CompileError(
            f"the length of a list or tuple must be known at build time, and at most {_MAX_ITEMS}",
            hint="fill an array in a loop instead",
        )
    return [stream.item(integer(index)) for index in range(count)]


def comprehension(t: Tracer, node: Comprehension) -> Stream:
    """Lazy if it is one plain `for`. Otherwise all its lengths and conditions must be known at build time."""
    first, *others = node.generators
    source = expressions.evaluate(t, first.iter)
    frame = Frame(t.frame.function, scope_of(node), t.frame, t.frame.caller)

    if others or first.ifs:
        with t.within(frame):
            items = Tuple(tuple(_expand(t, node, node.generators, source)))
        forget(t, frame, items)
        return consume(t, items)
    stream = consume(t, source)

    def item(index: Value) -> Val:
        with t.within(frame):
            statements.assign(t, first.target, stream.item(index))
            result = expressions.optional(t, node.elt)
        forget(t, frame, result)
        return result

    return Stream(stream.length, item, stream.depth, stream.unrolled)


def _expand(t: Tracer, node: Comprehension, generators: list[ast.comprehension], source: Val) -> list[Val]:
    generator, *inner = generators
    items: list[Val] = []
    for item in unpacked(t, source):
        statements.assign(t, generator.target, item)
        if all(_holds(t, test) for test in generator.ifs):
            if inner:
                items += _expand(t, node, inner, expressions.evaluate(t, inner[0].iter))
            else:
                items.append(expressions.optional(t, node.elt))
    return items


def _holds(t: Tracer, test: ast.expr) -> bool:
    truth = t.b.truth(expressions.condition(t, test))
    if truth is None:
        raise CompileError("the condition of a comprehension must be known at build time", hint="use a loop with `if`")
    return truth
