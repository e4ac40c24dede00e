"""The types of a jitted function's parameters: from their annotations, and where those say too little, from a call."""

from __future__ import annotations

import dataclasses
import enum
import functools
import types
import typing
from collections.abc import Hashable
from typing import Annotated, Any

import numpy as np

from adcc.annotations import ArrayOf, is_const
from adcc.ir.signature import ArraySpec, ListSpec, ScalarSpec, Spec, StructSpec, TupleSpec
from adcc.ir.source import CompileError
from adcc.ir.types import BY_DTYPE, F64, FLOATS, I64
from adcc.jitted import Jitted
from adcc.reach import fields_of, is_object
from adcc.specs import declared_spec, evaluated, field_annotation, spec_of, without_derivative

_ACCEPTED = "pass numbers, arrays, and tuples, lists, dataclasses and NamedTuples of them"
_NUMBERS = frozenset({float, int, bool, *(dtype.type for dtype in BY_DTYPE)})
_INT, _FLOAT = ScalarSpec(I64, python=True), ScalarSpec(F64, python=True, active=True)


def is_constant(value: Any) -> bool:
    """Whether an argument is compiled in, so that each value has a version of its own."""
    if value is None or isinstance(value, str | enum.Enum | type | np.dtype | types.ModuleType | Jitted):
        return True
    return callable(value) and not _is_struct(type(value))


def kind_of(value: Any) -> Any:
    """Arguments of equal kinds share a version. This runs in every call."""
    cls: Any = type(value)
    if cls is np.ndarray or cls is np.memmap:
        return value.dtype, value.ndim
    if cls in _NUMBERS:
        return cls
    if cls is list:
        found = frozenset(map(type, value))
        return list, found if found <= _NUMBERS else frozenset(map(kind_of, value))
    if isinstance(value, tuple):
        return cls, *map(kind_of, value)
    if is_constant(value):
        return "constant", cls, value if isinstance(value, Hashable) else id(value)
    if _is_struct(cls):
        return cls, *((name, kind_of(field)) for name, field in _fields(value).items())
    return cls


def inferred_spec(name: str, annotation: Any, value: Any, namespace: dict[str, Any]) -> Spec:
    """Errors are raised without a span."""
    if spec := declared_spec(annotation, namespace):
        return spec
    try:
        annotation = evaluated(annotation, namespace)
    except CompileError:
        if "Const" in str(annotation):  # to ignore that would add a gradient
            raise
    origin, arguments = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if origin is Annotated:
        if any(isinstance(mark, ArrayOf) for mark in arguments[1:]):
            return spec_of(annotation, namespace)  # which says what is wrong with it
        spec = inferred_spec(name, arguments[0], value, namespace)
        return without_derivative(spec) if is_const(annotation) else spec
    if origin is np.ndarray and isinstance(value, list | tuple | np.ndarray):
        element = typing.get_args(arguments[1]) if len(arguments) == 2 else ()
        value = np.asarray(value) if isinstance(value, list | tuple) else value
        value = np.empty((0,) * value.ndim, element[0]) if element and element[0] in _NUMBERS else value
    cls: Any = type(value)
    if cls in (np.ndarray, np.memmap) or isinstance(value, np.generic):
        if (scalar := BY_DTYPE.get(value.dtype.newbyteorder("="))) is None:
            raise CompileError(
                f"'{name}' has the dtype {value.dtype}", hint="use float64, float32, int64, int32 or bool"
            )
        active = scalar in FLOATS
        return ArraySpec(scalar, (None,) * value.ndim, active) if value.ndim else ScalarSpec(scalar, active=active)
    if cls in _NUMBERS:
        return spec_of(cls, namespace)
    if cls is list:
        item = arguments[0] if origin is list and arguments else None
        if value and all(type(each) is list for each in value):  # as one, since an empty one tells no type
            value = [[part for each in value for part in each]]
        examples = {kind_of(each): each for each in value or [0.0]}.values()
        specs = (inferred_spec(f"{name}[i]", item, each, namespace) for each in examples)
        return ListSpec(functools.reduce(functools.partial(_common, name), specs))
    if cls is tuple and value:
        repeated = arguments[:1] if Ellipsis in arguments else (None,)
        fits = origin is tuple and len(arguments) == len(value) and Ellipsis not in arguments
        pairs = enumerate(zip(arguments if fits else repeated * len(value), value, strict=True))
        return TupleSpec(tuple(inferred_spec(f"{name}[{k}]", *pair, namespace) for k, pair in pairs))
    if _is_struct(cls) and (fields := _fields(value)):
        items = (_field_spec(f"{name}.{field}", cls, field, held, namespace) for field, held in fields.items())
        return StructSpec(tuple(items), tuple(fields), cls)
    what = "empty" if cls is tuple or _is_struct(cls) else f"a {cls.__name__}"
    raise CompileError(f"'{name}' is {what}, which a compiled function cannot take", hint=_ACCEPTED)


def _field_spec(name: str, cls: type, field: str, value: Any, namespace: dict[str, Any]) -> Spec:
    annotation, namespace = field_annotation(cls, field, namespace) or (None, namespace)
    return inferred_spec(name, annotation, value, namespace)


def _common(name: str, one: Spec, other: Spec) -> Spec:
    """Of two items of a list."""
    if one == other:
        return one
    if all(spec in (_INT, _FLOAT, ScalarSpec(F64, active=True)) for spec in (one, other)):
        return _FLOAT
    raise CompileError(f"the items of '{name}' differ in type", hint="give them one type, or pass a tuple")


def _is_struct(cls: type) -> bool:
    if issubclass(cls, tuple):
        return hasattr(cls, "_fields")
    return is_object(cls) and not issubclass(cls, list | enum.Enum)


def _fields(value: Any) -> dict[str, Any]:
    if isinstance(value, tuple):
        return dict(zip(getattr(value, "_fields"), value, strict=True))  # noqa: B009
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return fields_of(value)
