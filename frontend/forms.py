"""Joins the values that a variable has on different paths.

A form is a value with holes in place of the IR values that differ between the paths. The holes become the results of
an `if`, the carried values of a loop, or the parameters of a function. An array form without strides is dense.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from adcc.frontend.values import (
    DEAD,
    NONE,
    PYTHON_TYPES,
    RESHAPED,
    UNBOUND,
    Array,
    Composite,
    Conflict,
    Maybe,
    Number,
    Stream,
    Val,
    describe,
)
from adcc.ir.builder import Builder, Values
from adcc.ir.nodes import FALSE, ONE, TRUE, Region, Value, const
from adcc.ir.types import BOOL, BY_DTYPE, I64, Scalar, Type


class Hole(Value):
    pass


@functools.cache
def hole(type: Type) -> Hole:
    return Hole(type, Region())


def form_of(value: Val, keep: Callable[[Value], bool]) -> Val:
    def leaf(ir: Value) -> Value:
        return ir if keep(ir) else hole(ir.type)

    if isinstance(value, Number):
        return Number(leaf(value.ir), value.weak)
    if isinstance(value, Array):
        strides = () if value.is_dense else tuple(ONE if stride is ONE else leaf(stride) for stride in value.strides)
        return Array(leaf(value.buffer), leaf(value.offset), tuple(map(leaf, value.shape)), strides)
    if isinstance(value, Composite):
        return replace(value, items=tuple(form_of(item, keep) for item in value.items))
    if isinstance(value, Maybe):
        return Maybe(leaf(value.flag), form_of(value.value, keep), value.otherwise)
    return Conflict("an iterator", "another") if isinstance(value, Stream) else value


def promoted(operands: Iterable[Number | Array]) -> Scalar:
    """By NumPy's rules, under which a Python scalar gives its kind but not its width."""
    kinds = [PYTHON_TYPES[v.type]() if isinstance(v, Number) and v.weak else v.type.dtype for v in operands]
    return BY_DTYPE[np.result_type(*kinds)]


def join(a: Val, b: Val) -> Val:
    """The least form that covers two forms."""
    if a is DEAD or a == b or isinstance(b, Conflict):
        return a if isinstance(a, Conflict) else b
    if b is DEAD or isinstance(a, Conflict):
        return a
    for absent in (UNBOUND, RESHAPED, NONE):
        (flag_a, inner_a), (flag_b, inner_b) = _split(a, absent), _split(b, absent)
        if inner_a is not a or inner_b is not b:
            inner = join(inner_a, inner_b)
            return inner if isinstance(inner, Conflict) else Maybe(_same(flag_a, flag_b), inner, absent)
    if isinstance(a, Number) and isinstance(b, Number):
        return Number(a.ir if a.ir is b.ir and a.type is promoted((a, b)) else hole(promoted((a, b))), a.weak & b.weak)
    if isinstance(a, Array) and isinstance(b, Array) and (a.type, len(a.shape)) == (b.type, len(b.shape)):
        strides = tuple(map(_same, _strides(a), _strides(b))) if a.strides or b.strides else ()
        return Array(_same(a.buffer, b.buffer), _same(a.offset, b.offset), tuple(map(_same, a.shape, b.shape)), strides)
    if isinstance(a, Composite) and isinstance(b, Composite) and len(a.items) == len(b.items):
        items = tuple(map(join, a.items, b.items))
        if replace(a, items=()) == replace(b, items=()) and not any(isinstance(item, Conflict) for item in items):
            return replace(a, items=items)
    return Conflict(describe(a), describe(b))


def _same(a: Value, b: Value) -> Value:
    return a if a is b else hole(a.type)


def _strides(form: Array) -> tuple[Value, ...]:
    return form.strides or (*[hole(I64)] * (len(form.shape) - 1), ONE)


def _split(value: Val, absent: Val) -> tuple[Value, Val]:
    """Whether a value is other than `absent`, and what it is then."""
    if isinstance(value, Maybe) and value.otherwise == absent:
        return value.flag, value.value
    return (FALSE, DEAD) if value == absent else (TRUE, value)


def fillings(b: Builder, form: Val, value: Val) -> Iterator[Value]:
    """What `value` has for each hole of a form that covers it."""
    if isinstance(form, Number) and isinstance(form.ir, Hole):
        yield b.convert(value.ir, form.type) if isinstance(value, Number) else const(form.type)
    elif isinstance(form, Array):
        for position, leaf in enumerate(_array_leaves(form)):
            if isinstance(leaf, Hole):
                yield _array_leaves(value)[position] if isinstance(value, Array) else const(leaf.type)
    elif isinstance(form, Composite):
        for position, item in enumerate(form.items):
            yield from fillings(b, item, value.items[position] if isinstance(value, Composite) else DEAD)
    elif isinstance(form, Maybe):
        flag, inner = _split(value, form.otherwise)
        if isinstance(form.flag, Hole):
            yield flag
        yield from fillings(b, form.value, inner)


def _array_leaves(array: Array) -> tuple[Value, ...]:
    return array.buffer, array.offset, *array.shape, *array.strides


def hole_types(form: Val) -> list[Type]:
    return [value.type for value in fillings(Builder(Region()), form, DEAD)]


def filled(b: Builder, form: Val, values: Iterator[Value]) -> Val:
    def leaf(ir: Value) -> Value:
        return next(values) if isinstance(ir, Hole) else ir

    if isinstance(form, Number):
        return Number(leaf(form.ir), form.weak)
    if isinstance(form, Array):
        buffer, offset = leaf(form.buffer), leaf(form.offset)
        shape = tuple(b.op("extent", leaf(extent)) for extent in form.shape)
        return Array(buffer, offset, shape, tuple(map(leaf, form.strides)) or dense_strides(b, shape))
    if isinstance(form, Composite):
        return replace(form, items=tuple(filled(b, item, values) for item in form.items))
    if isinstance(form, Maybe):
        assert form.flag.type is BOOL
        return Maybe(leaf(form.flag), filled(b, form.value, values), form.otherwise)
    return form


def dense_strides(b: Builder, shape: Values) -> tuple[Value, ...]:
    return tuple(b.product(shape[axis + 1 :]) for axis in range(len(shape)))
