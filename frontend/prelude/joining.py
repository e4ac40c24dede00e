"""New arrays that are put together from others. Each part is copied by loops of its own, which vectorise."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from adcc.frontend.prelude.common import Array, DType, Shape, axis_of, is_python, on_axis, require_cast, require_shape
from adcc.frontend.prelude.views import atleast_1d, atleast_2d, atleast_3d, in_line, narrowed, replaced
from adcc.frontend.primitives import (
    allocate,
    as_index,
    at_build_time,
    copy_into,
    has_fixed_length,
    may_overlap,
    refuse,
    require,
    select,
    strides,
    view,
)
from adcc.frontend.registry import implements


def _specimens(items: Any) -> Any:
    """Enough of the items to show all their types."""
    mixed = isinstance(items, (tuple, list)) and has_fixed_length(items)
    return items if mixed else (items[0],)


def _common_dtype(arrays: Any, out: Array | None, dtype: DType, casting: str, weak: bool = False) -> DType:
    """With `weak`, Python's scalars give their kind but not their width."""
    if out is not None and dtype is not None:
        refuse("`out` and `dtype` cannot both be given", "leave out `dtype`")
    kinds = [type(item)() if weak and is_python(item) else np.asarray(item).dtype for item in _specimens(arrays)]
    common = at_build_time(np.result_type, *kinds)
    wanted = out.dtype if out is not None else common if dtype is None else np.dtype(dtype)
    for kind in kinds:
        require_cast(at_build_time(np.result_type, kind, wanted) if is_python(kind) else kind, wanted, casting)
    return wanted


def _require_some(arrays: Any) -> None:
    require(len(arrays) > 0, ValueError, "need at least one array to concatenate")


def _room(shape: Shape, dtype: DType, out: Array | None) -> Array:
    if out is None:
        return allocate(shape, dtype)
    require_shape(out.shape == shape, f"the result has the shape {shape}, but `out` has {out.shape}")
    return out


def _fill(place: Array, part: Array, out: Array | None) -> None:
    """As in NumPy, a part that overlaps `out` is read after those before it have been written."""
    copy_into(place, part.copy() if may_overlap(part, out) else part)


def joined(arrays: Any, prepare: Callable[[Any], Array], axis: int, dtype: DType, out: Array | None = None) -> Array:
    """`prepare` makes each item an array. A list of run-time length is prepared twice, which saves storing another."""
    if isinstance(arrays, (tuple, list)) and has_fixed_length(arrays):
        arrays, prepare = [prepare(item) for item in arrays], lambda part: part
    first = prepare(arrays[0])
    if first.ndim == 0:
        refuse("zero-dimensional arrays cannot be concatenated", "put numbers in brackets, or use np.hstack")
    axis, total = axis_of(axis, first.ndim), 0
    for item in arrays:
        shape = prepare(item).shape
        problem = f"arrays of the shapes {first.shape} and {shape} cannot be joined along axis {axis}"
        require_shape(len(shape) == first.ndim, problem)
        for k in (*range(axis), *range(axis + 1, first.ndim)):
            require_shape(shape[k] == first.shape[k], problem)
        total += shape[axis]
    result, start = _room(replaced(first.shape, axis, total), dtype, out), 0
    for item in arrays:
        part = prepare(item)
        _fill(narrowed(result, axis, start, part.shape[axis]), part, out)
        start += part.shape[axis]
    return result


def _stacked(arrays: Any, prepare: Callable[[Any], Array], axis: int, dtype: DType, casting: str) -> Array:
    _require_some(arrays)
    return joined(arrays, prepare, axis, _common_dtype(arrays, None, dtype, casting))


@implements(np.concatenate)
def concatenate(
    arrays: Any, /, axis: int | None = 0, out: Array | None = None, *, dtype: DType = None, casting: str = "same_kind"
) -> Array:
    _require_some(arrays)
    dtype = _common_dtype(arrays, out, dtype, casting, weak=True)
    return joined(arrays, in_line if axis is None else np.asarray, axis or 0, dtype, out)


@implements(np.stack)
def stack(
    arrays: Any, axis: int = 0, out: Array | None = None, *, dtype: DType = None, casting: str = "same_kind"
) -> Array:
    _require_some(arrays)
    shape = np.shape(arrays[0])
    axis = axis_of(axis, len(shape) + 1)
    result = _room((*shape[:axis], len(arrays), *shape[axis:]), _common_dtype(arrays, out, dtype, casting), out)
    steps = strides(result)
    for k, item in enumerate(arrays):
        require_shape(np.shape(item) == shape, f"arrays of the shapes {shape} and {np.shape(item)} cannot be stacked")
        _fill(view(result, shape, replaced(steps, axis), k * steps[axis]), item, out)
    return result


@implements(np.hstack)
def hstack(tup: Any, *, dtype: DType = None, casting: str = "same_kind") -> Array:
    _require_some(tup)
    return _stacked(tup, atleast_1d, 1 if np.ndim(tup[0]) > 1 else 0, dtype, casting)


@implements(np.vstack)
def vstack(tup: Any, *, dtype: DType = None, casting: str = "same_kind") -> Array:
    return _stacked(tup, atleast_2d, 0, dtype, casting)


@implements(np.dstack)
def dstack(tup: Any) -> Array:
    return _stacked(tup, atleast_3d, 2, None, "same_kind")


@implements(np.column_stack)
def column_stack(tup: Any) -> Array:
    return _stacked(tup, lambda a: atleast_2d(a).T if np.ndim(a) < 2 else np.asarray(a), 1, None, "same_kind")


@implements(np.append)
def append(arr: Array, values: Array, axis: int | None = None) -> Array:
    return concatenate((np.asarray(arr), np.asarray(values)), axis)


# Nested lists of blocks


def _depth_and_rank(blocks: Any) -> tuple[int, int]:
    if isinstance(blocks, tuple):
        refuse("np.block arranges its blocks by lists, not tuples", "write [...] in place of (...)")
    if not isinstance(blocks, list):
        return 0, np.ndim(blocks)
    _require_some(blocks)
    depths, ranks = zip(*[_depth_and_rank(inner) for inner in _specimens(blocks)], strict=True)
    if min(depths) != max(depths):
        refuse("the blocks lie at different depths in their lists", "put each row of blocks in brackets")
    return depths[0] + 1, max(ranks)


def _assembled(blocks: Any, depth: int, rank: int) -> Array:
    if depth == 0:
        return np.array(blocks, copy=None, ndmin=rank)
    return concatenate([_assembled(inner, depth - 1, rank) for inner in blocks], -depth)


@implements(np.block)
def block(arrays: Any) -> Array:
    depth, rank = _depth_and_rank(arrays)
    return _assembled(arrays, depth, max(depth, rank)) if depth else np.array(arrays)


# Items more or fewer


def _checked(index: Any, length: int, axis: int, last: int) -> Any:
    """Counted from the front."""
    message = f"index {index} is out of bounds for axis {axis} with size {length}"
    require((-length <= index) & (index <= last), IndexError, message, "OUT_OF_BOUNDS")
    return select(index < 0, as_index(index) + length, as_index(index))


def _array_and_axis(arr: Array, axis: int | None) -> tuple[Array, int]:
    return (in_line(arr), 0) if axis is None else (np.asarray(arr), axis_of(axis, np.ndim(arr)))


def _parted(a: Array, axis: int, place: int, removed: int, added: int) -> Array:
    """A copy, with unset layers in the place of others."""
    rest = a.shape[axis] - place - removed
    result = allocate(replaced(a.shape, axis, a.shape[axis] - removed + added), a.dtype)
    copy_into(narrowed(result, axis, 0, place), narrowed(a, axis, 0, place))
    copy_into(narrowed(result, axis, place + added, rest), narrowed(a, axis, place + removed, rest))
    return result


@implements(np.delete)
def delete(arr: Array, obj: Any, axis: int | None = None) -> Array:
    a, axis = _array_and_axis(arr, axis)
    length = a.shape[axis]
    if isinstance(obj, (int, np.integer)) and not isinstance(obj, bool):
        return _parted(a, axis, _checked(obj, length, axis, length - 1), 1, 0)
    if not isinstance(obj, slice) and np.asarray(obj).dtype == bool:
        require_shape(np.shape(obj) == (length,), f"the mask must have the shape ({length},), not {np.shape(obj)}")
    kept = np.ones(length, bool)
    kept[obj if isinstance(obj, slice) else (obj,)] = False
    return a[on_axis(axis, kept)]


@implements(np.insert)
def insert(arr: Array, obj: Any, values: Array, axis: int | None = None) -> Array:
    a, axis = _array_and_axis(arr, axis)
    length, values = a.shape[axis], np.array(values, a.dtype, copy=None, ndmin=a.ndim)
    if isinstance(obj, (int, np.integer)) and not isinstance(obj, bool):
        return _inserted_together(a, axis, obj, np.moveaxis(values, 0, axis))
    places = np.arange(length)[obj] if isinstance(obj, slice) else np.asarray(obj)
    if places.ndim != 1:
        refuse("the places of np.insert must be an integer or a vector", "convert them with int() or ravel()")
    places = np.flatnonzero(places) if places.dtype == bool else places
    if len(places) == 1:
        return _inserted_together(a, axis, places[0], values)
    # A counting sort: what goes to one place keeps its order, and comes before the layer that was there.
    before, targets = np.zeros(length + 1, int), np.empty(len(places), int)
    for k, place in enumerate(places):
        targets[k] = before[_checked(place, length, axis, length)]
        before[_checked(place, length, axis, length)] += 1
    moved = np.cumsum(before) + np.arange(length + 1)
    targets += (moved - before)[np.where(places < 0, places + length, places)]
    result = allocate(replaced(a.shape, axis, length + len(places)), a.dtype)
    result[on_axis(axis, targets)] = values
    result[on_axis(axis, moved[:length])] = a
    return result


def _inserted_together(a: Array, axis: int, index: Any, values: Array) -> Array:
    place = _checked(index, a.shape[axis], axis, a.shape[axis])
    result = _parted(a, axis, place, 0, values.shape[axis])
    narrowed(result, axis, place, values.shape[axis])[...] = values
    return result
