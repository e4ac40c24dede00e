"""Rounding to a number of decimal places, which Python does exactly and NumPy by scaling."""

from __future__ import annotations

import math

import numpy as np

from adcc.frontend.prelude.common import Array, Number, deliver, is_float, is_python
from adcc.frontend.primitives import as_index, cast, element, elementwise, numeric, operation, python_scalar, select
from adcc.frontend.registry import implements, method

_POWERS_OF_TEN = np.array([float(f"1e{exponent}") for exponent in range(310)])  # the last is inf
_ALL_WHOLE = 2.0**52  # no float from here on has a fraction


def _power_of_ten(places: int) -> Number:
    last = len(_POWERS_OF_TEN) - 1
    return python_scalar(element(_POWERS_OF_TEN, (abs(max(min(places, last), -last)),)))


@implements(np.round, np.around)
@method("round")
def around(a: Array, decimals: int = 0, out: Array | None = None) -> Array:
    a, decimals = numeric(a), as_index(decimals)
    scale = _power_of_ten(decimals)

    def rounded(x: Number) -> Number:
        coarse = cast(np.rint(x / scale) * scale, x.dtype)
        return select(decimals < 0, coarse, np.rint(x * scale) / scale if is_float(x) else x)

    return deliver(elementwise(rounded, a), out)


@implements(round)
def round_(number: Number, ndigits: int | None = None) -> Number:
    if ndigits is None:
        return int(np.rint(float(number)) if is_float(number) else number)
    if not is_python(number):
        return around(cast(number, number.dtype), ndigits)
    return (_round_float if is_float(number) else _round_int)(+number, as_index(ndigits))


def _round_int(n: int, places: int) -> Number:
    unit = 10 ** min(max(-places, 0), 18)
    whole, rest = divmod(n, unit)
    return select(places < -18, 0, unit * (whole + (2 * rest + (whole & 1) > unit)))


def _round_float(x: Number, places: int) -> Number:
    x, scale = operation("stop_gradient", x), _power_of_ten(places)
    scaled = select(places < 0, x / scale, x * scale)
    middle = np.floor(scaled) + 0.5
    # The scaled value is rounded, but a fused product tells exactly on which side of the middle it lies.
    side = select(places < 0, operation("fma", -middle, scale, x), operation("fma", x, scale, -middle))
    whole = select(abs(scaled) < _ALL_WHOLE, np.rint(middle + 0.5 * np.sign(side)), scaled)
    rounded = select(scaled == 0, 0.0, select(places < 0, whole * scale, whole / scale))
    return float(select(abs(scaled) < 2 * _ALL_WHOLE, math.copysign(rounded, x), x))
