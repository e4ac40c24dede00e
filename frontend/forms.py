"""Joins the values that a variable has on different paths.

A form is a value with holes in place of the IR values that differ between the paths. The holes become the results of
an `if`, the carried values of a loop, or the parameters of a function. An array form without strides is dense.
"""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from types import FunctionType

import numpy as np

from adcc.frontend import columns
from adcc.frontend.scopes import Scope
from adcc.frontend.sites import Copied, Frozen, Sites, either
from adcc.frontend.values import (
    DEAD,
    NONE,
    PYTHON_TYPES,
    RESHAPED,
    UNBOUND,
    Array,
    Boxed,
    Choice,
    Closure,
    Columns,
    Complex,
    Composite,
    Conflict,
    Generator,
    Limit,
    List,
    Maybe,
    Method,
    Mutable,
    Number,
    Object,
    Ref,
    Rows,
    Static,
    Stream,
    Val,
    describe,
    parts,
    python_type,
)
from adcc.ir.builder import Builder, Values
from adcc.ir.intervals import Interval, interval
from adcc.ir.nodes import FALSE, ONE, TRUE, Const, Region, Value, const, integer
from adcc.ir.ops import Status, failure
from adcc.ir.types import BOOL, BY_DTYPE, I32, I64, Scalar, Type

_FREE_ATTEMPTS, _MAX_ATTEMPTS, _MAX_GROWTH = 3, 24, 200
_WIDENINGS = 3  # that one part may need
_HINTS: dict[type, str] = {
    FunctionType: "keep what the functions capture in objects with __call__",
    tuple: "a tuple keeps its length: use a list for items that are added at run time",
    dict: "give it the same keys, in the same order, on every path; None can stand for a missing value",
}
_INT32 = Interval(-(1 << 31), (1 << 31) - 1)
_NARROWED = failure(
    Status.RAISED, Limit("OverflowError"), "{} does not fit in the int32 of another path: convert that with int()"
)
_START_WITH_AN_ARRAY = f"{Conflict.hint}; a sum of arrays can start from np.zeros(shape)"
USE_INDICES = "keep the items in a list, and refer to them by their indices"


class Hole(Value):
    pass


@functools.cache
def hole(type: Type) -> Hole:
    return Hole(type, Region())


def form_of(value: Val, keep: Callable[[Value], bool] = lambda ir: isinstance(ir, Const)) -> Val:
    """With holes for all but the IR values to `keep`."""

    def leaf(ir: Value) -> Value:
        return ir if keep(ir) else hole(ir.type)

    if isinstance(value, Number):
        return Number(leaf(value.ir), value.weak)
    if isinstance(value, Array):
        dense = not value.strides or (not any(isinstance(stride, Hole) for stride in value.strides) and value.is_dense)
        strides = () if dense else tuple(ONE if stride is ONE else leaf(stride) for stride in value.strides)
        return Array(leaf(value.buffer), leaf(value.offset), tuple(map(leaf, value.shape)), strides)
    if isinstance(value, Composite):
        return replace(value, items=tuple(form_of(item, keep) for item in value.items))
    if isinstance(value, Maybe):
        return Maybe(leaf(value.flag), form_of(value.value, keep), value.otherwise)
    if isinstance(value, Columns):
        return columns.with_leaves(value, map(leaf, columns.leaves(value)))
    return Conflict("an iterator", "another") if isinstance(value, Stream | Generator) else value


def promoted(operands: Iterable[Number | Array]) -> Scalar:
    """By NumPy's rules, under which a Python scalar gives its kind but not its width."""
    kinds = [PYTHON_TYPES[v.type]() if isinstance(v, Number) and v.weak else v.type.dtype for v in operands]
    return BY_DTYPE[np.result_type(*kinds)]


def is_wide(number: Number) -> bool:
    """Whether it is a constant that an int32 cannot hold, such as `sys.maxsize`."""
    return isinstance(number.ir, Const) and number.type is I64 and not _INT32.covers(interval(number.ir))


def covering(a: Number, b: Number) -> Scalar:
    """The type of a number that is one of these two."""
    type = promoted((a, b))
    return I64 if type is I32 and (is_wide(a) or is_wide(b)) else type


def _converted(b: Builder, value: Value, type: Scalar) -> Value:
    converted = b.convert(value, type)
    if value.type is I64 and type is I32 and not _INT32.covers(interval(value)):
        b.check(b.op("eq", b.convert(converted, I64), value), _NARROWED, value)
    return converted


def agree(a: Val, b: Val) -> bool:
    """Whether two forms are equal, and stand for the same objects of the module."""
    return a is b or (a == b and (isinstance(a, Number | Array) or originals(a) == originals(b)))


def originals(form: Val) -> tuple[Sites, ...]:
    """For each list, dict and object in it, those of the module that it may be, and those that it may be a copy of.

    Equal forms can differ in this.
    """
    objects = (part for part in parts(form) if isinstance(part, Mutable))
    return tuple(frozenset(site for site in part.sites if isinstance(site, Frozen | Copied)) for part in objects)


def diverges(attempt: int, forms: Iterable[Val], wider: Iterable[Val]) -> bool:
    """Whether to give up a search for forms that stay the same. Those of a tree double with each attempt."""
    if attempt < _FREE_ATTEMPTS:
        return False
    before, after = (sum(1 for form in side for _ in parts(form)) for side in (forms, wider))
    if after == before:  # a wider type may move along by one part in each attempt, as in a delay line
        return attempt >= _MAX_ATTEMPTS + _WIDENINGS * after
    return attempt >= _MAX_ATTEMPTS or after - before > _MAX_GROWTH


def join(a: Val, b: Val) -> Val:
    """The least form that covers two forms."""
    if a is DEAD or agree(a, b) or isinstance(b, Conflict):
        return a if isinstance(a, Conflict) else b
    if b is DEAD or isinstance(a, Conflict):
        return a
    for absent in (UNBOUND, RESHAPED, NONE):
        (flag_a, inner_a), (flag_b, inner_b) = _split(a, absent), _split(b, absent)
        if inner_a is not a or inner_b is not b:
            inner = join(inner_a, inner_b)
            return inner if isinstance(inner, Conflict) else Maybe(same(flag_a, flag_b), inner, absent)
    if isinstance(a, Number) and isinstance(b, Number):
        return Number(a.ir if a.ir is b.ir else hole(covering(a, b)), a.weak & b.weak)
    if isinstance(a, Array) and isinstance(b, Array) and (a.buffer.type, len(a.shape)) == (b.buffer.type, len(b.shape)):
        strides = tuple(map(same, _strides(a), _strides(b))) if a.strides or b.strides else ()
        return Array(same(a.buffer, b.buffer), same(a.offset, b.offset), tuple(map(same, a.shape, b.shape)), strides)
    if {type(a), type(b)} == {Number, Array}:
        return Conflict(describe(a), describe(b), hint=_START_WITH_AN_ARRAY)
    if {type(a), type(b)} == {Number, Complex}:
        joined = join(_as_complex(a), _as_complex(b))
        return Conflict(describe(a), describe(b)) if isinstance(joined, Conflict) else joined
    if isinstance(a, Choice) or isinstance(b, Choice) or (kind(a) and kind(b) and kind(a) != kind(b)):
        return _join_choices(a, b)
    joined = _join_alike(a, b)
    if isinstance(a, Mutable) and isinstance(b, Mutable) and python_type(a) is python_type(b):
        if isinstance(joined, Mutable):
            return replace(joined, sites=either(a.sites, b.sites) | columns.copied(joined, a, b))
        if isinstance(a, Ref | Boxed) or isinstance(b, Ref | Boxed):
            return Conflict(describe(a), describe(b), a.sites | b.sites)
    return replace(joined, one=describe(a), other=describe(b)) if isinstance(joined, Conflict) else joined


def _as_complex(value: Val) -> Val:
    return Complex((value, Number(const(value.type), value.weak))) if isinstance(value, Number) else value


def paired(b: Builder, real: Val, imag: Val) -> Complex:
    """Of parts with equal shapes, which are known to be equal from here on."""
    if isinstance(real, Array) and isinstance(imag, Array) and real.shape != imag.shape:
        imag = replace(imag, shape=real.shape, strides=dense_strides(b, real.shape) if imag.is_dense else imag.strides)
    return Complex((real, imag))


def _with_names(value: Object, names: Iterable[str]) -> Object:
    """With these fields, of which the new ones are unbound."""
    ordered, fields = tuple(sorted(names)), value.fields
    return replace(value, items=tuple(fields.get(name, UNBOUND) for name in ordered), names=ordered)


def _join_alike(a: Val, b: Val) -> Val:
    if isinstance(a, Object) and isinstance(b, Object) and a.names != b.names:
        a, b = _with_names(a, {*a.names, *b.names}), _with_names(b, {*a.names, *b.names})
    if isinstance(a, Composite) and isinstance(b, Composite) and len(a.items) == len(b.items):
        if replace(a, items=()) == replace(b, items=()):
            items = tuple(map(join, a.items, b.items))
            return _first_conflict(items) or replace(a, items=items)
    elif isinstance(a, Boxed) and isinstance(b, Boxed) and a.cls is b.cls:
        return columns.join(a, b)
    lists = python_type(a) is python_type(b) and any(isinstance(side, Rows | List) for side in (a, b))
    if lists and isinstance(a, Rows | Composite) and isinstance(b, Rows | Composite):
        return columns.join(a, b)
    hint = _HINTS.get(python_type(a)) if python_type(a) is python_type(b) else None
    return Conflict("", "", hint=hint) if hint else Conflict("", "")


def _first_conflict(items: Iterable[Val]) -> Conflict | None:
    return next((item for item in items if isinstance(item, Conflict)), None)


def kind(value: Val) -> Hashable:
    """What tells the options of a choice apart. None for a value that cannot be one."""
    if isinstance(value, Static):
        return value
    if isinstance(value, Closure):
        return value.scope
    if isinstance(value, Method):
        return Method, kind(value.items[0])
    cls = object if isinstance(value, Complex) else python_type(value)
    return cls if isinstance(value, Mutable | Composite) and cls.__module__ != "builtins" else None


def _options(value: Val) -> dict[Hashable, Val]:
    return {kind(option): option for option in (value.options if isinstance(value, Choice) else [value])}


def _rank(key: Hashable) -> str:
    """Orders options, so that two layouts with the same ones are the same."""
    if isinstance(key, tuple):
        return _rank(key[1])
    if isinstance(key, Scope):
        return f"{key.name} {key.node.lineno} {key.node.col_offset}"
    if isinstance(key, Static):
        return str(key.value) if isinstance(key.value, enum.Enum) else describe(key)
    return getattr(key, "__qualname__", "")


def _join_choices(a: Val, b: Val) -> Val:
    ours, theirs = _options(a), _options(b)
    if None in ours or None in theirs:
        return Conflict(describe(a), describe(b))
    options = [join(ours.get(key, DEAD), theirs.get(key, DEAD)) for key in sorted(ours | theirs, key=_rank)]
    return _first_conflict(options) or Choice((Number(hole(I64)), *options))


def _chosen(b: Builder, form: Choice, value: Val) -> tuple[Val, ...]:
    """`value` as the items of a choice that has the options of `form`."""
    given, wanted = _options(value), list(_options(form))
    numbers = [integer(wanted.index(key)) for key in given if key in wanted]
    number: Value = numbers[0] if numbers else integer(0)
    if isinstance(value, Choice) and list(given) == wanted[: len(given)]:
        number = value.tag
    elif isinstance(value, Choice):
        for position, other in enumerate(numbers):
            number = b.op("select", b.op("eq", value.tag, integer(position)), other, number)
    return Number(number), *(given.get(key, DEAD) for key in wanted)


def same(a: Value, b: Value) -> Value:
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
        yield _converted(b, value.ir, form.type) if isinstance(value, Number) else const(form.type)
    elif isinstance(form, Array):
        for position, leaf in enumerate(_array_leaves(form)):
            if isinstance(leaf, Hole):
                yield _array_leaves(value)[position] if isinstance(value, Array) else const(leaf.type)
    elif isinstance(form, Composite):
        if isinstance(form, Object) and isinstance(value, Object) and form.names != value.names:
            value = _with_names(value, form.names)
        value = _as_complex(value) if isinstance(form, Complex) else value
        given = _chosen(b, form, value) if isinstance(form, Choice) else getattr(value, "items", None)
        for position, item in enumerate(form.items):
            yield from fillings(b, item, given[position] if given else DEAD)
    elif isinstance(form, Columns):
        conformed = columns.conformed(b, form, value) if isinstance(value, Columns | Composite) else None
        for position, leaf in enumerate(columns.leaves(form)):
            if isinstance(leaf, Hole):
                yield columns.leaves(conformed)[position] if conformed else const(leaf.type)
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
    if isinstance(form, Complex):
        return paired(b, *(filled(b, item, values) for item in form.items))
    if isinstance(form, Composite):
        return replace(form, items=tuple(filled(b, item, values) for item in form.items))
    if isinstance(form, Maybe):
        assert form.flag.type is BOOL
        return Maybe(leaf(form.flag), filled(b, form.value, values), form.otherwise)
    if isinstance(form, Columns):
        whole = columns.with_leaves(form, map(leaf, columns.leaves(form)))
        return replace(whole, length=b.op("extent", whole.length), capacity=b.op("extent", whole.capacity))
    return form


def dense_strides(b: Builder, shape: Values) -> tuple[Value, ...]:
    return tuple(b.product(shape[axis + 1 :]) for axis in range(len(shape)))
