"""Polynomials. `np.poly…` puts the highest power first, and `np.polynomial` the lowest."""

from __future__ import annotations

import numpy as np
from numpy.polynomial import chebyshev, legendre, polynomial

from adcc.frontend.prelude.common import Array, Number, as_float, extent
from adcc.frontend.primitives import (
    allocate,
    as_index,
    cast,
    elementwise,
    is_static,
    numeric,
    refuse,
    require,
    result_type,
)
from adcc.frontend.registry import implements


def _horner(p: Array, x: Array) -> Array:
    """The powers fall along the first axis of `p`, and its other axes are broadcast with `x`."""
    zero = cast(0, result_type(p, x))

    def at(point: Array, total: Array = zero) -> Array:
        for coefficient in p:
            total = total * point + coefficient
        return total

    if p.ndim == 1:
        return elementwise(at, x)
    return at(x, np.zeros(p.shape[1:], zero.dtype) + np.zeros_like(x, zero.dtype))


@implements(np.polyval)
def polyval(p: Array, x: Array) -> Array:
    x = numeric(x)
    return _horner(np.asarray(p), x if x.ndim else cast(x, x.dtype))


def _vector(p: Array) -> Array:
    if np.ndim(p) != 1:
        refuse("this needs a vector", "take each row by itself")
    return np.asarray(p)


@implements(np.polyder)
def polyder(p: Array, m: int = 1) -> Array:
    require(as_index(m) >= 0, ValueError, "Order of derivative must be positive (see polyint)")
    if is_static(m) and m == 0:
        return _vector(p)
    p = np.asarray(_vector(p), result_type(p, np.int64(0)))
    for _ in range(m):
        p = p[:-1] * np.arange(len(p) - 1, 0, -1)
    return p


@implements(np.polyint)
def polyint(p: Array, m: int = 1, k: Array | None = None) -> Array:
    require(as_index(m) >= 0, ValueError, "Order of integral must be positive (see polyder)")
    if is_static(m) and m == 0:
        return _vector(p)
    p, constants = np.asarray(_vector(p), float), np.array(0.0 if k is None else k, ndmin=1)
    require((len(constants) == 1) | (len(constants) >= m), ValueError, "k must be a scalar, or have m elements")
    for step in range(m):
        integral = np.full(len(p) + 1, constants[min(step, len(constants) - 1)], float)
        integral[:-1] = p / np.arange(len(p), 0, -1)
        p = integral
    return p


@implements(np.vander)
def vander(x: Array, N: int | None = None, increasing: bool = False) -> Array:
    x = _vector(x)
    count = len(x) if N is None else extent(N)
    result = allocate((len(x), count), result_type(x, np.int64(0)))
    for row, base in enumerate(x):
        power = cast(1, result.dtype)
        for k in range(count):
            result[row, k if increasing else count - 1 - k] = power
            power *= base
    return result


@implements(np.polyfit)
def polyfit(x: Array, y: Array, deg: int, rcond: Number | None = None, *, w: Array | None = None) -> Array:
    x, y = _vector(x) + 0.0, np.asarray(y) + 0.0
    require(deg >= 0, ValueError, "expected deg >= 0")
    require(len(x) > 0, TypeError, "expected non-empty vector for x", "BAD_SHAPE")
    require(len(x) == len(y), TypeError, "expected x and y to have same length", "BAD_SHAPE")
    powers = vander(x, int(deg) + 1)
    if w is not None:
        require(len(w) == len(x), TypeError, "expected w and y to have the same length", "BAD_SHAPE")
        powers, y = powers * _vector(w)[:, None], (y.T * _vector(w)).T.astype(y.dtype)
    lengths = np.linalg.norm(powers, axis=0)
    scaled = np.linalg.lstsq(powers / lengths, y, len(x) * np.finfo(x.dtype).eps if rcond is None else rcond)[0]
    return (scaled.T / lengths).T


# Series


def _series(x: Array, c: Array, tensor: bool) -> tuple[Array, Array]:
    x, c = numeric(x), np.array(c, copy=None, ndmin=1)
    require(len(c) > 0, IndexError, "there are no coefficients", "OUT_OF_BOUNDS")
    c = as_float(c)
    return x, c[(..., *(None,) * x.ndim)] if c.ndim > 1 and tensor else c


@implements(polynomial.polyval)
def power_series(x: Array, c: Array, tensor: bool = True) -> Array:
    x, c = _series(x, c, tensor)
    return _horner(c[::-1], x)


def _clenshaw(x: Array, c: Array, is_legendre: bool) -> Array:
    def at(point: Number) -> Array:
        ahead = np.zeros_like(point * c[0])[()]
        total = ahead + np.where(len(c) > 1, c[-1], 0)  # the first step by itself, since `point` may be infinite
        for k in range(len(c) - 2, 0, -1):
            rise, fall = ((2 * k + 1) / (k + 1), (k + 1) / (k + 2)) if is_legendre else (2, 1)
            ahead, total = total, c[k] + rise * point * total - fall * ahead
        return c[0] + point * total - (0.5 if is_legendre else 1) * ahead

    return elementwise(at, x) if c.ndim == 1 and x.ndim else at(x)


@implements(chebyshev.chebval)
def chebyshev_series(x: Array, c: Array, tensor: bool = True) -> Array:
    return _clenshaw(*_series(x, c, tensor), False)


@implements(legendre.legval)
def legendre_series(x: Array, c: Array, tensor: bool = True) -> Array:
    return _clenshaw(*_series(x, c, tensor), True)
