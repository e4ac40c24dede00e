"""Arrays seen as lanes: the vectors that lie along one axis, or along several taken as one."""

from __future__ import annotations

import math

from adcc.frontend.prelude.common import Array, Axes, axis_of
from adcc.frontend.prelude.reductions import split
from adcc.frontend.prelude.shapes import permuted
from adcc.frontend.primitives import is_dense, strides, view


def axis_last(a: Array, axis: int) -> Array:
    place = axis_of(axis, a.ndim)
    return permuted(a, (*range(place), *range(place + 1, a.ndim), place))


def last_axis_to(a: Array, axis: int) -> Array:
    place, last = axis_of(axis, a.ndim), a.ndim - 1
    return permuted(a, (*range(place), last, *range(place, last)))


def merged(a: Array, start: int, stop: int) -> Array:
    """With the axes from `start` up to `stop` as one. It may be a copy, so it is only for reading."""
    if stop - start == 1:
        return a
    if stop > start and not is_dense(a):
        a = a.copy()
    shape = (*a.shape[:start], math.prod(a.shape[start:stop]), *a.shape[stop:])
    return view(a, shape, (*strides(a)[:start], strides(a)[stop - 1] if stop > start else 0, *strides(a)[stop:]))


def lanes_of(a: Array, axis: Axes) -> Array:
    """With the axes to reduce as one, which comes last. It is only for reading."""
    moved, kept, _ = split(a, axis)
    return merged(moved, len(kept), a.ndim)
