"""Whether arrays are close, or equal."""

from __future__ import annotations

import numpy as np

from adcc.frontend.prelude.common import Array, Number
from adcc.frontend.primitives import elementwise
from adcc.frontend.registry import implements


@implements(np.isclose)
def isclose(a: Array, b: Array, rtol: Array = 1e-5, atol: Array = 1e-8, equal_nan: bool = False) -> Array:
    def close(x: Number, y: Number, relative: Number, absolute: Number) -> Number:
        y = y * 1.0
        near = (abs(x - y) <= absolute + relative * abs(y)) & np.isfinite(y)
        return near | (x == y) | (bool(equal_nan) & (x != x) & (y != y))

    return elementwise(close, a, b, rtol, atol)


@implements(np.allclose)
def allclose(a: Array, b: Array, rtol: Array = 1e-5, atol: Array = 1e-8, equal_nan: bool = False) -> bool:
    return bool(np.all(isclose(a, b, rtol, atol, equal_nan)))


@implements(np.array_equal)
def array_equal(a1: Array, a2: Array, equal_nan: bool = False) -> bool:
    x, y = np.asarray(a1), np.asarray(a2)
    return x.shape == y.shape and bool(np.all((x == y) | (bool(equal_nan) & (x != x) & (y != y))))
