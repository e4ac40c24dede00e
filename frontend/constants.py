"""Python objects from the imported module, frozen as values of the model."""

from __future__ import annotations

import enum
import functools
from collections import OrderedDict, deque
from collections.abc import Collection
from dataclasses import replace
from types import FunctionType, MappingProxyType, MethodType, ModuleType, NoneType, SimpleNamespace
from typing import Any

import numpy as np

from adcc.frontend import prelude
from adcc.frontend.forms import dense_strides, hole
from adcc.frontend.registry import Primitive
from adcc.frontend.sites import Frozen, Sites
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import (
    PYTHON_TYPES,
    Array,
    Complex,
    Dict,
    List,
    Method,
    Mutable,
    Number,
    Object,
    Range,
    Rows,
    Slice,
    Static,
    Tuple,
    Val,
)
from adcc.ir import limits
from adcc.ir.nodes import ZERO, Value, const, integer
from adcc.ir.source import NOWHERE, CompileError
from adcc.ir.types import BY_DTYPE, I64, Buffer, Scalar
from adcc.origins import is_users
from adcc.reach import fields_of, hides_fields, overridden_builtin

_OPAQUE = frozenset({FunctionType, ModuleType, NoneType, Primitive, np.ufunc, str, type})  # most of what is lifted
_BUILT_IN = (type, enum.Enum, dict, str, bytes, set, frozenset, deque, BaseException)  # whose state is not in fields
_LARGE = 100  # parts, from which a container is lifted just once
_LONG = 50_000  # numbers


@functools.lru_cache(maxsize=1024)
def is_model_class(cls: type) -> bool:
    """The prelude's classes are compiled as a model's are."""
    return cls is SimpleNamespace or is_users(cls) or str(cls.__module__).startswith(prelude.__name__)


def original(value: Val) -> Static | None:
    """The module's object that a value stands for."""
    site, *others = getattr(value, "sites", None) or [None]
    return site.node if isinstance(site, Frozen) and isinstance(site.node, Static) and not others else None


def is_same_array(t: Tracer, one: Val, other: Val) -> bool:
    """Whether they are known at build time to be one object. Each view of an array is an `Array` of its own."""

    def identity(array: Array) -> object:
        table = array.buffer.op
        return table.attr if table and t.program.wholes.get(array.buffer) is array else array

    return isinstance(one, Array) and isinstance(other, Array) and identity(one) is identity(other)


def lift(t: Tracer, value: Any, around: tuple[int, ...] = ()) -> Val:
    """`around` has the ids of the containers that hold it."""
    if value.__class__ in _OPAQUE:
        return Static(value)
    if known := t.program.lifted.get(id(value)):
        return known[1]
    emitted = len(t.b.region.ops)
    lifted = _lift(t, value, around)
    if lifted.weight > _LARGE and len(t.b.region.ops) == emitted:  # with no table in it, it is good anywhere
        t.program.lifted[id(value)] = value, lifted
    return lifted


def _lift(t: Tracer, value: Any, around: tuple[int, ...]) -> Val:
    def inner(items: Collection[Any]) -> tuple[Val, ...]:
        limits.PARTS.require(len(items))
        return tuple(_if_possible(t, item, (*around, id(value))) for item in items)

    if name := overridden_builtin(value.__class__):
        message = f"{value.__class__.__name__} is not supported, since it derives from a built-in class and has {name}"
        raise CompileError(message, hint="convert it with float(), list() or the like, at the top of the module")
    if isinstance(value, complex | np.complexfloating):
        return Complex((lift(t, value.real), lift(t, value.imag)))
    if isinstance(value, np.number | np.bool_):
        return Number(const(machine_type(value.dtype), value))
    for scalar, python in PYTHON_TYPES.items():
        if isinstance(value, python) and not isinstance(value, enum.Enum):
            if scalar is I64 and not -(2**63) <= value < 2**63:  # type: ignore[operator]
                raise CompileError("this integer does not fit in 64 bits", hint="write it as a float")
            return Number(const(scalar, value), weak=True)
    if isinstance(value, np.ndarray):
        if value.__class__ not in (np.ndarray, np.memmap):
            raise CompileError(f"{value.__class__.__name__} is not supported", hint="use a plain array")
        if value.dtype.kind == "c":
            parts = t.program.parts.setdefault(id(value), (value.real, value.imag, value))
            return Complex((lift(t, parts[0]), lift(t, parts[1])))
        shape = tuple(map(integer, value.shape))
        whole = Array(table(t, value), ZERO, shape, dense_strides(t.b, shape))
        return t.program.wholes.setdefault(whole.buffer, whole)
    frozen: Sites = frozenset({Frozen(NOWHERE, Static(value))})
    if rows := _as_column(t, value):
        return replace(rows, sites=frozen)
    if isinstance(value, tuple):
        return Tuple(inner(value), value.__class__ if hasattr(value, "_fields") else tuple)
    if isinstance(value, list):
        return List(inner(value), sites=frozen)
    if value.__class__ in (dict, OrderedDict, MappingProxyType):
        return Dict(inner(value.values()), tuple(value), sites=frozen)
    if is_model_class(value.__class__) and not isinstance(value, _BUILT_IN) and not hides_fields(value.__class__):
        fields = dict(sorted(fields_of(value).items()))
        return Object(inner(fields.values()), tuple(fields), value.__class__, sites=frozen)
    if isinstance(value, set):
        return Static(frozenset(value))
    if isinstance(value, range):
        length = max(-((value.start - value.stop) // value.step), 0)  # len() may overflow
        return Range(tuple(lift(t, part) for part in (value.start, value.step, length)))
    if isinstance(value, slice):
        return Slice(tuple(lift(t, part) for part in (value.start, value.stop, value.step)))
    if isinstance(value, np.vectorize):
        return Method((Static(np.vectorize.__call__), Static(value)))
    if isinstance(value, MethodType):
        return Method((Static(value.__func__), _if_possible(t, value.__self__, around)))
    return Static(value)


def _as_column(t: Tracer, items: Any) -> Rows | None:
    """A very long list or tuple of like numbers is held as a table, which takes no time for each of them."""
    if items.__class__ not in (list, tuple) or len(items) <= _LONG:
        return None
    if id(items) not in t.program.tables:
        cls, *others = set(map(type, items))
        if others or not issubclass(cls, float | int | np.number | np.bool_):
            return None
        if (numbers := np.array(items)).dtype != np.dtype(cls) or numbers.dtype not in BY_DTYPE:
            return None
        limits.TABLE.require(numbers.size)
        t.program.tables[id(items)] = items, numbers
    first, length = t.number(lift(t, items[0])), integer(len(items))
    column = t.b.emit("table", [], [Buffer(first.type)], t.program.tables[id(items)][1])[0]
    return Rows(type(items), Number(hole(first.type), first.weak), (column,), (False,), ZERO, length, length)


def reopened(t: Tracer, value: Val) -> Val:
    """An object that refers back to what holds it was lifted with that left closed, as a `Static`."""
    whole = _if_possible(t, value.value, ()) if isinstance(value, Static) else value
    return whole if isinstance(whole, Mutable) else value


def _if_possible(t: Tracer, value: Any, around: tuple[int, ...]) -> Val:
    """A container may hold what cannot be compiled, as long as that is not used."""
    try:
        return Static(value) if id(value) in around else lift(t, value, around)
    except CompileError:
        return Static(value)
    finally:
        t.spend(1)  # this refusal is not passed over


def table(t: Tracer, array: np.ndarray[Any, Any]) -> Value:
    type = machine_type(array.dtype)
    if id(array) not in t.program.tables:
        limits.TABLE.require(array.size)
        t.program.tables[id(array)] = array, array.flatten()
    return t.b.emit("table", [], [Buffer(type)], t.program.tables[id(array)][1])[0]


def machine_type(dtype: Any) -> Scalar:
    hint = "use float64, float32, int64, int32 or bool"
    try:
        return BY_DTYPE[np.dtype(dtype)]
    except KeyError:
        raise CompileError(f"the dtype {np.dtype(dtype)} is not supported", hint=hint) from None
    except (TypeError, ValueError):
        raise CompileError(f"{dtype!r} is not a dtype", hint=hint) from None


def python_int(ir: Value) -> Number:
    return Number(ir, weak=True)
