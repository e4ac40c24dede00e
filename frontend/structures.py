"""The numbers and arrays in detached values: finding, pairing, visiting and copying them."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from adcc.frontend import arrays, columns, forms
from adcc.frontend.arrays import Numeric
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import (
    DEAD,
    NONE,
    Array,
    Choice,
    Closure,
    Columns,
    Complex,
    Composite,
    Dict,
    List,
    Maybe,
    Object,
    Rows,
    Tuple,
    Val,
    describe,
    has_floats,
    parts,
    with_parts,
)
from adcc.ir.builder import Builder
from adcc.ir.nodes import TRUE, ZERO, Value, const, integer
from adcc.ir.source import CompileError
from adcc.ir.types import FLOATS, I64, Buffer, element_of


def ir_values(t: Tracer, value: Val) -> list[Value]:
    return list(forms.fillings(t.b, forms.form_of(value, lambda ir: False), value))


def map_leaves(value: Val, change: Callable[[Numeric | Columns], Val]) -> Val:
    if isinstance(value, Numeric | Columns):
        return change(value)
    return with_parts(value, lambda part: map_leaves(part, change))


def counterparts(value: Composite, derivative: Val) -> Sequence[Val] | None:
    """The part of a derivative for each item of its value. None if it has another structure."""
    if isinstance(value, Complex) and isinstance(derivative, Numeric):
        return derivative, NONE
    if not isinstance(derivative, Composite) or _kind(value) != _kind(derivative):
        return None
    if isinstance(value, Dict) and isinstance(derivative, Dict):
        return [derivative.items[derivative.keys.index(key)] for key in value.keys]
    return derivative.items


def _kind(value: Composite) -> object:
    """What a derivative must have in common with its value. A tuple and a list can stand for each other."""
    if isinstance(value, Closure):
        return value.scope, value.held
    names = value.names if isinstance(value, Object) else set(value.keys) if isinstance(value, Dict) else None
    return Tuple if isinstance(value, List) else type(value), names, len(value.items)


def visit_floats(b: Builder, value: Val, visit: Callable[[Value, Value], None]) -> None:
    """Emits a `visit` to the buffer and the index of each float that lies in an array or in a list's column."""

    def inside(part: Val) -> None:
        visit_floats(b, part, visit)

    def row(rows: Columns, index: Value) -> None:
        for slot, uniform in zip(rows.slots, rows.uniform, strict=True):
            if not uniform and element_of(slot.type) in FLOATS:
                visit(slot, b.op("add", rows.start, index))
        inside(columns.read(b, rows, index))

    if not has_floats(value):
        return
    if isinstance(value, Array) and value.shape:
        b.loop(value.shape[0], lambda index: inside(arrays.layer(b, value, index)))
    elif isinstance(value, Array):
        visit(value.buffer, value.offset)
    elif isinstance(value, Columns):
        b.loop(value.length, functools.partial(row, value))
    elif isinstance(value, Maybe):
        b.branch(value.flag, functools.partial(inside, value.value))
    elif isinstance(value, Choice):
        for number, option in enumerate(value.options):
            b.branch(b.op("eq", value.tag, integer(number)), functools.partial(inside, option))
    elif isinstance(value, Composite):
        for item in value.items:
            inside(item)


def snapshot(
    t: Tracer,
    value: Val,
    changes: Callable[[Value], bool],
    copy: Callable[[Tracer, Array], Array] = arrays.copy_of,
    *,
    absent: bool = False,
) -> Val:
    """With copies of the memory that `changes`. An array that may be `absent` has no buffer then."""
    if isinstance(value, Columns):
        return packed(t, value) if any(map(changes, value.slots)) else value
    if not isinstance(value, Array):
        absent = absent or isinstance(value, Maybe | Choice)
        return with_parts(value, lambda part: snapshot(t, part, changes, copy, absent=absent))
    if not changes(value.buffer):
        return value
    there = t.b.op("not", t.b.is_null(value.buffer)) if absent else TRUE
    (buffer,) = t.b.branch(there, lambda: [copy(t, value).buffer], lambda: [const(value.buffer.type)])
    return arrays.dense(t, buffer, value.shape)


def anchored(b: Builder, value: Val, changes: Callable[[Value], bool]) -> Val:
    """With the floats where they are, and a copy of each integer column that `changes`, as a list's offsets may."""

    def anchor(leaf: Numeric | Columns) -> Val:
        if not isinstance(leaf, Columns):
            return leaf
        end = b.op("add", leaf.start, leaf.length)
        slots = (
            b.duplicate(slot, end) if not uniform and slot.type == Buffer(I64) and changes(slot) else slot
            for slot, uniform in zip(leaf.slots, leaf.uniform, strict=True)
        )
        return replace(leaf, slots=tuple(slots))

    return map_leaves(value, anchor)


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
