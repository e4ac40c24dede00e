"""Sorting and searching. Only indices are moved, so a derivative follows each element to its place."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from adcc.frontend.prelude.common import Array, Indices, Number, axis_of, for_each, require_shape
from adcc.frontend.prelude.lanes import axis_last, last_axis_to
from adcc.frontend.prelude.ordering import merge_order
from adcc.frontend.primitives import (
    allocate,
    element,
    elementwise,
    is_dense,
    numeric,
    refuse,
    require,
    select,
    set_element,
    static,
    tabulate,
)
from adcc.frontend.registry import implements, method


def precedes(x: Number, y: Number) -> Number:
    """NaN comes last."""
    return (x < y) | ((y != y) & (x == x))


def _check_options(kind: str | None, order: Any, stable: bool | None = None) -> None:
    if order is not None:
        refuse("`order` names fields, which these arrays do not have", "leave it out, or use np.lexsort")
    if kind not in (None, "quicksort", "mergesort", "heapsort", "stable", "introselect"):
        refuse(f"there is no sort of the kind '{kind}'", "leave `kind` out: every sort is stable")
    require(kind is None or stable is None, ValueError, "`kind` and `stable` cannot both be given")


def _orders(shape: Indices, axis: int, before: Callable[[Indices, Indices], Number]) -> Array:
    """They are sorted along the last axis of `shape`, which is `axis` in the row-major result."""
    if len(shape) == 1:
        return merge_order(shape[0], lambda i, j: before((i,), (j,)))
    orders = allocate(shape, int)

    def sort_lane(at: Indices) -> None:
        orders[at] = merge_order(shape[-1], lambda i, j: before((*at, i), (*at, j)))

    for_each(shape[:-1], sort_lane)
    moved = last_axis_to(orders, axis)
    return moved if is_dense(moved) else moved.copy()


@implements(np.argsort)
@method("argsort")
def argsort(
    a: Array, axis: int | None = -1, kind: str | None = None, order: Any = None, *, stable: bool | None = None
) -> Array:
    _check_options(kind, order, stable)
    a, axis = (np.ravel(a), 0) if axis is None or np.ndim(a) == 0 else (numeric(a), axis)
    lanes = axis_last(a, axis)
    return _orders(lanes.shape, axis, lambda i, j: precedes(element(lanes, i), element(lanes, j)))


@implements(np.lexsort)
def lexsort(keys: Any, axis: int = -1) -> Array:
    keys = tuple(np.asarray(key) for key in keys) if isinstance(keys, (tuple, list)) else keys
    require(len(keys) > 0, TypeError, "need sequence of keys with len > 0 in lexsort")
    for key in keys:
        require_shape(key.shape == keys[0].shape, "all keys need to be the same shape")

    def before(i: Indices, j: Indices) -> Number:
        result = np.False_
        for key in keys:
            x, y = element(axis_last(key, axis), i), element(axis_last(key, axis), j)
            result = precedes(x, y) | (result & ~precedes(y, x))
        return result

    return _orders(axis_last(keys[0], axis).shape, axis, before)


@implements(np.sort)
def sort(
    a: Array, axis: int | None = -1, kind: str | None = None, order: Any = None, *, stable: bool | None = None
) -> Array:
    a = np.ravel(a) if axis is None else numeric(a)
    place = 0 if axis is None else axis_of(axis, a.ndim)
    ranks = argsort(a, place, kind, order, stable=stable)
    return tabulate(a.shape, lambda at: element(a, (*at[:place], element(ranks, at), *at[place + 1 :])))


@method("sort")
def sort_in_place(
    a: Array, axis: int = -1, kind: str | None = None, order: Any = None, *, stable: bool | None = None
) -> None:
    a[...] = sort(a, axis_of(axis, a.ndim), kind, order, stable=stable)


def _check_pivots(a: Array, kth: Array, axis: int | None) -> None:
    n = np.size(a, axis)
    if numeric(kth).dtype.kind != "i":
        refuse("the index of a partition must be an integer", "convert it with int()")
    for k in np.ravel(kth):
        require((np.size(a) == 0) | ((-n <= k) & (k < n)), ValueError, f"kth(={k}) out of bounds ({n})")


@implements(np.partition)
def partition(a: Array, kth: Array, axis: int | None = -1, kind: str = "introselect", order: Any = None) -> Array:
    _check_pivots(a, kth, axis)
    return sort(a, axis, kind, order)


@method("partition")
def partition_in_place(a: Array, kth: Array, axis: int = -1, kind: str = "introselect", order: Any = None) -> None:
    a[...] = partition(a, kth, axis_of(axis, a.ndim), kind, order)


@implements(np.argpartition)
@method("argpartition")
def argpartition(a: Array, kth: Array, axis: int | None = -1, kind: str = "introselect", order: Any = None) -> Array:
    _check_pivots(a, kth, axis)
    return argsort(a, axis, kind, order)


# Searching


def count_leading(count: int, holds: Callable[[int], Number]) -> Number:
    """The number of indices at the start for which something holds. The search has no branch to mispredict."""
    low = 0
    while count > 1:
        half = count >> 1
        low, count = select(holds(low + half - 1), low + half, low), count - half
    return np.int64(low + (count > 0 and holds(low)))


@implements(np.searchsorted)
@method("searchsorted")
def searchsorted(a: Array, v: Array, side: str = "left", sorter: Array | None = None) -> Array:
    a = numeric(a)
    if a.ndim != 1:
        refuse("np.searchsorted searches a vector", "search each row by itself")
    if side not in ("left", "right"):
        refuse("the side must be 'left' or 'right', and known at build time", "give it as a literal")
    if sorter is not None:
        require_shape(len(sorter) == len(a), "sorter.size must equal a.size")
        a = a[numeric(sorter)]

    def place(x: Number) -> Number:
        if side == "left":
            return count_leading(len(a), lambda k: precedes(element(a, (k,)), x))
        return count_leading(len(a), lambda k: ~precedes(x, element(a, (k,))))

    v = numeric(v)
    return elementwise(place, v if v.ndim else v.astype(v.dtype))


@implements(np.digitize)
def digitize(x: Array, bins: Array, right: bool = False) -> Array:
    bins = np.asarray(bins)
    rising = not np.any(bins[1:] < bins[:-1])
    require(
        rising or not np.any(bins[1:] > bins[:-1]), ValueError, "bins must be monotonically increasing or decreasing"
    )
    places = searchsorted(bins[:: 1 if rising else -1], x, "left" if static(right, "`right`") else "right")
    return elementwise(lambda place: select(rising, place, len(bins) - place), places)


@implements(np.isin)
def isin(
    element: Array, test_elements: Array, assume_unique: bool = False, invert: bool = False, *, kind: str | None = None
) -> Array:
    if static(kind, "the kind") not in (None, "sort", "table"):
        refuse(f"the kind '{kind}' is not supported", "leave it out")
    known = sort(test_elements, None)
    whole = np.asarray(element).dtype.kind in "ib" and known.dtype.kind in "ib"
    if kind == "table" and not whole:
        refuse("the kind 'table' is only for integers and booleans", "leave it out")

    def is_known(x: Number, place: Number) -> Number:
        return np.not_equal(place < len(known) and known[place] == x, bool(invert))

    return np.asarray(elementwise(is_known, np.asarray(element), searchsorted(known, element)))


# Distinct values


@implements(np.unique)
def unique(
    ar: Array,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    if axis is not None and np.ndim(ar) != 1:
        refuse("np.unique along an axis is not supported", "sort the rows with np.lexsort, and compare neighbours")
    values = np.ravel(ar)
    order, n = argsort(values, 0 if axis is None else axis), len(values)
    starts, inverse, count = allocate((n + 1,), int), allocate((n,), int), 0
    for k in range(n):
        x, last = element(values, (element(order, (k,)),)), element(values, (element(order, (max(k - 1, 0),)),))
        set_element(starts, (count,), k)
        count += int((k == 0) | ((x != last) & ((last == last) | (not equal_nan))))
        set_element(inverse, (element(order, (k,)),), count - 1)
    set_element(starts, (count,), n)
    index = tabulate((max(count, 0),), lambda at: element(order, (element(starts, at),)))
    counts = tabulate(index.shape, lambda at: element(starts, (at[0] + 1,)) - element(starts, at))
    wanted = static((return_index, return_inverse, return_counts), "what np.unique returns")
    extras = [part for part, flag in zip((index, inverse.reshape(np.shape(ar)), counts), wanted, strict=False) if flag]
    return (values[index], *extras) if extras else values[index]
