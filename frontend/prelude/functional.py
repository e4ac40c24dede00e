"""`functools`, `operator`, and the rest of what makes or takes functions and classes."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import enum
import functools
import operator
import typing
from typing import Any, NoReturn

import numpy as np

from adcc.frontend.iterators import has_length, rest_and_head
from adcc.frontend.primitives import as_index, at_build_time, is_static, refuse, require
from adcc.frontend.registry import implements
from adcc.frontend.values import Limit

GENERIC = True
_ABSENT = object()
_UNSUPPORTED = Limit("ValueError")


@implements(functools.reduce)
def reduce(function: Any, iterable: Any, initial: Any = _ABSENT, /) -> Any:
    if initial is not _ABSENT:
        for item in iterable:
            initial = function(initial, item)
        return initial
    items = iter(iterable)
    if has_length(items):
        rest, total = rest_and_head(items, _empty)
        return reduce(function, rest, total)
    held = None
    for item in items:
        held = (item if held is None else function(held[0], item),)
    if held is None:
        _empty()
    return held[0]


def _empty() -> NoReturn:
    raise TypeError("reduce() of empty iterable with no initial value")


@implements(functools.partial)
def partial(function: Any, /, *first: Any, **fixed: Any) -> Any:
    return lambda *others, **named: function(*first, *others, **{**fixed, **named})


@implements(functools.wraps)
def wraps(wrapped: Any) -> Any:
    return lambda wrapper: wrapper


@implements(typing.cast)
def cast(kind: Any, value: Any) -> Any:
    return value


@implements(issubclass)
def is_subclass(cls: Any, classes: Any, /) -> Any:
    return at_build_time(issubclass, cls, classes)


@implements(enum.Enum)
def member(cls: Any, value: Any, /) -> Any:
    for each in cls:
        if each is value or each.value == value:
            return each
    if at_build_time(_takes_other_values, cls):
        problem = f"{value} is no single member of {cls.__name__}, and so must be known at build time"
        require(is_static(value), _UNSUPPORTED, problem)
        return at_build_time(cls, value)
    raise ValueError(f"{value} is not a valid {cls.__name__}")


def _takes_other_values(cls: type) -> bool:
    """As a `Flag` takes combinations."""
    return any("_missing_" in vars(base) for base in cls.__mro__ if base is not enum.Enum)


@implements(dataclasses.fields)
def fields(value: Any, /) -> Any:
    return at_build_time(dataclasses.fields, value if isinstance(value, type) else type(value))


@implements(dataclasses.is_dataclass)
def is_dataclass(value: Any, /) -> Any:
    return at_build_time(dataclasses.is_dataclass, value if isinstance(value, type) else type(value))


@implements(dataclasses.asdict)
def as_dict(obj: Any) -> Any:
    return {field.name: _unwrapped(getattr(obj, field.name), as_dict) for field in dataclasses.fields(obj)}


@implements(dataclasses.astuple)
def as_tuple(obj: Any) -> Any:
    return tuple(_unwrapped(getattr(obj, field.name), as_tuple) for field in dataclasses.fields(obj))


def _unwrapped(value: Any, convert: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return convert(value)
    if isinstance(value, dict):
        return {key: _unwrapped(item, convert) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return getattr(value, "_make", type(value))(_unwrapped(item, convert) for item in value)
    return copy.deepcopy(value)


@implements(np.errstate)
def errstate(*, all: Any = None, divide: Any = None, over: Any = None, under: Any = None, invalid: Any = None) -> Any:
    for action in (all, divide, over, under, invalid):
        if action in ("raise", "call", "log"):
            refuse("compiled floats never raise", "test the result with np.isfinite")
    return contextlib.nullcontext


@implements(operator.itemgetter)
def item_getter(first: Any, /, *others: Any) -> Any:
    return lambda source: tuple(source[key] for key in (first, *others)) if others else source[first]


@implements(operator.attrgetter)
def attribute_getter(first: str, /, *others: str) -> Any:
    def get(source: Any, path: str) -> Any:
        return reduce(getattr, path.split("."), source)

    return lambda source: tuple(get(source, path) for path in (first, *others)) if others else get(source, first)


@implements(operator.methodcaller)
def method_caller(name: str, /, *arguments: Any, **keywords: Any) -> Any:
    return lambda source: getattr(source, name)(*arguments, **keywords)


@implements(operator.setitem)
def set_item(target: Any, where: Any, value: Any, /) -> None:
    target[where] = value


@implements(operator.iadd)
def add_in_place(a: Any, b: Any, /) -> Any:
    a += b
    return a


@implements(operator.isub)
def subtract_in_place(a: Any, b: Any, /) -> Any:
    a -= b
    return a


@implements(operator.imul)
def multiply_in_place(a: Any, b: Any, /) -> Any:
    a *= b
    return a


@implements(operator.itruediv)
def divide_in_place(a: Any, b: Any, /) -> Any:
    a /= b
    return a


_OPERATORS: dict[Any, Any] = {
    operator.add: lambda a, b, /: a + b,
    operator.concat: lambda a, b, /: a + b,
    operator.sub: lambda a, b, /: a - b,
    operator.mul: lambda a, b, /: a * b,
    operator.truediv: lambda a, b, /: a / b,
    operator.floordiv: lambda a, b, /: a // b,
    operator.mod: lambda a, b, /: a % b,
    operator.pow: lambda a, b, /: a**b,
    operator.matmul: lambda a, b, /: a @ b,
    operator.lshift: lambda a, b, /: a << b,
    operator.rshift: lambda a, b, /: a >> b,
    operator.and_: lambda a, b, /: a & b,
    operator.or_: lambda a, b, /: a | b,
    operator.xor: lambda a, b, /: a ^ b,
    operator.eq: lambda a, b, /: a == b,
    operator.ne: lambda a, b, /: a != b,
    operator.lt: lambda a, b, /: a < b,
    operator.le: lambda a, b, /: a <= b,
    operator.gt: lambda a, b, /: a > b,
    operator.ge: lambda a, b, /: a >= b,
    operator.is_: lambda a, b, /: a is b,
    operator.is_not: lambda a, b, /: a is not b,
    operator.contains: lambda a, b, /: b in a,
    operator.getitem: lambda a, b, /: a[b],
    operator.neg: lambda a, /: -a,
    operator.pos: lambda a, /: +a,
    operator.invert: lambda a, /: ~a,
    operator.not_: lambda a, /: not a,
    operator.abs: lambda a, /: abs(a),
    operator.truth: lambda a, /: bool(a),
    operator.index: lambda a, /: as_index(a),
}
for _operator, _function in _OPERATORS.items():
    implements(_operator)(_function)
