"""Views that move, add, drop, reverse or repeat axes, or that cut an array into parts."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.stride_tricks import sliding_window_view as _sliding_window_view

from adcc.frontend.prelude.common import (
    Array,
    Axes,
    Shape,
    as_tuple,
    axes_of,
    axis_of,
    extent,
    new_axes,
    on_axis,
    require_shape,
)
from adcc.frontend.prelude.shapes import permuted, picked
from adcc.frontend.primitives import (
    as_index,
    at_build_time,
    broadcast_shape,
    is_dense,
    is_static,
    numeric,
    read_only,
    refuse,
    require,
    select,
    size_of,
    static,
    strides,
    view,
)
from adcc.frontend.registry import attribute, implements, method


def replaced(values: Any, axis: int, *new: Any) -> Any:
    return (*values[:axis], *new, *values[axis + 1 :])


def narrowed(a: Array, axis: int, start: int, count: int) -> Array:
    """A slice along one axis that is known to be in bounds, so that nothing is clamped."""
    steps = strides(a)
    return view(a, replaced(a.shape, axis, count), steps, start * steps[axis])


def in_line(a: Array) -> Array:
    """The elements along one axis, for reading at once."""
    a = np.asarray(a)
    return a if a.ndim == 1 else view(a if is_dense(a) else a.copy(), (a.size,))


def require_rank(a: Array, least: int, name: str) -> None:
    if a.ndim < least:
        refuse(f"{name} needs an array of rank {least} or more, not {a.ndim}", "add axes with None or np.atleast_2d")


# The order of the axes


@implements(np.swapaxes)
@method("swapaxes")
def swapaxes(a: Array, axis1: int, axis2: int) -> Array:
    a = np.asarray(a)
    one, other = axis_of(axis1, a.ndim), axis_of(axis2, a.ndim)
    return permuted(a, replaced(replaced(tuple(range(a.ndim)), one, other), other, one))


@implements(np.matrix_transpose, np.linalg.matrix_transpose)
@attribute("mT")
def matrix_transpose(x: Array, /) -> Array:
    require_rank(numeric(x), 2, "a matrix transpose")
    return swapaxes(x, -1, -2)


def _order_after_move(rank: int, source: Axes, destination: Axes) -> Axes:
    sources, places = normalize_axis_tuple(source, rank), normalize_axis_tuple(destination, rank)
    if len(sources) != len(places):
        raise ValueError("`source` and `destination` must have the same number of axes")
    moved, staying = dict(zip(places, sources, strict=True)), (k for k in range(rank) if k not in sources)
    return tuple(moved[place] if place in moved else next(staying) for place in range(rank))


@implements(np.moveaxis)
def moveaxis(a: Array, source: Axes, destination: Axes) -> Array:
    a = np.asarray(a)
    order = at_build_time(_order_after_move, a.ndim, static(source, "the axis"), static(destination, "the axis"))
    return permuted(a, order)


@implements(np.rollaxis)
def rollaxis(a: Array, axis: int, start: int = 0) -> Array:
    source, before = axis_of(axis, a.ndim), a.ndim if static(start, "start") == a.ndim else axis_of(start, a.ndim)
    return moveaxis(a, source, before - (source < before))


# Axes of extent 1


@implements(np.squeeze)
@method("squeeze")
def squeeze(a: Array, axis: Axes = None) -> Array:
    if isinstance(a, np.generic):
        return squeeze(np.asarray(a), axis)[()]
    a = np.asarray(a)
    if axis is None:
        axis = [k for k, n in enumerate(a.shape) if (n == 1 if is_static(n) else is_static(n <= 1) and n <= 1)]
        for k, n in enumerate(a.shape):
            require_shape((k in axis) == (n == 1), "the rank is fixed at build time: tell squeeze() the `axis` to drop")
    dropped = axes_of(axis, a.ndim)
    for k in dropped:
        require_shape(a.shape[k] == 1, "cannot select an axis to squeeze out which has size not equal to one")
    kept = [k for k in range(a.ndim) if k not in dropped]
    return view(a, picked(a.shape, kept), picked(strides(a), kept))


@implements(np.expand_dims)
def expand_dims(a: Array, axis: Axes) -> Array:
    a = np.asarray(a)
    rank = a.ndim + len(as_tuple(axis))
    new = axes_of(as_tuple(axis), rank)
    return a[(*new_axes(new, rank), ...)]


def _raised(a: Array, rank: int) -> Array:
    a = np.asarray(a)
    return a if a.ndim >= rank else _raised(a[None], rank)


def _one_or_all(arrays: Any) -> Any:
    return arrays[0] if len(arrays) == 1 else tuple(arrays)


@implements(np.atleast_1d)
def atleast_1d(*arys: Array) -> Any:
    return _one_or_all([_raised(a, 1) for a in arys])


@implements(np.atleast_2d)
def atleast_2d(*arys: Array) -> Any:
    return _one_or_all([_raised(a, 2) for a in arys])


@implements(np.atleast_3d)
def atleast_3d(*arys: Array) -> Any:
    return _one_or_all([a[..., None] if a.ndim == 2 else a for a in [atleast_2d(a) for a in arys]])


# Reversed axes


def flipped(a: Array, axis: int) -> Array:
    steps = strides(a)
    return view(a, a.shape, replaced(steps, axis, -steps[axis]), (a.shape[axis] - 1) * steps[axis])


@implements(np.flip)
def flip(m: Array, axis: Axes = None) -> Array:
    m = np.asarray(m)
    for k in axes_of(axis, m.ndim):
        m = flipped(m, k)
    return m[()]


@implements(np.flipud)
def flipud(m: Array) -> Array:
    return flip(m, 0)


@implements(np.fliplr)
def fliplr(m: Array) -> Array:
    return flip(m, 1)


@implements(np.rot90)
def rot90(m: Array, k: int = 1, axes: Axes = (0, 1)) -> Array:
    m, turns = np.asarray(m), as_index(k) % 4
    first, second = axes_of(axes, m.ndim)
    if turns % 2 == 0:
        return m[...] if turns == 0 else flip(m, (first, second))
    return swapaxes(flip(m, second) if turns == 1 else flip(m, first), first, second)


# Views that show an element more than once


@implements(np.broadcast_shapes)
def broadcast_shapes(*args: Shape) -> Shape:
    return broadcast_shape(*[[extent(n) for n in as_tuple(shape)] for shape in args])


def stretched(a: Array, shape: Shape) -> Array:
    """`a` is known to broadcast to the shape."""
    new = len(shape) - a.ndim
    steps = [
        step if is_static(n == whole) and n == whole else select(n == 1, 0, step)
        for n, whole, step in zip(a.shape, shape[new:], strides(a), strict=True)
    ]
    return view(a, shape, (0,) * new + tuple(steps))


@implements(np.broadcast_to)
def broadcast_to(array: Array, shape: Shape) -> Array:
    a, wanted = np.asarray(array), tuple(extent(n) for n in as_tuple(shape))
    problem = f"an array of shape {a.shape} cannot be broadcast to the shape {wanted}"
    require_shape(a.ndim <= len(wanted), problem)
    for n, whole in zip(a.shape[::-1], wanted[::-1], strict=False):
        require_shape((n == whole) | (n == 1), problem)
    size_of(wanted)
    return read_only(stretched(a, wanted))


@implements(np.broadcast_arrays)
def broadcast_arrays(*args: Array) -> Any:
    given = [np.asarray(a) for a in args]
    shape = broadcast_shape(*[a.shape for a in given])
    return tuple(read_only(stretched(a, shape)) for a in given)


@implements(_sliding_window_view)
def sliding_window_view(x: Array, window_shape: Shape, axis: Axes = None, *, writeable: bool = False) -> Array:
    if static(writeable, "writeable"):
        refuse("windows that overlap cannot be written", "write to slices of the array in a loop")
    x, window = np.asarray(x), tuple(extent(n) for n in as_tuple(window_shape))
    axes = [axis_of(k, x.ndim) for k in (range(x.ndim) if axis is None else as_tuple(axis))]
    if len(axes) != len(window):
        refuse(f"the window has {len(window)} extents for {len(axes)} axes", "give one extent for each `axis`")
    shape = x.shape
    for k, n in zip(axes, window, strict=True):
        require_shape(n <= shape[k], "window shape cannot be larger than input array shape")
        shape = replaced(shape, k, shape[k] - n + 1)
    return read_only(view(x, shape + window, strides(x) + picked(strides(x), axes)))


# Parts


@implements(np.array_split)
def array_split(ary: Array, indices_or_sections: Any, axis: int = 0) -> Any:
    a, cuts = np.asarray(ary), indices_or_sections
    axis = axis_of(axis, a.ndim)
    if isinstance(cuts, (tuple, list, range)) or np.ndim(cuts):
        bounds = [0, *[as_index(cut) for cut in cuts], a.shape[axis]]
        return [a[on_axis(axis, slice(bounds[k], bounds[k + 1]))] for k in range(len(cuts) + 1)]
    require(int(cuts) > 0, ValueError, "number sections must be larger than 0.")
    size, longer = divmod(a.shape[axis], int(cuts))
    return [narrowed(a, axis, k * size + min(k, longer), size + (k < longer)) for k in range(int(cuts))]


@implements(np.split)
def split(ary: Array, indices_or_sections: Any, axis: int = 0) -> Any:
    a, cuts = np.asarray(ary), indices_or_sections
    axis = axis_of(axis, a.ndim)
    if isinstance(cuts, (tuple, list, range)) or np.ndim(cuts):
        return array_split(a, cuts, axis)
    require_shape(a.shape[axis] % cuts == 0, "array split does not result in an equal division")
    require(int(cuts) > 0, ValueError, "number sections must be larger than 0.")
    size = a.shape[axis] // int(cuts)
    return [narrowed(a, axis, k * size, size) for k in range(int(cuts))]


@implements(np.hsplit)
def hsplit(ary: Array, indices_or_sections: Any) -> Any:
    return split(ary, indices_or_sections, 1 if np.ndim(ary) > 1 else 0)


@implements(np.vsplit)
def vsplit(ary: Array, indices_or_sections: Any) -> Any:
    require_rank(numeric(ary), 2, "np.vsplit")
    return split(ary, indices_or_sections, 0)


@implements(np.dsplit)
def dsplit(ary: Array, indices_or_sections: Any) -> Any:
    return split(ary, indices_or_sections, 2)


@implements(np.unstack)
def unstack(x: Array, /, *, axis: int = 0) -> Any:
    return tuple(moveaxis(x, axis, 0))


@implements(np.trim_zeros)
def trim_zeros(filt: Array, trim: str = "fb") -> Array:
    if not isinstance(filt, np.ndarray) or filt.ndim != 1 or trim.lower() not in ("fb", "bf", "f", "b"):
        refuse("np.trim_zeros is supported for the ends 'f' and 'b' of a vector", "slice the array")
    start, stop = 0, len(filt)
    while "f" in trim.lower() and start < stop and filt[start] == 0:
        start += 1
    while "b" in trim.lower() and start < stop and filt[stop - 1] == 0:
        stop -= 1
    return filt[start:stop]
