"""Logarithmic grids, window functions and sinc."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from adcc.frontend.prelude.common import Array, DType, Number
from adcc.frontend.primitives import as_index, elementwise, numeric, require, result_type, select, tabulate
from adcc.frontend.registry import implements

_SINC_SERIES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(5, -1, -1))
_SINC_SERIES_REACH = 0.2


@implements(np.logspace)
def logspace(
    start: Array,
    stop: Array,
    num: int = 50,
    endpoint: bool = True,
    base: Array = 10.0,
    dtype: DType = None,
    axis: int = 0,
) -> Array:
    start = np.asarray(start)[(None,) * (np.ndim(base) - np.ndim(start))] if np.ndim(base) > np.ndim(start) else start
    return np.moveaxis(np.asarray(np.power(base, np.linspace(start, stop, num, endpoint)), dtype), 0, axis)


@implements(np.geomspace)
def geomspace(
    start: Array, stop: Array, num: int = 50, endpoint: bool = True, dtype: DType = None, axis: int = 0
) -> Array:
    exact = np.result_type(numeric(start).dtype, numeric(stop).dtype, np.dtype(dtype), 1.0)
    start, stop = numeric(start).astype(exact), numeric(stop).astype(exact)
    require(np.all(start != 0) & np.all(stop != 0), ValueError, "Geometric sequence cannot include zero")
    sign = np.sign(start)
    samples = sign * logspace(np.log10(sign * start), np.log10(sign * stop), num, endpoint)
    if num > 0:
        samples[0] = start
    if num > 1 and endpoint:
        samples[-1] = stop
    return np.moveaxis(np.asarray(samples, dtype), 0, axis)


@implements(np.sinc)
def sinc(x: Array) -> Array:
    def of_angle(y: Number) -> Number:
        """Near 0 the derivatives of the quotient lose their digits, so a series takes over."""
        series = 0.0 * y
        for coefficient in _SINC_SERIES:
            series = series * (y * y) + coefficient
        return select(abs(y) < _SINC_SERIES_REACH, series, np.sin(y) / y)

    return elementwise(of_angle, np.multiply(math.pi, x, dtype=result_type(x, 1.0)))


def _window(count: int, height: Callable[[Number], Number]) -> Array:
    """`height` is a function from -1 to 1."""
    last = as_index(count) - 1
    return tabulate((max(last + 1, 0),), lambda at: select(last == 0, 1.0, height((2 * at[0] - last) / max(last, 1))))


@implements(np.hanning)
def hanning(M: int) -> Array:
    return _window(M, lambda x: 0.5 + 0.5 * np.cos(math.pi * x))


@implements(np.hamming)
def hamming(M: int) -> Array:
    return _window(M, lambda x: 0.54 + 0.46 * np.cos(math.pi * x))


@implements(np.blackman)
def blackman(M: int) -> Array:
    return _window(M, lambda x: 0.42 + 0.5 * np.cos(math.pi * x) + 0.08 * np.cos(2 * math.pi * x))


@implements(np.bartlett)
def bartlett(M: int) -> Array:
    return _window(M, lambda x: 1 - np.abs(x))


@implements(np.kaiser)
def kaiser(M: int, beta: Number) -> Array:
    square = float(beta) ** 2
    peak = _bessel_of_root(square)
    return _window(M, lambda x: _bessel_of_root(square * (1 - x * x)) / peak)


def _bessel_of_root(square: Number) -> Number:
    """I0(sqrt(square)), by its series, which is smooth at 0."""
    total, term, k = 1.0 + square / 4, square / 4, 1
    while term > 1e-18 * total:
        k += 1
        term *= square / (4 * k * k)
        total += term
    return total
