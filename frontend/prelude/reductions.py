"""Reductions over axes."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from adcc.frontend.prelude.common import (
    Array,
    Axes,
    DType,
    Indices,
    Number,
    Shape,
    axes_of,
    deliver,
    is_float,
    new_axes,
    require_shape,
    unravelled,
)
from adcc.frontend.prelude.shapes import permuted
from adcc.frontend.primitives import (
    broadcast_shape,
    cast,
    element,
    is_static,
    numeric,
    operation,
    refuse,
    select,
    static,
    tabulate,
    tabulate_sums,
    view,
)
from adcc.frontend.registry import implements, method

Reader = Callable[[Indices], Number]
Reducer = Callable[[Shape, Reader], Number]
_SHORT = 4


def is_short(n: int) -> Any:
    """Whether a loop of this length is sure to be unrolled, so that its order does not matter."""
    return is_static(n) and n <= _SHORT


def fold(shape: Shape, step: Callable[[Number, Indices], Number], total: Number, indices: Indices = ()) -> Number:
    """`total`, carried through `step` at all the indices of a shape, in row-major order."""
    if not shape:
        return step(total, indices)
    for index in range(shape[0]):
        total = fold(shape[1:], step, total, (*indices, index))
    return total


def split(a: Array, axis: Axes) -> tuple[Array, Shape, Shape]:
    """A view with the axes to reduce last, the shape that is kept, and the shape that is reduced."""
    if axis is None:
        return a, (), a.shape
    axes = axes_of(axis, a.ndim)
    kept = [k for k in range(a.ndim) if k not in axes]
    moved = permuted(a, (*kept, *[k for k in range(a.ndim) if k in axes]))
    return moved, moved.shape[: len(kept)], moved.shape[len(kept) :]


def _reduce(a: Array, axis: Axes, reducer: Reducer) -> Array:
    moved, kept, reduced = split(a, axis)
    if not kept:
        return reducer(reduced, lambda at: element(moved, at))
    return tabulate(kept, lambda outer: reducer(reduced, lambda inner: element(moved, outer + inner)))


def finish(result: Array, a: Array, axis: Axes, out: Array | None, keepdims: bool) -> Array:
    if static(keepdims, "keepdims") and a.ndim:
        result = result[new_axes(axes_of(axis, a.ndim), a.ndim)]
    return deliver(result, out)


def is_everywhere(where: Array) -> Any:
    return isinstance(where, bool) and is_static(where) and where


def masked(a: Array, where: Array, neutral: Number) -> Array:
    """With `neutral` in the places that the keyword `where` leaves out."""
    if is_everywhere(where):
        return a
    where = numeric(where)
    if where.dtype.kind != "b" or where.ndim > a.ndim:
        refuse("`where` must be booleans that broadcast to the array's shape", "give a mask such as `a > 0`")
    fits = broadcast_shape(where.shape, a.shape) == a.shape
    require_shape(fits, f"`where` has the shape {where.shape}, which does not broadcast to {a.shape}")
    chosen = np.where(where, a, cast(neutral, a.dtype))
    return view(chosen, a.shape) if a.ndim else chosen


def count_of(a: Array, axis: Axes, where: Array, keepdims: bool) -> Array:
    """The number of elements behind each result."""
    if is_everywhere(where):
        return np.size(a, axis)
    return np.sum(masked(np.ones(a.shape, bool), where, False), axis, keepdims=keepdims)


def _folded(ufunc: np.ufunc, first: Number) -> Reducer:
    return lambda shape, read: fold(shape, lambda total, at: ufunc(total, cast(read(at), first.dtype)), first)


# Sums and products


def total_dtype(a: Array, dtype: DType, out: Array | None) -> DType:
    if dtype is not None:
        return np.dtype(dtype)
    if out is not None:
        return np.result_type(a.dtype, out.dtype)
    return a.dtype if is_float(a) else np.dtype(int)


@implements(np.sum)
@method("sum")
def sum_(
    a: Array,
    axis: Axes = None,
    dtype: DType = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: Number | None = None,
    where: Array = True,
) -> Array:
    a = masked(numeric(a), where, 0)
    dtype = total_dtype(a, dtype, out)
    if axis is None or a.ndim - 1 in axes_of(axis, a.ndim) or is_short(a.shape[-1]) or dtype.kind == "b":
        result = _reduce(a, axis, _folded(np.add, cast(0, dtype)))
    else:  # add whole rows, which lie together in memory
        moved, kept, reduced = split(a, axis)
        result = tabulate_sums(kept, dtype, reduced, lambda inner, outer: element(moved, outer + inner))
    return finish(result if initial is None else result + cast(initial, dtype), a, axis, out, keepdims)


@implements(np.prod)
@method("prod")
def prod(
    a: Array,
    axis: Axes = None,
    dtype: DType = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: Number | None = None,
    where: Array = True,
) -> Array:
    a = masked(numeric(a), where, 1)
    first = cast(1 if initial is None else initial, total_dtype(a, dtype, out))
    return finish(_reduce(a, axis, _folded(np.multiply, first)), a, axis, out, keepdims)


@implements(np.mean)
@method("mean")
def mean(
    a: Array,
    axis: Axes = None,
    dtype: DType = None,
    out: Array | None = None,
    keepdims: bool = False,
    *,
    where: Array = True,
) -> Array:
    a = numeric(a)
    dtype = float if dtype is None and not is_float(a) else total_dtype(a, dtype, out)
    total = sum_(a, axis, dtype, None, keepdims, where=where)
    return deliver(divided(total, count_of(a, axis, where, keepdims)), out)


def divided(total: Array, count: Array) -> Array:
    """With the dtype of `total`."""
    quotient = total / count
    return quotient if quotient.dtype == total.dtype else quotient.astype(total.dtype)


@implements(np.cumsum)
@method("cumsum")
def cumsum(a: Array, axis: int | None = None, dtype: DType = None, out: Array | None = None) -> Array:
    return deliver(running(np.add, numeric(a), axis, total_dtype(numeric(a), dtype, out)), out)


@implements(np.cumprod)
@method("cumprod")
def cumprod(a: Array, axis: int | None = None, dtype: DType = None, out: Array | None = None) -> Array:
    return deliver(running(np.multiply, numeric(a), axis, total_dtype(numeric(a), dtype, out)), out)


def running(ufunc: np.ufunc, a: Array, axis: int | None, dtype: DType) -> Array:
    totals = a.astype(dtype)
    totals = totals.ravel() if axis is None else totals
    (place,) = axes_of(axis, totals.ndim)
    layers = permuted(totals, (place, *range(place), *range(place + 1, totals.ndim)))
    for k in range(len(layers) - 1):
        layers[k + 1] = ufunc(layers[k], layers[k + 1])
    return totals


@implements(np.any)
@method("any")
def any_(
    a: Array, axis: Axes = None, out: Array | None = None, keepdims: bool = False, *, where: Array = True
) -> Array:
    a = masked(numeric(a), where, False)
    return finish(_reduce(a, axis, _folded(np.bitwise_or, np.False_)), a, axis, out, keepdims)


@implements(np.all)
@method("all")
def all_(
    a: Array, axis: Axes = None, out: Array | None = None, keepdims: bool = False, *, where: Array = True
) -> Array:
    a = masked(numeric(a), where, True)
    return finish(_reduce(a, axis, _folded(np.bitwise_and, np.True_)), a, axis, out, keepdims)


# Extremes. The value and then its first place are found by separate loops, so that both can be vectorised.


def _extreme_value(ufunc: np.ufunc, dtype: DType, shape: Shape, read: Reader) -> Number:
    """Without a derivative."""
    largest = ufunc is np.maximum
    if dtype.kind == "f":
        first = cast(-math.inf if largest else math.inf, dtype)
        return fold(shape, lambda best, at: ufunc(best, operation("stop_gradient", read(at))), first)
    worst = not largest if dtype.kind == "b" else np.iinfo(dtype).min if largest else np.iinfo(dtype).max
    return _folded(ufunc, cast(worst, dtype))(shape, read)


def _extreme_place(best: Number, shape: Shape, read: Reader) -> Number:
    """The flat index of the first extreme element. A NaN is more extreme than any number."""
    last = np.int64(math.prod(shape) - 1)

    def earlier(place: Number, at: Indices) -> Number:
        x, flat = read(at), 0
        for index, n in zip(at, shape, strict=False):
            flat = flat * n + index
        return np.minimum(place, select((x == best) | (x != x), flat, last))

    return fold(shape, earlier, last)


def _extreme(ufunc: np.ufunc, a: Array, axis: Axes, initial: Number | None, where: Array) -> Array:
    if initial is not None:
        initial = a.dtype.type(initial)  # which, unlike a cast, fails if a Python float is infinite and `a` is of ints
        a = masked(a, where, initial)
    elif not is_everywhere(where):
        refuse(f"the {ufunc.__name__} with `where` needs a value to start from", "give `initial`")
    else:
        message = f"zero-size array to reduction operation {ufunc.__name__} which has no identity"
        require_shape(np.size(a, axis) > 0, message)

    def of_elements(shape: Shape, read: Reader) -> Number:
        best = _extreme_value(ufunc, a.dtype, shape, read)
        if is_float(a):  # the whole derivative goes to the first such element
            return operation("alike", read(unravelled(_extreme_place(best, shape, read), shape)), best)
        return best

    def with_initial(shape: Shape, read: Reader) -> Number:
        best = of_elements(shape, read) if math.prod(shape) > 0 else initial
        return select((ufunc(initial, best) == initial) | (initial != initial), initial, best)

    return _reduce(a, axis, of_elements if initial is None else with_initial)


@implements(np.max, np.amax)
@method("max")
def max_(
    a: Array,
    axis: Axes = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: Number | None = None,
    where: Array = True,
) -> Array:
    a = numeric(a)
    return finish(_extreme(np.maximum, a, axis, initial, where), a, axis, out, keepdims)


@implements(np.min, np.amin)
@method("min")
def min_(
    a: Array,
    axis: Axes = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: Number | None = None,
    where: Array = True,
) -> Array:
    a = numeric(a)
    return finish(_extreme(np.minimum, a, axis, initial, where), a, axis, out, keepdims)


def _extreme_index(ufunc: np.ufunc, a: Array, axis: int | None, out: Array | None, keepdims: bool) -> Array:
    if isinstance(axis, (tuple, list)):
        refuse("the index of an extreme is taken along one axis", "give one axis, or reshape the array first")
    require_shape(np.size(a, axis) > 0, f"attempt to get the index of the {ufunc.__name__} of an empty sequence")
    places = _reduce(
        a, axis, lambda shape, read: _extreme_place(_extreme_value(ufunc, a.dtype, shape, read), shape, read)
    )
    return finish(places, a, axis, out, keepdims)


@implements(np.argmax)
@method("argmax")
def argmax(a: Array, axis: int | None = None, out: Array | None = None, *, keepdims: bool = False) -> Array:
    return _extreme_index(np.maximum, numeric(a), axis, out, keepdims)


@implements(np.argmin)
@method("argmin")
def argmin(a: Array, axis: int | None = None, out: Array | None = None, *, keepdims: bool = False) -> Array:
    return _extreme_index(np.minimum, numeric(a), axis, out, keepdims)
