"""Differences, integrals, interpolation and convolution of samples."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from adcc.frontend.prelude.common import (
    Array,
    Axes,
    Number,
    as_float,
    axes_of,
    axis_of,
    is_float,
    lying_along,
    on_axis,
    require_shape,
)
from adcc.frontend.prelude.reductions import is_short
from adcc.frontend.primitives import (
    add_to_element,
    allocate,
    as_index,
    cast,
    element,
    elementwise,
    is_static,
    numeric,
    refuse,
    require,
    result_type,
    select,
    static,
)
from adcc.frontend.registry import implements

# Differences


def _later_and_earlier(a: Array, axis: int) -> tuple[Array, Array]:
    return a[on_axis(axis, slice(1, None))], a[on_axis(axis, slice(-1))]


def _difference(a: Array, axis: int) -> Array:
    return (np.not_equal if a.dtype.kind == "b" else np.subtract)(*_later_and_earlier(a, axis))


@implements(np.diff)
def diff(a: Array, n: int = 1, axis: int = -1, prepend: Array | None = None, append: Array | None = None) -> Array:
    require(as_index(n) >= 0, ValueError, f"order must be non-negative but got {n}")
    a = np.asarray(a)
    axis = axis_of(axis, a.ndim)
    if n > 0 and not (prepend is None and append is None):
        layer = (*a.shape[:axis], 1, *a.shape[axis + 1 :])
        parts = [part if np.ndim(part) else np.full(layer, part) for part in (prepend, a, append) if part is not None]
        a = np.concatenate(parts, axis)
    if is_short(n):
        return diff(_difference(a, axis), n - 1, axis) if n > 0 else a
    for _ in range(n):
        a = _difference(a, axis)
    return a


@implements(np.ediff1d)
def ediff1d(ary: Array, to_end: Array | None = None, to_begin: Array | None = None) -> Array:
    steps = np.subtract(*_later_and_earlier(np.ravel(ary), 0))
    if to_begin is None and to_end is None:
        return steps
    return np.concatenate([np.ravel(part) for part in (to_begin, steps, to_end) if part is not None], dtype=steps.dtype)


@implements(np.gradient)
def gradient(f: Array, *spacings: Array, axis: Axes = None, edge_order: int = 1) -> Any:
    f = np.asarray(f)
    f, axes = as_float(f), axes_of(axis, f.ndim)
    if len(spacings) < 2 and not (spacings and np.ndim(spacings[0])):
        spacings = (spacings or (1.0,)) * len(axes)
    if len(spacings) != len(axes):
        refuse(f"there are {len(spacings)} spacings for {len(axes)} axes", "give one number, or a spacing for each")
    if static(edge_order, "edge_order") not in (1, 2):
        refuse(f"the edge order {edge_order} is not supported", "use 1 or 2")
    slopes = tuple(_slopes(f, k, numeric(spacing), edge_order) for k, spacing in zip(axes, spacings, strict=False))
    return slopes[0] if len(axes) == 1 else slopes


def _slopes(f: Array, axis: int, x: Array, order: int) -> Array:
    require(x.ndim == 0 or len(x) > 1, IndexError, "a gradient needs at least two coordinates", "OUT_OF_BOUNDS")
    require_shape(f.shape[axis] > order, f"a numerical gradient needs at least {order + 1} elements along its axis")
    result = allocate(f.shape, f.dtype)
    inside = on_axis(axis, slice(1, -1))
    before, after = f[on_axis(axis, slice(-2))], f[on_axis(axis, slice(2, None))]
    if x.ndim == 0:
        steps = x, x, x, x
        result[inside] = (after - before) / (2.0 * x)
    else:
        if x.ndim != 1:
            refuse("the spacing of a gradient must be a number or a vector", "give the coordinates along one axis")
        require_shape(len(x) == f.shape[axis], f"there are {len(x)} coordinates for an axis of size {f.shape[axis]}")
        gaps = _difference(as_float(x), 0)
        steps = gaps[0], gaps[order - 1], gaps[-1], gaps[-order]
        g, h = lying_along(gaps[:-1], axis, f.ndim), lying_along(gaps[1:], axis, f.ndim)
        # With even gaps NumPy does not read the middle sample, whose weight is 0.
        middle = np.where(np.all(gaps == gaps[0]) & ~np.isfinite(f[inside]), 0, f[inside])
        result[inside] = -h / (g * (g + h)) * before + (h - g) / (g * h) * middle + g / (h * (g + h)) * after
    result[on_axis(axis, 0)] = _one_sided([f[on_axis(axis, k)] for k in range(order + 1)], steps[0], steps[1])
    result[on_axis(axis, -1)] = _one_sided([f[on_axis(axis, -1 - k)] for k in range(order + 1)], -steps[2], -steps[3])
    return result


def _one_sided(f: list[Array], g: Number, h: Number) -> Array:
    """The slope at the first of two or three samples, which lie `g` and then `h` apart."""
    if len(f) == 2:
        return (f[1] - f[0]) / g
    return -(2.0 * g + h) / (g * (g + h)) * f[0] + (g + h) / (g * h) * f[1] - g / (h * (g + h)) * f[2]


@implements(np.unwrap)
def unwrap(p: Array, discont: Number | None = None, axis: int = -1, *, period: Number = 2 * math.pi) -> Array:
    p = np.asarray(p)
    axis = axis_of(axis, p.ndim)
    result = p.astype(result_type(p, period))
    half, limit = period / 2 if is_float(result) else period // 2, period / 2 if discont is None else discont

    def correction(step: Number) -> Number:
        wrapped = np.mod(step + half, period) - half
        wrapped = select((wrapped == -half) & (step > 0) & (2 * half == period), half, wrapped)
        return select(abs(step) < limit, 0, wrapped - step)

    result[on_axis(axis, slice(1, None))] += np.cumsum(elementwise(correction, _difference(p, axis)), axis)
    return result


# Integrals and interpolation


@implements(np.trapezoid)
def trapezoid(y: Array, x: Array | None = None, dx: Number = 1.0, axis: int = -1) -> Array:
    y = np.asarray(y)
    if x is not None:
        dx = lying_along(diff(x), axis_of(axis, y.ndim), y.ndim) if np.ndim(x) == 1 else diff(x, axis=axis)
    later, earlier = _later_and_earlier(y, axis_of(axis, y.ndim))
    return np.sum(dx * (later + earlier) / 2.0, axis)


@implements(np.interp)
def interp(
    x: Array, xp: Array, fp: Array, left: Number | None = None, right: Number | None = None, period: Number = None
) -> Array:
    x, xp, fp = (
        np.asarray(x, float) if np.ndim(x) else cast(x, float),
        np.asarray(xp, float),
        np.asarray(fp, float),
    )
    if xp.ndim != 1 or fp.ndim != 1:
        refuse("np.interp needs vectors as `xp` and `fp`", "interpolate each column by itself")
    n = len(xp)
    require_shape(len(fp) == n, "fp and xp are not of the same length")
    if period is not None:
        return _periodic(x, xp, fp, abs(period))
    require_shape((n > 0) | (x.size == 0), "array of sample points is empty")

    def between(at: Number, passed: Number) -> Number:
        """From the last knot that has been passed, whose own value is thus exact."""
        knot, start, stop = max(passed - 1, 0), max(min(passed, n - 1) - 1, 0), min(max(passed, 1), n - 1)
        x0, y0, x1, y1 = element(xp, (knot,)), element(fp, (knot,)), element(xp, (stop,)), element(fp, (stop,))
        slope = (y1 - element(fp, (start,))) / (x1 - element(xp, (start,)))
        value, backwards = slope * (at - x0) + y0, slope * (at - x1) + y1
        is_flat = (at == x0) | (n == 1) | ((y0 == y1) & (at == at))  # where infinite values would give NaN
        value = select(value == value, value, select(is_flat, y0, backwards))
        value = select(passed == 0, y0 if left is None else left, value)
        return select((passed == n) & (at > x0), y0 if right is None else right, value)

    return elementwise(between, x, np.searchsorted(xp, x, "right"))


def _periodic(x: Array, xp: Array, fp: Array, period: Number) -> Array:
    require(period != 0, ValueError, "period must be a non-zero value")
    xp = xp % period
    order = np.argsort(xp)
    xp, fp = xp[order], fp[order]
    knots, values = np.concatenate((xp[-1:] - period, xp, xp[:1] + period)), np.concatenate((fp[-1:], fp, fp[:1]))
    return interp(x % period, knots, values)


# Convolution


@implements(np.convolve)
def convolve(a: Array, v: Array, mode: str = "full") -> Array:
    return _convolution(np.array(a, copy=None, ndmin=1), np.array(v, copy=None, ndmin=1), mode, False)


@implements(np.correlate)
def correlate(a: Array, v: Array, mode: str = "valid") -> Array:
    a, v = np.asarray(a), np.asarray(v)
    return _convolution(a, v[::-1], mode, len(a) < len(v))


def _convolution(a: Array, v: Array, mode: str, centred_late: bool) -> Array:
    if a.ndim != 1 or v.ndim != 1:
        refuse("this works on vectors only", "loop over the rows, or add shifted slices")
    if static(mode, "the mode") not in ("full", "same", "valid"):
        refuse(f"the mode '{mode}' is not supported", 'use "full", "same" or "valid"')
    shorter, longer, dtype = min(len(a), len(v)), max(len(a), len(v)), result_type(a, v)
    require_shape(shorter > 0, "the arrays cannot be empty")
    if mode == "full":
        first, count = 0, len(a) + len(v) - 1
    elif mode == "same":
        first, count = (shorter - 1 + centred_late) // 2, longer
    else:
        first, count = shorter - 1, longer - shorter + 1
    result = np.zeros(count, int if dtype.kind == "b" else dtype)
    if is_static(len(v)) or (not is_static(len(a)) and len(v) <= len(a)):
        _add_shifted(result, first, a, v)
    else:
        _add_shifted(result, first, v, a)
    return np.asarray(result, dtype)


def _add_shifted(result: Array, first: int, signal: Array, taps: Array) -> None:
    """Add the full convolution from its element `first` on. The inner loop runs along the signal."""
    for k in range(len(taps)):
        tap, shift = element(taps, (k,)), first - k
        for i in range(max(-shift, 0), min(len(result), len(signal) - shift)):
            add_to_element(result, (i,), tap * element(signal, (i + shift,)))
