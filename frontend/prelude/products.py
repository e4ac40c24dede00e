"""Products of vectors and matrices."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from adcc.frontend.prelude.common import (
    Array,
    DType,
    Indices,
    Number,
    Shape,
    deliver,
    for_each,
    in_batch,
    require_cast,
    require_shape,
)
from adcc.frontend.prelude.lanes import axis_last, last_axis_to
from adcc.frontend.prelude.reductions import is_short
from adcc.frontend.prelude.shapes import permuted
from adcc.frontend.prelude.views import require_rank
from adcc.frontend.primitives import (
    allocate,
    broadcast_shape,
    cast,
    element,
    is_static,
    matmul_into,
    numeric,
    refuse,
    result_type,
    strides,
    tabulate,
    tabulate_sums,
)
from adcc.frontend.registry import implements, method


def _sum_of(count: int, dtype: DType, term: Callable[[int], Number]) -> Number:
    total = cast(0, dtype)
    for k in range(count):
        total += term(k)
    return total


def _inner_extent(a: Array, b: Array) -> Any:
    n, m = a.shape[-1], b.shape[-min(b.ndim, 2)]
    require_shape(n == m, f"shapes {a.shape} and {b.shape} are not aligned for a product: {n} != {m}")
    return m if is_static(m) else n


@implements(np.matmul)
def matmul(a: Array, b: Array, /, out: Array | None = None, *, dtype: DType = None) -> Array:
    a, b = numeric(a), numeric(b)
    if not (a.shape and b.shape):
        refuse("a matrix product needs arrays with at least one axis", "multiply by a number with *")
    if dtype is not None:
        require_cast(result_type(a, b), np.dtype(dtype), "same_kind")
        a, b = np.asarray(a, dtype), np.asarray(b, dtype)
    count, dtype = _inner_extent(a, b), result_type(a, b)
    if a.ndim == b.ndim == 1:
        result = _sum_of(count, dtype, lambda k: element(a, (k,)) * element(b, (k,)))
    elif b.ndim == 1:
        result = _times_vector(a, b, count, dtype)
    elif a.ndim == 1:
        result = _times_vector(permuted(b, (*range(b.ndim - 2), b.ndim - 1, b.ndim - 2)), a, count, dtype)
    else:
        result = _times_matrix(a, b, count, dtype)
    return deliver(result, out)


def _times_vector(a: Array, v: Array, count: int, dtype: DType) -> Array:
    step = strides(a)[-2]
    if is_static(step) and step == 1 and dtype.kind == "f" and not (is_short(count) or is_short(a.shape[-2])):
        # The columns lie together in memory, so add multiples of them.
        return tabulate_sums(a.shape[:-1], dtype, (count,), lambda k, at: element(a, at + k) * element(v, k))
    return tabulate(a.shape[:-1], lambda at: _sum_of(count, dtype, lambda k: element(a, (*at, k)) * element(v, (k,))))


def _times_matrix(a: Array, b: Array, count: int, dtype: DType) -> Array:
    batch = broadcast_shape(a.shape[:-2], b.shape[:-2])
    shape = (*batch, a.shape[-2], b.shape[-1])

    def entry(at: Indices) -> Number:
        *outer, row, column = at
        left, right = in_batch(a.shape[:-2], outer, batch), in_batch(b.shape[:-2], outer, batch)
        return _sum_of(count, dtype, lambda k: element(a, (*left, row, k)) * element(b, (*right, k, column)))

    if dtype.kind != "f" or is_short(count) or is_short(b.shape[-1]):
        return tabulate(shape, entry)
    result = allocate(shape, dtype)
    multiply_each(np.asarray(a, dtype), np.asarray(b, dtype), result, batch)
    return result


def multiply_each(a: Array, b: Array, result: Array, batch: Shape) -> None:
    def multiply(at: Indices) -> None:
        matmul_into(a[in_batch(a.shape[:-2], at, batch)], b[in_batch(b.shape[:-2], at, batch)], result[at])

    for_each(batch, multiply)


@implements(np.dot)
@method("dot")
def dot(a: Array, b: Array, out: Array | None = None) -> Array:
    a, b = numeric(a), numeric(b)
    if not (a.shape and b.shape):
        return deliver(np.multiply(a, b, dtype=np.result_type(a.dtype, b.dtype)), out)
    if a.ndim == 1 or b.ndim <= 2:
        return matmul(a, b, out)
    count, dtype, split = _inner_extent(a, b), result_type(a, b), a.ndim - 1

    def entry(at: Indices) -> Number:
        return _sum_of(count, dtype, lambda k: element(a, (*at[:split], k)) * element(b, (*at[split:-1], k, at[-1])))

    return deliver(tabulate((*a.shape[:-1], *b.shape[:-2], b.shape[-1]), entry), out)


@implements(np.vecdot)
def vecdot(
    a: Array, b: Array, /, out: Array | None = None, *, axis: int = -1, keepdims: bool = False, dtype: DType = None
) -> Array:
    a, b = axis_last(numeric(a), axis), axis_last(numeric(b), axis)
    require_shape(a.shape[-1] == b.shape[-1], f"the vectors have different lengths, {a.shape[-1]} and {b.shape[-1]}")
    dtype = result_type(a, b) if dtype is None else dtype
    result = np.sum(np.multiply(a, b, dtype=dtype), -1, dtype, keepdims=keepdims)
    return deliver(last_axis_to(result, axis) if keepdims else result, out)


if hasattr(np, "matvec"):  # from NumPy 2.2

    @implements(np.matvec)
    def matvec(a: Array, v: Array, /, out: Array | None = None) -> Array:
        require_rank(numeric(a), 2, "np.matvec")
        return deliver(matmul(a, numeric(v)[..., :, None])[..., 0], out)

    @implements(np.vecmat)
    def vecmat(v: Array, a: Array, /, out: Array | None = None) -> Array:
        require_rank(numeric(a), 2, "np.vecmat")
        return deliver(matmul(numeric(v)[..., None, :], a)[..., 0, :], out)


@implements(np.outer)
def outer(a: Array, b: Array, out: Array | None = None) -> Array:
    return np.multiply(as_vector(a)[:, None], as_vector(b), out=out)


def as_vector(a: Array) -> Array:
    return numeric(a) if np.ndim(a) == 1 else np.ravel(a)


@implements(np.cross)
def cross(a: Array, b: Array, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None) -> Array:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = axis_last(numeric(a), axisa), axis_last(numeric(b), axisb)
    require_shape((a.shape[-1] == 3) & (b.shape[-1] == 3), "a cross product needs vectors of length 3")
    result = allocate((*broadcast_shape(a.shape[:-1], b.shape[:-1]), 3), result_type(a, b))
    for i, j, k in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        result[..., i] = a[..., j] * b[..., k] - a[..., k] * b[..., j]
    return last_axis_to(result, axisc)
