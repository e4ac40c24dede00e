"""New arrays that repeat or rotate the elements of one."""

from __future__ import annotations

import numpy as np

from adcc.frontend.prelude.common import Array, Axes, Shape, as_tuple, axis_of, extent, on_axis, require_shape
from adcc.frontend.prelude.views import in_line, narrowed, replaced
from adcc.frontend.primitives import allocate, as_index, copy_into, element, is_static, refuse, size_of, tabulate, view
from adcc.frontend.registry import implements, method


@implements(np.tile)
def tile(A: Array, reps: Shape) -> Array:
    counts = tuple(extent(n) for n in as_tuple(reps))
    a = np.array(A, copy=None, ndmin=len(counts))
    pairs = list(zip((1,) * (a.ndim - len(counts)) + counts, a.shape, strict=True))
    copies = tabulate([n for pair in pairs for n in pair], lambda at: element(a, at[1::2]))
    return view(copies, [extent(size_of(pair)) for pair in pairs])


@implements(np.repeat)
@method("repeat")
def repeat(a: Array, repeats: Array, axis: int | None = None) -> Array:
    a = in_line(a) if axis is None else np.atleast_1d(a)
    axis = axis_of(axis or 0, a.ndim)
    length = a.shape[axis]
    if np.ndim(repeats) == 0:
        count = extent(repeats)
        copies = tabulate(replaced(a.shape, axis, length, count), lambda at: element(a, replaced(at, axis + 1)))
        return view(copies, replaced(a.shape, axis, extent(size_of((length, count)))))
    counts, total = np.broadcast_to(repeats, length), 0
    for count in counts:
        total = extent(total + extent(np.int64(count) if count.dtype == bool else count))
    sources, start = allocate((total,), int), 0
    for k, count in enumerate(counts):
        copy_into(narrowed(sources, 0, start, int(count)), k)
        start += int(count)
    return a[on_axis(axis, sources)]


@implements(np.resize)
def resize(a: Array, new_shape: Shape) -> Array:
    line, shape = in_line(a), [extent(n) for n in as_tuple(new_shape)]
    if len(line) == 0:
        return np.zeros(shape, line.dtype)
    return view(tile(line, -(-size_of(shape) // len(line))), shape)


@implements(np.roll)
def roll(a: Array, shift: Shape, axis: Axes = None) -> Array:
    a = np.asarray(a)
    if axis is None and a.ndim != 1:
        return view(roll(in_line(a), shift, 0), a.shape)
    shifts, axes = as_tuple(shift), as_tuple(0 if axis is None else axis)
    if not is_static(len(shifts)):
        refuse("the number of shifts must be known at build time", "give a tuple, with one shift for each axis")
    count = len(axes) if len(shifts) == 1 else len(shifts)
    require_shape(len(axes) in (1, count), f"{len(shifts)} shifts do not match {len(axes)} axes")
    totals = (0,) * a.ndim
    for k in range(count):
        place = axis_of(axes[k % len(axes)], a.ndim)
        totals = replaced(totals, place, totals[place] + as_index(shifts[k % len(shifts)]))
    result = allocate(a.shape, a.dtype)
    _rotate_into(result, a, totals, 0)
    return result


def _rotate_into(target: Array, source: Array, shifts: Shape, axis: int) -> None:
    """Two blocks change places along each axis, so no element's index is wrapped."""
    if axis == source.ndim:
        copy_into(target, source)
    elif is_static(shifts[axis]) and shifts[axis] == 0:
        _rotate_into(target, source, shifts, axis + 1)
    else:
        n = source.shape[axis]
        tail = _wrapped(shifts[axis], n)
        for start, origin, count in ((0, n - tail, tail), (tail, 0, n - tail)):
            _rotate_into(narrowed(target, axis, start, count), narrowed(source, axis, origin, count), shifts, axis + 1)


def _wrapped(shift: int, n: int) -> int:
    """From 0 to `n`. The step of a stencil needs no division."""
    if is_static(shift) and abs(shift) == 1:
        return min(1, n) if shift > 0 else n - min(1, n)
    return shift % max(n, 1)
