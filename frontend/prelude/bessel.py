"""The modified Bessel functions of orders 0 and 1, by their power series and, far out, their asymptotic series."""

from __future__ import annotations

import math

import numpy as np

from adcc.frontend.prelude.approximations import in_double
from adcc.frontend.prelude.common import Array, Number, as_float
from adcc.frontend.primitives import elementwise, horner, numeric, select
from adcc.frontend.registry import implements

_FAR = 20.0  # where the terms left out of both series are below rounding
_POWERS = tuple(tuple(1 / (math.factorial(k) * math.factorial(k + n)) for k in range(36)) for n in (0, 1))
_ASYMPTOTIC = tuple(
    tuple(math.prod(((2 * j + 1) ** 2 - 4 * n) / (8 * j + 8) for j in range(k)) for k in range(26)) for n in (0, 1)
)


def bessel(order: int, x: Number, *, scaled: bool) -> Number:
    """If `scaled`, times exp(-|x|)."""
    size = abs(x)
    near = horner(_POWERS[order], 0.25 * x * x)
    far = horner(_ASYMPTOTIC[order], 1 / size) * (1 / np.sqrt(size)) * (1 / math.sqrt(2 * math.pi))
    if order:
        near, far = 0.5 * x * near, select(x < 0, -far, far)
    if scaled:
        return select(size < _FAR, near * np.exp(-size), far)
    return select(size < _FAR, near, far * np.exp(size))


@implements(np.i0)
def i0(x: Array) -> Array:
    return np.asarray(elementwise(in_double(lambda v: bessel(0, v, scaled=False)), as_float(numeric(x))))
