"""Diagonals and triangles."""

from __future__ import annotations

from typing import Any

import numpy as np

from adcc.frontend.prelude.common import Array, DType, axis_of, require_shape
from adcc.frontend.prelude.shapes import picked
from adcc.frontend.prelude.views import in_line, narrowed, require_rank
from adcc.frontend.primitives import (
    allocate,
    as_extent,
    as_index,
    at_build_time,
    cast,
    copy_into,
    element,
    is_static,
    read_only,
    refuse,
    select,
    strides,
    tabulate,
    view,
)
from adcc.frontend.registry import implements, method
from adcc.ir.intervals import MAX_SIZE

_TABLED = 8  # up to this constant size, the indices of a triangle are constants too


def _offset(k: int) -> int:
    """Of a diagonal. Those further out are no different, but sums with them could wrap."""
    return max(min(as_index(k), MAX_SIZE), -MAX_SIZE)


def _diagonal(a: Array, offset: int, rows: int, columns: int) -> Array:
    row, column, steps = max(-_offset(offset), 0), max(_offset(offset), 0), strides(a)
    count = max(min(a.shape[rows] - row, a.shape[columns] - column), 0)
    others = [k for k in range(a.ndim) if k not in (rows, columns)]
    start = row * steps[rows] + column * steps[columns]
    return view(a, (*picked(a.shape, others), count), (*picked(steps, others), steps[rows] + steps[columns]), start)


@implements(np.diagonal)
@method("diagonal")
def diagonal(a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    a = np.asarray(a)
    require_rank(a, 2, "a diagonal")
    rows, columns = axis_of(axis1, a.ndim), axis_of(axis2, a.ndim)
    if rows == columns:
        refuse("axis1 and axis2 cannot be the same", "name two axes")
    return read_only(_diagonal(a, offset, rows, columns))


@implements(np.linalg.diagonal)
def last_diagonal(x: Array, /, *, offset: int = 0) -> Array:
    return diagonal(x, offset, -2, -1)


@implements(np.diag)
def diag(v: Array, k: int = 0) -> Array:
    v = np.asarray(v)
    if v.ndim not in (1, 2):
        refuse(f"np.diag needs a vector or a matrix, not an array of rank {v.ndim}", "use np.diagonal or np.diagflat")
    return diagflat(v, k) if v.ndim == 1 else diagonal(v, k)


@implements(np.diagflat)
def diagflat(v: Array, k: int = 0) -> Array:
    line, k = in_line(v), _offset(k)
    result = np.zeros((len(line) + max(k, -k),) * 2, line.dtype)
    copy_into(narrowed(_diagonal(result, k, 0, 1), 0, 0, len(line)), line)
    return result


@implements(np.fill_diagonal)
def fill_diagonal(a: Array, val: Array, wrap: bool = False) -> None:
    require_rank(a, 2, "np.fill_diagonal")
    if a.ndim > 2:
        _require_cube(a)
    if a.ndim == 2 and wrap:
        a.flat[:: a.shape[1] + 1] = val
    else:
        view(a, (min(a.shape),), (sum(strides(a)),)).flat[:] = val


def _require_cube(a: Array) -> None:
    require_shape(a.shape == a.shape[:1] * a.ndim, "All dimensions of input must be of equal length")


@implements(np.diag_indices)
def diag_indices(n: int, ndim: int = 2) -> Any:
    return (np.arange(n),) * ndim


@implements(np.diag_indices_from)
def diag_indices_from(arr: Array) -> Any:
    require_rank(arr, 2, "np.diag_indices_from")
    _require_cube(arr)
    return diag_indices(len(arr), arr.ndim)


# Triangles


@implements(np.tri)
def tri(N: int, M: int | None = None, k: int = 0, dtype: DType = float) -> Array:
    shape = max(as_index(N), 0), max(as_index(N if M is None else M), 0)
    return tabulate(shape, lambda at: cast(at[1] <= at[0] + _offset(k), dtype))


def _triangle(m: Array, is_kept: Any) -> Array:
    m = np.asarray(m)
    require_rank(m, 1, "a triangle")
    m = np.broadcast_to(m, m.shape * 2) if m.ndim == 1 else m
    return tabulate(m.shape, lambda at: select(is_kept(at[-1] - at[-2]), element(m, at), cast(0, m.dtype)))


@implements(np.tril)
def tril(m: Array, k: int = 0) -> Array:
    return _triangle(m, lambda offset: offset <= k)


@implements(np.triu)
def triu(m: Array, k: int = 0) -> Array:
    return _triangle(m, lambda offset: offset >= k)


def _triangle_indices(function: Any, n: int, k: int, m: int | None) -> Any:
    n, k, m = as_extent(max(n, 0)), _offset(k), as_extent(max(n if m is None else m, 0))
    if is_static((n, k, m)) and max(n, m) <= _TABLED:
        return tuple(indices.copy() for indices in at_build_time(function, n, k, m))

    def span(row: int) -> tuple[int, int]:
        if function is np.tril_indices:
            return 0, min(max(row + k + 1, 0), m)
        first = min(max(row + k, 0), m)
        return first, m - first

    total = 0
    for row in range(n):
        total = as_extent(total + span(row)[1])
    rows, columns, start = allocate((total,), int), allocate((total,), int), 0
    for row in range(n):
        first, count = span(row)
        copy_into(narrowed(rows, 0, start, count), row)
        copy_into(narrowed(columns, 0, start, count), first + np.arange(count))
        start += count
    return rows, columns


@implements(np.tril_indices)
def tril_indices(n: int, k: int = 0, m: int | None = None) -> Any:
    return _triangle_indices(np.tril_indices, n, k, m)


@implements(np.triu_indices)
def triu_indices(n: int, k: int = 0, m: int | None = None) -> Any:
    return _triangle_indices(np.triu_indices, n, k, m)


@implements(np.tril_indices_from)
def tril_indices_from(arr: Array, k: int = 0) -> Any:
    require_shape(arr.ndim == 2, "input array must be 2-d")
    return tril_indices(arr.shape[0], k, arr.shape[1])


@implements(np.triu_indices_from)
def triu_indices_from(arr: Array, k: int = 0) -> Any:
    require_shape(arr.ndim == 2, "input array must be 2-d")
    return triu_indices(arr.shape[0], k, arr.shape[1])
