"""The numbers and arrays in detached values: copying them, and adding derivatives of the same structure to them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from adcc.frontend import arrays, columns, forms, heap
from adcc.frontend.arrays import Numeric
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import (
    DEAD,
    NONE,
    Array,
    Choice,
    Closure,
    Columns,
    Composite,
    Dict,
    List,
    Maybe,
    Number,
    Object,
    Rows,
    Tuple,
    Val,
    describe,
    parts,
    with_parts,
)
from adcc.ir.builder import Builder
from adcc.ir.nodes import TRUE, ZERO, Const, Value, const, integer
from adcc.ir.ops import Status, failure
from adcc.ir.source import CompileError
from adcc.ir.types import FLOATS, I64, Buffer, element_of


def ir_values(t: Tracer, value: Val) -> list[Value]:
    return list(forms.fillings(t.b, forms.form_of(value, lambda ir: False), value))


def has_floats(value: Val) -> bool:
    return any(isinstance(part, Numeric) and part.type in FLOATS for part in parts(value))


def map_leaves(value: Val, change: Callable[[Numeric | Columns], Val]) -> Val:
    if isinstance(value, Numeric | Columns):
        return change(value)
    return with_parts(value, lambda part: map_leaves(part, change))


def visit_floats(b: Builder, value: Val, visit: Callable[[Value, Value], None]) -> None:
    """Emits a `visit` to the buffer and the index of each float that lies in an array or in a list's column."""

    def inside(part: Val) -> None:
        visit_floats(b, part, visit)

    def row(rows: Columns, index: Value) -> None:
        for slot, uniform in zip(rows.slots, rows.uniform, strict=True):
            if not uniform and element_of(slot.type) in FLOATS:
                visit(slot, b.op("add", rows.start, index))
        inside(columns.read(b, rows, index))

    def along(array: Array, index: Value) -> None:
        offset = b.op("add", array.offset, b.op("mul", index, array.strides[0]))
        inside(Array(array.buffer, offset, array.shape[1:], array.strides[1:]))

    if not has_floats(value):
        return
    if isinstance(value, Array) and value.shape:
        b.loop(value.shape[0], functools.partial(along, value))
    elif isinstance(value, Array):
        visit(value.buffer, value.offset)
    elif isinstance(value, Columns):
        b.loop(value.length, functools.partial(row, value))
    elif isinstance(value, Maybe):
        b.branch(value.flag, functools.partial(inside, value.value))
    elif isinstance(value, Choice) and isinstance(tag := value.items[0], Number):
        for number, option in enumerate(value.options):
            b.branch(b.op("eq", tag.ir, integer(number)), functools.partial(inside, option))
    elif isinstance(value, Composite):
        for item in value.items:
            inside(item)


def zeros_like(t: Tracer, value: Numeric) -> Array:
    return arrays.tabulate(t, arrays.shape_of(value), lambda _: Number(const(value.type)))


def copy_of(t: Tracer, array: Array) -> Array:
    return arrays.tabulate(t, array.shape, lambda indices: arrays.element(t, array, indices))


def snapshot(t: Tracer, value: Val, changes: Callable[[Value], bool], *, absent: bool = False) -> Val:
    """With copies of the memory that `changes`. An array that may be `absent` has no buffer then."""
    if isinstance(value, Columns):
        return packed(t, value) if any(map(changes, value.slots)) else value
    if not isinstance(value, Array):
        absent = absent or isinstance(value, Maybe | Choice)
        return with_parts(value, lambda part: snapshot(t, part, changes, absent=absent))
    if not changes(value.buffer):
        return value
    there = t.b.op("not", t.b.is_null(value.buffer)) if absent else TRUE
    (buffer,) = t.b.branch(there, lambda: [copy_of(t, value).buffer], lambda: [const(value.buffer.type)])
    return arrays.dense(t, buffer, value.shape)


def packed(t: Tracer, rows: Columns, change: Callable[[Val], Val] = lambda item: item) -> Columns:
    """A copy of a run-time list, through `change`, in which the arrays at one place in the items share a buffer."""
    b = t.b
    if not isinstance(rows, Rows) or any(isinstance(part, Columns | Maybe | Choice) for part in parts(rows.element)):
        raise CompileError(
            f"a function with rules cannot take {describe(rows)} here",
            hint="in a list that is built at run time, keep only numbers, arrays and unchanging tuples or objects",
        )
    if rows.element is DEAD:
        return rows

    def held(item: Val) -> Iterator[Array]:
        return (part for part in parts(item) if isinstance(part, Array))

    def ends(index: Value, *starts: Value) -> list[Value]:
        pairs = zip(starts, held(columns.read(b, rows, index)), strict=True)
        return [b.op("add", start, b.product(array.shape)) for start, array in pairs]

    def dense_form(leaf: Val) -> Val:
        return Array(forms.hole(leaf.buffer.type), forms.hole(I64), leaf.shape, ()) if isinstance(leaf, Array) else leaf

    types = [array.type for array in held(rows.element)]
    sizes = b.loop(rows.length, ends, [ZERO] * len(types))
    buffers = [b.alloc(type, [b.op("extent", size)]) for type, size in zip(types, sizes, strict=True)]
    element, shared = map_leaves(rows.element, dense_form), iter(buffers)
    uniform = tuple(isinstance(type, Buffer) for type in forms.hole_types(element))
    slots = tuple(
        next(shared) if isinstance(type, Buffer) else b.alloc(type, [rows.length]) for type in forms.hole_types(element)
    )
    copy = replace(rows, element=element, slots=slots, uniform=uniform, start=ZERO, capacity=rows.length, lent=False)

    def fill(index: Value, *starts: Value) -> list[Value]:
        places = zip(buffers, starts, strict=True)

        def moved(leaf: Val) -> Val:
            if not isinstance(leaf, Array):
                return leaf
            target = Array(*next(places), leaf.shape, forms.dense_strides(b, leaf.shape))
            arrays.write(t, target, leaf)
            return target

        columns.write(b, copy, index, map_leaves(change(columns.read(b, rows, index)), moved))
        return ends(index, *starts)

    b.loop(rows.length, fill, [ZERO] * len(types))
    return copy


def located(leaf: Numeric, memory: Mapping[Value, Value]) -> Array | None:
    """The place that corresponds to a leaf, where `memory` maps buffers to their like and numbers to one element."""
    if isinstance(leaf, Array):
        return replace(leaf, buffer=memory[leaf.buffer]) if leaf.buffer in memory else None
    load = leaf.ir.made_by("load")  # from a list's column
    source, index = load.operands if load else (leaf.ir, ZERO)
    return Array(memory[source], index, (), ()) if source in memory else None


class Summing:
    """Adds derivatives to the `memory` of the values that they belong to, after checking that they fit."""

    def __init__(self, t: Tracer, memory: Mapping[Value, Value], what: str) -> None:
        self.t, self.memory, self.what = t, memory, what

    def add(self, value: Val, derivative: Val) -> None:
        b, derivative = self.t.b, heap.contents(self.t, self.t.bound(derivative, self.what))
        if derivative == NONE or not has_floats(value):
            return
        if isinstance(derivative, Maybe):
            b.branch(derivative.flag, lambda: self.add(value, derivative.value))
        elif isinstance(value, Maybe):
            b.branch(value.flag, lambda: self.add(value.value, derivative))
        elif isinstance(value, Numeric):
            self._add_numeric(value, derivative)
        elif isinstance(value, Choice):
            self._add_choice(value, derivative)
        elif isinstance(value, Rows) or (isinstance(derivative, Rows | Array) and isinstance(value, Tuple | List)):
            self._add_sequence(value, derivative)
        elif (
            isinstance(value, Composite) and isinstance(derivative, Composite) and _layout(value) == _layout(derivative)
        ):
            for pair in zip(value.items, derivative.items, strict=True):
                self.add(*pair)
        else:
            raise self._misfit(value, derivative)

    def _misfit(self, value: Val, derivative: Val) -> CompileError:
        return CompileError(
            f"{self.what} has {describe(derivative)} where {describe(value)} belongs",
            hint="give it the structure and the shape of the value that it is the derivative of, or make it None",
        )

    def _add_numeric(self, value: Numeric, derivative: Val) -> None:
        t, shape = self.t, arrays.shape_of(value)
        term = arrays.numeric(t, derivative) if isinstance(derivative, Numeric | Tuple | List | Rows) else None
        if term is None or len(given := arrays.shape_of(term)) != len(shape):
            raise self._misfit(value, derivative)
        text = f"{self.what} has the shape {arrays.shape_text(given)} instead of {arrays.shape_text(shape)}"
        fits = t.b.all(t.b.op("eq", *pair) for pair in zip(given, shape, strict=True))
        t.check(fits, failure(Status.BAD_SHAPE, "ValueError", text), *given, *shape)
        if target := located(value, self.memory):

            def accumulate(at: list[Value]) -> None:
                element = t.b.convert(arrays.element(t, term, at).ir, target.type)
                t.b.accumulate(target.buffer, arrays.position(t, target, at), element)

            t.b.nest(shape, accumulate)

    def _add_choice(self, value: Choice, derivative: Val) -> None:
        if not isinstance(derivative, Choice) or len(derivative.items) != len(value.items):
            raise self._misfit(value, derivative)
        b, tag = self.t.b, self.t.integer(value.items[0])
        for number, pair in enumerate(zip(value.options, derivative.options, strict=True)):
            b.branch(b.op("eq", tag, integer(number)), functools.partial(self.add, *pair))

    def _add_sequence(self, value: Val, derivative: Val) -> None:
        if not isinstance(derivative, Rows | Tuple | List) and not (isinstance(derivative, Array) and derivative.shape):
            raise self._misfit(value, derivative)
        b, wanted, given = self.t.b, _length(value), _length(derivative)
        problem = failure(Status.BAD_SHAPE, "ValueError", f"{self.what} has the length {{}} instead of {{}}")
        self.t.check(b.op("eq", given, wanted), problem, given, wanted)

        def add_item(index: Value) -> None:
            self.add(self._item(value, index), self._item(derivative, index))

        if fixed := [side for side in (value, derivative) if isinstance(side, Composite)]:
            for index in range(len(fixed[0].items)):
                add_item(integer(index))
        else:
            b.loop(wanted, add_item)

    def _item(self, sequence: Val, index: Value) -> Val:
        if isinstance(sequence, Array):
            offset = self.t.b.op("add", sequence.offset, self.t.b.op("mul", index, sequence.strides[0]))
            return Array(sequence.buffer, offset, sequence.shape[1:], sequence.strides[1:])
        if isinstance(sequence, Rows):
            return columns.read(self.t.b, sequence, index)
        assert isinstance(sequence, Composite) and isinstance(index, Const)
        return sequence.items[int(index.value)]


def _length(sequence: Val) -> Value:
    if isinstance(sequence, Array | Rows):
        return sequence.shape[0] if isinstance(sequence, Array) else sequence.length
    assert isinstance(sequence, Composite)
    return integer(len(sequence.items))


def _layout(value: Composite) -> object:
    """What a derivative must have in common with its value. A tuple and a list can stand for each other."""
    if isinstance(value, Closure):
        return value.scope, value.held
    names = value.names if isinstance(value, Object) else value.keys if isinstance(value, Dict) else None
    return Tuple if isinstance(value, List) else type(value), names, len(value.items)
