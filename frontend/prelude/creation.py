"""New arrays. They are row-major unless `order` is "F"."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from adcc.frontend.prelude.common import (
    Array,
    DType,
    Indices,
    Number,
    Shape,
    as_tuple,
    extent,
    is_float,
    require_shape,
    rounded_product,
)
from adcc.frontend.primitives import (
    allocate,
    as_index,
    at_build_time,
    cast,
    elementwise,
    has_fixed_length,
    is_dense,
    is_static,
    item_dtype,
    numeric,
    refuse,
    require,
    result_type,
    select,
    static,
    tabulate,
    twin,
)
from adcc.frontend.registry import implements, method
from adcc.frontend.values import Limit

_NO_SHAPE = Limit("ValueError")

# Filled with one value


def _extents(shape: Shape) -> Shape:
    return [extent(n) for n in as_tuple(shape)]


def _is_column_major(order: str | None) -> Any:
    if static(order, "the order") not in ("C", "F", "A", "K", None):
        refuse(f"the order '{order}' is not supported", 'use "C" or "F"')
    return order == "F"


def _laid_out(new: Array, order: str | None) -> Array:
    """The layout shows in whether `reshape` and `ravel` give views."""
    return new.T.copy().T if _is_column_major(order) and new.ndim > 1 else new


@implements(np.empty)
def empty(shape: Shape, dtype: DType = None, order: str = "C") -> Array:
    extents = _extents(shape)
    return allocate(extents[::-1], dtype).T if _is_column_major(order) else allocate(extents, dtype)


@implements(np.zeros)
def zeros(shape: Shape, dtype: DType = None, order: str = "C") -> Array:
    return _laid_out(tabulate(_extents(shape), lambda _: cast(0, dtype)), order)


@implements(np.ones)
def ones(shape: Shape, dtype: DType = None, order: str = "C") -> Array:
    return _laid_out(tabulate(_extents(shape), lambda _: cast(1, dtype)), order)


@implements(np.full)
def full(shape: Shape, fill_value: Array, dtype: DType = None, order: str = "C") -> Array:
    value = numeric(fill_value)
    dtype = value.dtype if dtype is None else dtype
    if value.ndim == 0:
        number = cast(value, dtype)
        return _laid_out(tabulate(_extents(shape), lambda _: number), order)
    result = empty(shape, dtype, order)
    result[...] = value
    return result


def _like(a: Array, dtype: DType, shape: Shape) -> tuple[Shape, DType]:
    a = numeric(a)
    return a.shape if shape is None else shape, a.dtype if dtype is None else dtype


@implements(np.empty_like)
def empty_like(prototype: Array, dtype: DType = None, *, shape: Shape = None) -> Array:
    return empty(*_like(prototype, dtype, shape))


@implements(np.zeros_like)
def zeros_like(a: Array, dtype: DType = None, *, shape: Shape = None) -> Array:
    return zeros(*_like(a, dtype, shape))


@implements(np.ones_like)
def ones_like(a: Array, dtype: DType = None, *, shape: Shape = None) -> Array:
    return ones(*_like(a, dtype, shape))


@implements(np.full_like)
def full_like(a: Array, fill_value: Array, dtype: DType = None, *, shape: Shape = None) -> Array:
    shape, dtype = _like(a, dtype, shape)
    return full(shape, fill_value, dtype)


@method("fill")
def fill(a: Array, value: Number) -> None:
    a[...] = cast(value, value.dtype) if isinstance(value, np.ndarray) else value


# From other data


@method("astype")
@implements(np.astype)
def astype(a: Array, dtype: DType, *, copy: bool = True) -> Array:
    if not copy and a.dtype == np.dtype(dtype):
        return a
    if isinstance(a, np.ndarray) and a.ndim == 0:
        return tabulate((), lambda _: cast(a, dtype))
    return elementwise(lambda x: cast(x, dtype), a)


@method("copy")
def copy_(a: Array, order: str = "C") -> Array:
    return _laid_out(astype(a, a.dtype), order)


@implements(np.copy)
def copy_of(a: Array, order: str = "K") -> Array:
    return array(a, order=order)


@implements(np.array)
def array(
    object: Any, dtype: DType = None, *, copy: bool | None = True, order: str | None = "K", ndmin: int = 0
) -> Array:
    fits = isinstance(object, np.ndarray) and (dtype is None or object.dtype == np.dtype(dtype))
    if copy is not None and not copy:
        require(fits, ValueError, "Unable to avoid copy while creating an array as requested.")
    if isinstance(object, np.ndarray):
        result = astype(object, object.dtype if dtype is None else dtype, copy=bool(copy))
    elif is_static(object):
        result = copy_(at_build_time(np.array, object, dtype))
    else:
        shape, found = _layout(object)
        result = allocate(shape, found if dtype is None else dtype)
        _place(result, (), object)
    if copy or not fits:
        result = _laid_out(result, order)
    elif _is_column_major(order):
        result = _dense(result.T, copy).T
    elif order == "C":
        result = _dense(result, copy)
    missing = static(ndmin, "ndmin") - result.ndim
    return result[(None,) * missing] if missing > 0 else result


def _dense(a: Array, copy: bool | None) -> Array:
    if copy is not None and not is_dense(a):
        refuse("this array may need a copy to have that order", "use copy=None")
    return a if is_dense(a) else twin(a)


def _layout(value: Any) -> tuple[Shape, DType]:
    """The shape and dtype of nested sequences. Here a Python float does widen float32."""
    if isinstance(value, range):
        return (len(value),), np.dtype(int)
    if not isinstance(value, (tuple, list)):
        return np.shape(value), value.dtype
    if not has_fixed_length(value):
        return _layout_of_rows(value)
    if not value:
        return (0,), np.dtype(float)
    shapes, dtypes = zip(*[_layout(item) for item in value], strict=False)
    for shape in shapes[1:]:
        require_shape(shape == shapes[0], f"the items of an array differ in shape: {shapes[0]} and {shape}")
    return (len(value), *shapes[0]), at_build_time(np.result_type, *dtypes)


def _layout_of_rows(items: Any) -> tuple[Shape, DType]:
    if item_dtype(items) is not None:
        return (len(items),), item_dtype(items)
    require(
        len(items) > 0,
        _NO_SHAPE,
        "an empty list has no shape for the array's other axes: test for it first",
        "BAD_SHAPE",
    )
    first, dtype = _layout(items[0])
    for item in items:
        shape = _layout(item)[0]
        require_shape(shape == first, f"the items of an array differ in shape: {first} and {shape}")
    return (len(items), *first), dtype


def _place(target: Array, indices: Indices, value: Any) -> None:
    if isinstance(value, (tuple, list, range)):
        for index, item in enumerate(value):
            _place(target, (*indices, index), item)
    else:
        target[indices] = value


@implements(np.ndarray.__setitem__)
def assign_sequence(target: Array, items: Any, /) -> None:
    """`target[...] = items`. Unless they must be broadcast, NumPy writes each before it reads the next."""
    if _layout(items)[0] == target.shape:
        _place(target, (), items)
    else:
        target[...] = array(items)


@implements(np.asarray, np.asanyarray)
def asarray(a: Any, dtype: DType = None, order: str | None = None, *, copy: bool | None = None) -> Array:
    if dtype is None and order is None and copy is None and isinstance(a, np.ndarray):
        return a
    return array(a, dtype, copy=copy, order=order)


@implements(np.ascontiguousarray)
def ascontiguousarray(a: Any, dtype: DType = None) -> Array:
    return _dense(array(a, dtype, copy=None, ndmin=1), None)


# Ranges and diagonals


@implements(np.arange)
def arange(start: Number, stop: Number | None = None, step: Number | None = None, dtype: DType = None) -> Array:
    if stop is None:
        start, stop = 0, start
    step = 1 if step is None else step
    require(step != 0, ZeroDivisionError, "division by zero")
    if is_float(start) or is_float(stop) or is_float(step):
        steps = (stop - start) / step
        require(abs(steps) < math.inf, ValueError, "arange: cannot compute length")
        has_start = (start < stop) & (step > 0) | (start > stop) & (step < 0)  # even if `steps` rounds to 0
        count, found = max(math.ceil(steps), int(has_start), 0), np.dtype(float)
    else:
        count, found = len(range(start, stop, step)), np.dtype(int)
    dtype = found if dtype is None else dtype
    first = cast(start, dtype)
    stride = cast(start + step, dtype) - first  # NumPy's step is the distance of the first two elements
    stride = select(np.isinf(stride), 0, stride) if is_float(stride) else stride  # then there is one element at most
    return tabulate((count,), lambda at: first + rounded_product(cast(at[0], dtype), stride))


@implements(np.linspace)
def linspace(
    start: Array,
    stop: Array,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: DType = None,
    axis: int = 0,
) -> Any:
    exact = result_type(start, stop, 1.0)
    start, stop = astype(numeric(start), exact), astype(numeric(stop), exact)
    count = extent(num)
    intervals = count - bool(endpoint)
    step = (stop - start) / max(intervals, 1)

    def sample(index: Number, first: Number, last: Number, stride: Number) -> Number:
        value = select((index == intervals) & (index > 0), last, rounded_product(cast(index, exact), stride) + first)
        return value if dtype is None else cast(np.floor(value) if np.dtype(dtype).kind == "i" else value, dtype)

    indices = tabulate((count, *(1,) * step.ndim), lambda at: at[0])
    samples = np.moveaxis(elementwise(sample, indices, start, stop, step), 0, axis)
    return (samples, np.where(intervals > 0, step, math.nan)) if retstep else samples


@implements(np.eye)
def eye(N: int, M: int | None = None, k: int = 0, dtype: DType = float) -> Array:
    return tabulate(_extents((N, N if M is None else M)), lambda at: cast(at[0] + as_index(k) == at[1], dtype))


@implements(np.identity)
def identity(n: int, dtype: DType = None) -> Array:
    return eye(n, dtype=dtype)
