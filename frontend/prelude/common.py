"""What the families of the prelude share. Its types are settled at each call, so the aliases only inform the reader."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from adcc.frontend.primitives import (
    as_extent,
    as_index,
    at_build_time,
    cast,
    is_static,
    operation,
    refuse,
    require,
    result_type,
    static,
)

Number: TypeAlias = Any
Array: TypeAlias = Any  # as an argument, also a number or a nested sequence
Shape: TypeAlias = Any
Indices: TypeAlias = Any
DType: TypeAlias = Any
Axes: TypeAlias = Any


def is_float(x: Array) -> Any:
    return x.dtype.kind == "f"


def as_float(x: Array) -> Array:
    return x if is_float(x) else x.astype(float)


def is_python(x: Number) -> bool:
    return type(x) is float or type(x) is int or type(x) is bool


def rounded_product(x: Number, y: Number) -> Number:
    """One that is not fused with a sum, for results whose last bit decides a comparison."""
    dtype = result_type(x, y)
    if dtype.kind != "f" or (is_static(y) and y == 1):
        return x * y
    return operation("fma", cast(x, dtype), cast(y, dtype), cast(-0.0, dtype))


def require_cast(dtype: DType, wanted: DType, casting: str) -> None:
    if not at_build_time(np.can_cast, dtype, wanted, casting):
        refuse(f"{dtype} cannot be cast to {wanted} under the rule '{casting}'", "convert it with astype first")


def require_shape(condition: Any, message: str) -> None:
    require(condition, ValueError, message, "BAD_SHAPE")


def extent(n: Number) -> int:
    require_shape(as_index(n) >= 0, "negative dimensions are not allowed")
    return as_extent(n)  # type: ignore[no-any-return]


def as_tuple(value: Any) -> Any:
    return tuple(value) if isinstance(value, (tuple, list, range)) or np.ndim(value) else (value,)


def axes_of(axis: Axes, rank: int) -> Axes:
    """Counted from the front. None stands for all of them."""
    if axis is None:
        return tuple(range(rank))
    return at_build_time(normalize_axis_tuple, static(axis, "the axis"), rank)


def axis_of(axis: Any, rank: int) -> Any:
    if axis is None or isinstance(axis, (tuple, list)):
        refuse("this works along one axis", "give one integer as `axis`, or reshape the array first")
    return at_build_time(normalize_axis_index, static(axis, "the axis"), rank)


def on_axis(axis: int, index: Any) -> Any:
    """The subscript that applies an index to one axis, which is counted from the front."""
    return *(slice(None),) * axis, index


def new_axes(axes: Axes, rank: int) -> Any:
    """The subscript that inserts these axes, for a result of this rank."""
    return tuple(None if k in axes else slice(None) for k in range(rank))


def lying_along(vector: Array, axis: int, rank: int) -> Array:
    return vector[tuple(slice(None) if k == axis else None for k in range(rank))]


def in_batch(stack: Shape, at: Indices, batch: Shape) -> Indices:
    """The place in a stack that is broadcast to a place in the batch."""
    return tuple(operation("stretch", at[k], stack[k], batch[k]) for k in range(-len(stack), 0))


def unravelled(flat: Array, shape: Shape) -> Indices:
    """Of an index that is in bounds."""
    return (flat,) * len(shape) if len(shape) < 2 else (*unravelled(flat // shape[-1], shape[:-1]), flat % shape[-1])


def for_each(shape: Shape, action: Callable[[Indices], None], at: Indices = ()) -> None:
    """In row-major order."""
    if not shape:
        action(at)
    else:
        for index in range(shape[0]):
            for_each(shape[1:], action, (*at, index))


def deliver(result: Array, out: Array | None) -> Array:
    """`result`, by way of the keyword `out`."""
    if out is None:
        return result
    if not at_build_time(np.can_cast, result.dtype, out.dtype, "same_kind"):
        refuse(f"the {result.dtype} result cannot be written into {out.dtype}", "create the array with a float dtype")
    require_shape(out.shape == result.shape, f"the result has the shape {result.shape}, but `out` has {out.shape}")
    out[...] = result
    return out
