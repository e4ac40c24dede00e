"""The shapes of arrays, and views with other shapes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from adcc.frontend.prelude.common import Array, Axes, Number, Shape, as_tuple, axes_of, is_python, require_shape
from adcc.frontend.primitives import (
    as_extent,
    as_index,
    element,
    is_dense,
    is_static,
    ndim,
    numeric,
    python_scalar,
    refuse,
    select,
    shape,
    size_of,
    static,
    strides,
    twin,
    view,
)
from adcc.frontend.registry import attribute, implements, method


@implements(np.size)
@attribute("size")
def size(a: Array, axis: Axes = None) -> Any:
    return math.prod(shape(a) if axis is None else picked(shape(a), axes_of(axis, ndim(a))))


@method("item")
def item(a: Array, *indices: Any) -> Number:
    if not indices:
        require_shape(a.size == 1, "can only convert an array of size 1 to a Python scalar")
        return python_scalar(element(a, (0,) * a.ndim))
    is_flat = len(indices) == 1 and not isinstance(indices[0], tuple)
    return python_scalar((ravel(a) if is_flat else a)[indices[0] if len(indices) == 1 else indices])


# The order of the axes


def picked(values: Any, axes: Axes) -> Any:
    return tuple(values[axis] for axis in axes)


def permuted(a: Array, order: Axes) -> Array:
    return view(a, picked(a.shape, order), picked(strides(a), order)) if isinstance(a, np.ndarray) else a


@attribute("T")
def reversed_axes(a: Array) -> Array:
    return view(a, a.shape[::-1], strides(a)[::-1]) if isinstance(a, np.ndarray) else a


@implements(np.transpose)
def transpose(a: Array, axes: Axes = None) -> Array:
    a = np.asarray(a) if is_python(a) else numeric(a)
    if axes is None:
        return a.T
    order = axes_of(axes, a.ndim)
    if len(order) != a.ndim:
        refuse(f"the axes {order} do not match an array of rank {a.ndim}", "name each axis once")
    return permuted(a, order)


@method("transpose")
def transpose_method(a: Array, *axes: Axes) -> Array:
    return transpose(a, axes[0] if len(axes) == 1 else axes or None)


# The same elements in another shape


@implements(np.reshape)
def reshape(a: Array, /, shape: Shape, order: str = "C") -> Array:
    if isinstance(a, np.generic):
        return reshape(np.asarray(a), shape, order)[()]
    a, wanted = np.asarray(a), tuple(as_index(n) for n in as_tuple(shape))
    if _is_column_major(order):
        return reshape(a.T, wanted[::-1]).T
    extents = _resolved(wanted, a.size)
    if is_dense(a):
        return view(a, extents)
    old, new = _long_axes(a.shape), _long_axes(extents)
    steps = picked(strides(a), old)
    if len(old) == 1:
        return view(a, extents, [steps[0] * math.prod(extents[axis + 1 :]) for axis in range(len(extents))])
    same = picked(a.shape, old) == picked(extents, new)
    if is_static(same) and same:
        return view(
            a, extents, [steps[sum(k < axis for k in new)] if axis in new else 0 for axis in range(len(extents))]
        )
    return view(twin(a), extents)


@method("reshape")
def reshape_method(a: Array, first: Shape, /, *others: int, order: str = "C") -> Array:
    return reshape(a, (first, *others) if others else first, order)


def _resolved(wanted: Shape, count: int) -> Shape:
    """With a negative extent replaced by what the others leave."""
    problem = f"cannot reshape array of size {count} into shape {wanted}"
    unknowns = sum(n < 0 for n in wanted)
    require_shape(unknowns <= 1, "can only specify one unknown dimension")
    known = size_of([as_extent(select(n < 0, 1, n)) for n in wanted])
    require_shape((unknowns == 0) | (known != 0), problem)
    extents = tuple(select(n < 0, as_index(np.floor_divide(count, known)), n) for n in wanted)
    require_shape(math.prod(extents) == count, problem)
    return extents


def _long_axes(extents: Shape) -> Axes:
    return [axis for axis, n in enumerate(extents) if not (is_static(n) and n == 1)]


def _is_column_major(order: str) -> Any:
    if static(order, "the order") not in ("C", "F"):
        refuse(f"the order '{order}' is not supported", 'use "C" or "F"')
    return order == "F"


@implements(np.ravel)
@method("ravel")
def ravel(a: Array, order: str = "C") -> Array:
    a = np.asarray(a).T if _is_column_major(order) else np.asarray(a)
    return view(a if is_dense(a) else twin(a), (a.size,))


@method("flatten")
def flatten(a: Array, order: str = "C") -> Array:
    return view((a.T if _is_column_major(order) else a).copy(), (a.size,))
