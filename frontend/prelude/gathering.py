"""Functions that read or write the elements at given indices, or under a mask."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from adcc.frontend.prelude.common import Array, Indices, axis_of, deliver, on_axis, require_shape, unravelled
from adcc.frontend.prelude.places import confined, ndindex
from adcc.frontend.prelude.views import in_line, replaced
from adcc.frontend.primitives import (
    as_index,
    element,
    elementwise,
    is_dense,
    may_overlap,
    numeric,
    offsets,
    refuse,
    require,
    select,
    set_element,
    strides,
    view,
    write_under,
)
from adcc.frontend.registry import attribute, implements, method
from adcc.frontend.values import Limit


def _positions(indices: Any, n: int, mode: str) -> Array:
    """For a subscript, which checks them."""
    if isinstance(indices, (tuple, list)):
        indices = np.asarray(indices, int)
    indices = numeric(indices)
    indices = indices.astype(int) if indices.dtype == bool else indices
    return indices if mode == "raise" else elementwise(lambda index: confined(index, n, mode), indices)


@implements(np.take)
@method("take")
def take(a: Array, indices: Array, axis: int | None = None, out: Array | None = None, mode: str = "raise") -> Array:
    if axis is None or np.ndim(a) == 0:
        return deliver(Flat(np.asarray(a))[_positions(indices, np.size(a), mode)], out)
    a, axis = np.asarray(a), axis_of(axis, np.ndim(a))
    taken = a[on_axis(axis, _positions(indices, a.shape[axis], mode))]
    return deliver(taken.copy() if np.ndim(indices) == 0 else taken, out)


@implements(np.put)
def put(a: Array, ind: Array, v: Array, mode: str = "raise") -> None:
    require(
        (a.size > 0) | (np.size(ind) == 0), IndexError, "cannot replace elements of an empty array", "OUT_OF_BOUNDS"
    )
    Flat(a)._assign(in_line(_positions(ind, a.size, mode)), v)


@method("put")
def put_method(a: Array, indices: Array, values: Array, mode: str = "raise") -> None:
    put(a, indices, values, mode)


def _paired(a: Array, indices: Array, axis: int) -> Indices:
    """The subscript that takes `indices` along one axis, and counts along the others."""
    if indices.ndim != a.ndim or indices.dtype.kind != "i":
        refuse("the indices must be integers, with the rank of the array", "add the axis with None or keepdims=True")
    counts = [np.arange(n)[replaced((None,) * a.ndim, k, slice(None))] for k, n in enumerate(a.shape)]
    return replaced(counts, axis_of(axis, a.ndim), indices)


@implements(np.take_along_axis)
def take_along_axis(arr: Array, indices: Array, axis: int | None = -1) -> Array:
    arr = in_line(arr) if axis is None else arr
    return arr[_paired(arr, indices, axis or 0)]


@implements(np.put_along_axis)
def put_along_axis(arr: Array, indices: Array, values: Array, axis: int | None) -> None:
    arr = arr.ravel() if axis is None else arr
    arr[_paired(arr, indices, axis or 0)] = values


@implements(np.compress)
def compress(condition: Array, a: Array, axis: int | None = None, out: Array | None = None) -> Array:
    if np.ndim(condition) != 1:
        refuse("the condition must be a vector", "use np.extract, or a mask as a subscript")
    return take(a, np.flatnonzero(condition), axis, out)


@method("compress")
def compress_method(a: Array, condition: Array, axis: int | None = None, out: Array | None = None) -> Array:
    return compress(condition, a, axis, out)


@implements(np.extract)
def extract(condition: Array, arr: Array) -> Array:
    return take(arr, np.flatnonzero(condition))


def _places_under(mask: Array, a: Array) -> Array:
    require_shape(np.size(mask) == a.size, "mask and data must be the same size")
    return np.flatnonzero(mask)


@implements(np.place)
def place(arr: Array, mask: Array, vals: Array) -> None:
    places = _places_under(mask, arr)
    require_shape((np.size(vals) > 0) | (len(places) == 0), "Cannot insert from an empty array!")
    in_turn = may_overlap(arr, vals) and _is_contiguous(arr) and _is_contiguous(vals)  # NumPy copies the others
    write_under(arr, mask, lambda: Flat(arr)._assign(places, vals, in_turn))


def _is_contiguous(a: Array) -> Any:
    return all(n == 1 or strides(a)[axis] == math.prod(a.shape[axis + 1 :]) for axis, n in enumerate(a.shape))


@implements(np.putmask)
def putmask(a: Array, /, mask: Array, values: Array) -> None:
    places = _places_under(mask, a)
    if np.size(values) > 0:
        put(a, places, take(values, places, mode="wrap"))


# `a.flat`

_USED = Limit("RuntimeError")


@attribute("flat")
def flat(a: Array) -> Flat:
    return Flat(np.asarray(a))


class Flat:
    """It has no position, so only one loop may go over it."""

    def __init__(self, base: Array) -> None:
        self.base, self.is_new = base, True

    def __len__(self) -> Any:
        return self.base.size

    def __iter__(self) -> Iterator[Any]:
        require(self.is_new, _USED, "this `flat` has been iterated over already: take `.flat` again")
        self.is_new = False
        a = self._array()
        return iter(a) if a.ndim == 1 else (element(a, at) for at in ndindex(a.shape))

    def __getitem__(self, key: Any) -> Array:
        a = self._array()
        if a.ndim == 1 and isinstance(key, slice):
            return a[key].copy()
        return a[self._subscript(key)]

    def __setitem__(self, key: Any, values: Array) -> None:
        write_under(self.base, key, lambda: self._assign(key, values, may_overlap(self.base, values)))

    def _assign(self, key: Any, values: Array, in_turn: bool = False) -> None:
        """The values are repeated or cut off to fit. With `in_turn`, each is read after the one before is written."""
        if np.size(values) == 0 and not isinstance(key, (int, np.integer)):
            return
        a = self._array()
        at = key if a.ndim == 1 and isinstance(key, slice) else self._subscript(key)
        if np.ndim(values) == 0:
            a[at] = values
        elif np.ndim(a[at]) == 0:
            refuse("one element cannot be set to a sequence", "give a number")
        elif in_turn:
            source = 0
            for offset in in_line(offsets(a, at)):
                set_element(view(a, (), (), offset), (), element(values, unravelled(source, values.shape)))
                source = select(source + 1 == values.size, 0, source + 1)
        else:
            a[at] = np.resize(values, a[at].shape)

    def __eq__(self, other: Any) -> Any:
        return self.copy() == other

    def __ne__(self, other: Any) -> Any:
        return self.copy() != other

    def copy(self) -> Array:
        return self.base.flatten()

    def _array(self) -> Array:
        """With one axis, if a view can have that."""
        return view(self.base, (self.base.size,)) if is_dense(self.base) else self.base

    def _subscript(self, key: Any) -> Indices:
        a = self._array()
        if isinstance(key, tuple) or key is None or key is ...:
            refuse("`flat` takes one integer, slice, array of integers or mask", "subscript the array itself")
        if a.ndim == 1:
            return (key,)
        if isinstance(key, slice) or np.asarray(key).dtype == bool:
            return unravelled(np.arange(a.size)[key], a.shape)

        def from_the_front(index: Any) -> Any:
            inside = (-a.size <= index) & (index < a.size)
            require(inside, IndexError, f"index {index} is out of bounds for size {a.size}", "OUT_OF_BOUNDS")
            return select(index < 0, as_index(index) + a.size, as_index(index))

        return unravelled(elementwise(from_the_front, key), a.shape)
