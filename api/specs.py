"""From the annotations and defaults of an exported function to specs. Errors are raised without a span."""

from __future__ import annotations

import dataclasses
import typing
from typing import Annotated, Any, ForwardRef, Literal

import numpy as np

from adcc.annotations import CONST, ArrayOf, NumberType
from adcc.ir.signature import ArraySpec, ScalarSpec, Spec, TupleSpec, map_leaves
from adcc.ir.source import CompileError
from adcc.ir.types import BOOL, BY_DTYPE, F64, FLOATS, I64, Scalar

_PYTHON_SCALARS = {float: F64, int: I64, bool: BOOL}
_ARRAYS = 'write an array as f64[:], f32[:, :], i64[:], f64[3] or f64["n", "m"]'
TYPES = "use float, int, bool, f32, f64, i32, i64, an array such as f64[:] or f32[:, 3], or a tuple of these"


def spec_of(annotation: Any, namespace: dict[str, Any]) -> Spec:
    """Every float outside a `Const` is active. `namespace` gives meaning to annotations that are text."""
    annotation = _evaluated(annotation, namespace)
    origin, arguments = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if origin is Annotated:
        array = next((mark for mark in arguments[1:] if isinstance(mark, ArrayOf)), None)
        spec = _array(array) if array else spec_of(arguments[0], namespace)
        return without_derivative(spec) if any(mark is CONST for mark in arguments[1:]) else spec
    if origin is tuple:
        if not arguments or Ellipsis in arguments:
            raise CompileError(
                "a tuple needs a fixed length of one or more", hint="list its items: tuple[float, f64[:]]"
            )
        return TupleSpec(tuple(spec_of(item, namespace) for item in arguments))
    if origin is np.ndarray:
        return _numpy_array(*arguments)
    if origin is list:
        raise CompileError("list parameters are not supported yet", hint="pass an array, or a tuple of fixed length")
    if isinstance(origin, type) and (dataclasses.is_dataclass(origin) or hasattr(origin, "_fields")):
        raise CompileError(
            f"struct parameters, such as {origin.__name__}, are not supported yet",
            hint="pass its fields one by one, or as a plain tuple",
        )
    if isinstance(origin, type) and origin in _PYTHON_SCALARS:
        return ScalarSpec(_PYTHON_SCALARS[origin], python=True, active=origin is float)
    scalar = _machine_type(annotation)
    return ScalarSpec(scalar, active=scalar in FLOATS)


def without_derivative(spec: Spec) -> Spec:
    return map_leaves(spec, lambda leaf: dataclasses.replace(leaf, active=False))


def plain_default(value: Any, spec: Spec) -> Any:
    """`value` as Python numbers, lists and tuples, if it fits `spec`."""
    misfit = CompileError("this default does not fit the parameter's type", hint="change the default, or remove it")
    if isinstance(spec, TupleSpec):
        if not isinstance(value, tuple) or len(value) != len(spec.items):
            raise misfit
        return tuple(map(plain_default, value, spec.items))
    try:
        given = np.asarray(value)
    except ValueError:
        raise misfit from None
    extents = spec.extents if isinstance(spec, ArraySpec) else ()
    if given.ndim != len(extents) or not np.can_cast(given.dtype, spec.type.dtype, "same_kind"):
        raise misfit
    if any(isinstance(extent, int) and extent != size for extent, size in zip(extents, given.shape, strict=True)):
        raise misfit
    converted = given.astype(spec.type.dtype)
    if spec.type not in FLOATS and not np.array_equal(converted, given):
        raise misfit
    return converted.tolist()


def _evaluated(annotation: Any, namespace: dict[str, Any]) -> Any:
    seen = set()
    while isinstance(annotation, str | ForwardRef):
        text = annotation if isinstance(annotation, str) else annotation.__forward_arg__
        if text in seen:
            break
        seen.add(text)
        try:
            annotation = eval(text, namespace)
        except Exception as error:
            raise CompileError(
                f"this annotation cannot be evaluated: {error}",
                hint="import or define its names at the top level of the module, as in `from adcc import Const, f64`",
            ) from None
    return getattr(annotation, "__value__", annotation)  # the right side of a `type` statement


def _machine_type(annotation: Any) -> Scalar:
    numpy_type = annotation.numpy_type if isinstance(annotation, NumberType) else annotation
    for dtype, scalar in BY_DTYPE.items():
        if numpy_type is dtype.type:
            return scalar
    name = annotation.__name__ if isinstance(annotation, type) else "this type"
    raise CompileError(f"an exported function cannot take {name}", hint=TYPES)


def _array(array: ArrayOf) -> ArraySpec:
    if not array.extents:
        raise CompileError("an array needs at least one axis", hint=f"write a scalar as {array.element}")
    scalar = _machine_type(array.element)
    return ArraySpec(scalar, tuple(map(_extent, array.extents)), active=scalar in FLOATS)


def _extent(extent: object) -> int | str | None:
    if isinstance(extent, slice) and extent == slice(None):
        return None
    if isinstance(extent, str) and extent.isidentifier():
        return extent
    if isinstance(extent, int | np.integer) and not isinstance(extent, bool) and 0 <= int(extent) < 2**63:
        return int(extent)
    raise CompileError(f"an extent is `:`, a size or a name, not {extent!r}", hint=_ARRAYS)


def _numpy_array(shape: Any = None, dtype: Any = None) -> ArraySpec:
    """From the arguments of `np.ndarray[tuple[int, Literal[3]], np.dtype[np.float64]]`."""
    axes, elements = typing.get_args(shape), typing.get_args(dtype)
    if not axes or Ellipsis in axes or not elements or elements[0] is Any:
        raise CompileError("this annotation does not give the array's dtype and rank", hint=_ARRAYS)
    scalar = _machine_type(elements[0])
    sizes = [typing.get_args(axis) if typing.get_origin(axis) is Literal else () for axis in axes]
    extents = tuple(_extent(size[0]) if len(size) == 1 else None for size in sizes)
    return ArraySpec(scalar, extents, active=scalar in FLOATS)
