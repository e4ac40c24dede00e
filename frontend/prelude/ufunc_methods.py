"""The methods of ufuncs."""

from __future__ import annotations

from typing import Any

import numpy as np

from adcc.frontend.prelude.common import (
    Array,
    Axes,
    DType,
    Indices,
    Number,
    axes_of,
    axis_of,
    deliver,
    for_each,
    require_shape,
)
from adcc.frontend.prelude.lanes import lanes_of
from adcc.frontend.prelude.reductions import finish, is_everywhere, masked, running, total_dtype
from adcc.frontend.primitives import (
    add_to_element,
    at_build_time,
    cast,
    element,
    offsets,
    refuse,
    require,
    select,
    set_element,
    tabulate,
    view,
)
from adcc.frontend.registry import implements

_REDUCTIONS: dict[np.ufunc, Any] = {np.add: np.sum, np.multiply: np.prod}
_EXTREMES: dict[np.ufunc, Any] = {np.maximum: np.max, np.minimum: np.min}


def _require_binary(ufunc: np.ufunc, name: str) -> None:
    if ufunc.nin != 2 or ufunc.nout != 1 or ufunc.signature is not None:
        refuse(f"np.{ufunc.__name__} has no {name}()", "use a ufunc that takes two numbers and gives one")


def _loop_dtype(ufunc: Any, given: DType, wanted: DType) -> DType:
    return ufunc.reduce(np.ones(1, given), dtype=wanted).dtype


def _dtype(ufunc: np.ufunc, a: Array, dtype: DType, out: Array | None) -> DType:
    """Of the running result, as NumPy chooses it."""
    if ufunc in _REDUCTIONS:
        return total_dtype(a, dtype, out)
    given = a.dtype if out is None else np.result_type(a.dtype, out.dtype)
    return at_build_time(_loop_dtype, ufunc, given, dtype)


@implements(np.ufunc.outer)
def outer(ufunc: np.ufunc, a: Array, b: Array, /, **keywords: Any) -> Array:
    _require_binary(ufunc, "outer")
    a, b = np.asarray(a), np.asarray(b)
    return ufunc(a[(..., *(None,) * b.ndim)], b, **keywords)


@implements(np.ufunc.reduce)
def reduce(
    ufunc: np.ufunc,
    array: Array,
    axis: Axes = 0,
    dtype: DType = None,
    out: Array | None = None,
    keepdims: bool = False,
    initial: Number | None = None,
    where: Array = True,
) -> Array:
    _require_binary(ufunc, "reduce")
    a = np.asarray(array)
    axis, dtype = axis if a.ndim else None, _dtype(ufunc, a, dtype, out)
    initial = ufunc.identity if initial is None else initial
    if ufunc in _REDUCTIONS:
        return _REDUCTIONS[ufunc](a, axis, dtype, out, keepdims, initial, where)
    a = np.asarray(a, dtype)
    if ufunc in _EXTREMES:
        return _EXTREMES[ufunc](a, axis, out, keepdims, initial, where)
    if len(axes_of(axis, a.ndim)) > 1 and ufunc.identity is None and ufunc not in (np.fmax, np.fmin):
        refuse(f"the order of the terms matters to np.{ufunc.__name__}", "reduce along one axis at a time")
    if initial is None and not is_everywhere(where):
        refuse(f"np.{ufunc.__name__}.reduce with `where` needs a value to start from", "give `initial`")
    mask = None if is_everywhere(where) else lanes_of(masked(np.ones(a.shape, bool), where, False), axis)
    return finish(_fold_lanes(ufunc, lanes_of(a, axis), mask, initial), a, axis, out, keepdims)


def _fold_lanes(ufunc: np.ufunc, lanes: Array, mask: Array | None, initial: Number | None) -> Array:
    if initial is None:
        message = f"zero-size array to reduction operation {ufunc.__name__} which has no identity"
        require_shape(lanes.shape[-1] > 0, message)

    def total(at: Indices) -> Number:
        result = element(lanes, (*at, 0)) if initial is None else cast(initial, lanes.dtype)
        for k in range(int(initial is None), lanes.shape[-1]):
            following = ufunc(result, element(lanes, (*at, k)))
            result = following if mask is None else select(element(mask, (*at, k)), following, result)
        return result

    return tabulate(lanes.shape[:-1], total) if lanes.ndim > 1 else total(())


@implements(np.ufunc.accumulate)
def accumulate(ufunc: np.ufunc, array: Array, axis: int = 0, dtype: DType = None, out: Array | None = None) -> Array:
    _require_binary(ufunc, "accumulate")
    a = np.asarray(array)
    return deliver(running(ufunc, a, axis_of(axis, a.ndim), _dtype(ufunc, a, dtype, out)), out)


@implements(np.ufunc.reduceat)
def reduceat(
    ufunc: np.ufunc, array: Array, indices: Array, axis: int = 0, dtype: DType = None, out: Array | None = None
) -> Array:
    _require_binary(ufunc, "reduceat")
    a, starts = np.asarray(array), np.asarray(indices)
    if starts.ndim != 1 or starts.dtype.kind != "i":
        refuse("reduceat() needs a vector of integers as its indices", "convert them with astype(int)")
    axis, dtype = axis_of(axis, a.ndim), _dtype(ufunc, a, dtype, out)
    n, count = a.shape[axis], len(starts)
    for start in starts:
        require((start >= 0) & (start < n), IndexError, f"index {start} is outside [0, {n})", "OUT_OF_BOUNDS")

    def total(at: Indices) -> Number:
        before, piece, after = at[:axis], at[axis], at[axis + 1 :]
        start, stop = element(starts, (piece,)), element(starts, (piece + 1,)) if piece + 1 < count else n
        result = cast(element(a, (*before, start, *after)), dtype)
        for k in range(start + 1, stop):
            result = ufunc(result, cast(element(a, (*before, k, *after)), dtype))
        return result

    return deliver(tabulate((*a.shape[:axis], count, *a.shape[axis + 1 :]), total), out)


@implements(np.ufunc.at)
def at(ufunc: np.ufunc, a: Array, indices: Any, b: Array | None = None, /) -> None:
    if not isinstance(a, np.ndarray) or ufunc.nin != 1 + (b is not None):
        refuse(f"np.{ufunc.__name__}.at does not take these arguments", "give an array, indices and any second operand")
    places = offsets(a, indices)
    others = () if b is None else (np.broadcast_to(b, places.shape).copy(),)  # which may overlap `a`
    is_sum = ufunc in (np.add, np.subtract) and a.dtype.kind != "b" and np.result_type(a, *others).kind == a.dtype.kind

    def update(at: Indices) -> None:
        target, operands = view(a, (), (), element(places, at)), [element(other, at) for other in others]
        if is_sum:
            add_to_element(target, (), ufunc(cast(0, a.dtype), operands[0]) if ufunc is np.subtract else operands[0])
        else:
            set_element(target, (), ufunc(element(target, ()), *operands))

    for_each(places.shape, update)
