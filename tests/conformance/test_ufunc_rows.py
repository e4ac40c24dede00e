"""Each ufunc meets every dtype and the special values in tests/frontend/test_ufuncs.py."""

import numpy as np
from table import checks_of, floats, row

X, UNIT, PAIR = floats(3), floats(3, low=0.1, high=0.9), (floats(2, 3), floats(3))
POSITIVE, WHOLE = (floats(2, 3, low=0.5), floats(3, low=0.5)), (np.array([[12], [-7]]), np.array([1, 2, 9]))
XY = np.array([1.1, 2.2, 3.3]), np.array([2.6])
SINGLE = ("derivatives",)  # finite differences need double precision

ROWS = [
    row(lambda x: (np.sin(x), np.cos(x), np.tan(x), np.sinh(x), np.cosh(x), np.tanh(x), np.arctan(x)), X),
    row(lambda x: (np.arcsin(x), np.arccos(x), np.arctanh(x), np.arcsinh(x), np.arccosh(1 + x)), UNIT),
    row(lambda x: (np.exp(x), np.exp2(x), np.expm1(x), np.log(x), np.log2(x), np.log10(x), np.log1p(x)), UNIT),
    row(lambda x: (np.sqrt(x), np.cbrt(x), np.square(x), np.reciprocal(x + 1), np.conjugate(x)), UNIT),
    row(lambda x: (np.positive(x), np.negative(x), np.absolute(x), np.fabs(x), np.sign(x), np.signbit(x)), X),
    row(lambda x: (np.radians(x), np.deg2rad(x), np.degrees(x), np.rad2deg(x)), X),
    row(lambda x: (np.floor(x), np.ceil(x), np.trunc(x), np.rint(x), np.modf(x), np.frexp(x), np.ldexp(x, 3)), X),
    row(lambda x: (np.isnan(x), np.isinf(x), np.isfinite(x), np.logical_not(x), np.spacing(x)), X),
    row(lambda x, y: (np.add(x, y), np.subtract(x, y), np.multiply(x, y), np.divide(x, y)), PAIR),
    row(lambda x, y: (np.floor_divide(x, y), np.remainder(x, y), np.fmod(x, y), np.divmod(x, y)), PAIR),
    row(lambda x, y: (np.power(x, y), np.hypot(x, y), np.arctan2(x, y), np.float_power(x, y)), POSITIVE),
    row(lambda x, y: (np.logaddexp(x, y), np.logaddexp2(x, y), np.copysign(x, y), np.nextafter(x, y)), PAIR),
    row(lambda x, y: (np.maximum(x, y), np.minimum(x, y), np.fmax(x, y), np.fmin(x, y), np.heaviside(x, y)), PAIR),
    row(lambda x, y: (np.equal(x, y), np.not_equal(x, y), np.less(x, y), np.less_equal(x, y)), PAIR),
    row(lambda x, y: (np.greater(x, y), np.greater_equal(x, y), np.logical_xor(x, y)), PAIR),
    row(lambda x, y: (np.logical_and(x, y), np.logical_or(x, y), np.gcd(x, y), np.lcm(x, y), np.invert(x)), WHOLE),
    row(lambda x, y: (np.bitwise_and(x, y), np.bitwise_or(x, y), np.bitwise_xor(x, y)), WHOLE),
    row(lambda x, y: (np.left_shift(x, y), np.right_shift(x, y)), WHOLE),
    row(lambda x, y: (np.around(x, decimals=1), np.clip(x, a_min=y, a_max=3), x.clip(max=y)), XY),
    row(lambda x, y: np.add(x, y, out=x), XY),
    row(lambda x, y: np.multiply(x[::-1], 2, x), XY),
    row(lambda x, y: np.sin(y, out=(x,)), XY),
    row(lambda x, y: np.add(x, y, dtype=np.float32), XY, without=SINGLE),
    row(lambda x, y: np.negative(x, out=y), XY, (X, UNIT)),
    row(lambda x, y: np.maximum([1, 5, 0], x), XY),
    row(lambda x, y: np.exp(2), XY),
    row(lambda x, y: np.round(x * 1.2345, 2), XY),
    row(lambda x, y: np.around(x * 1234.5, -2), XY),
    row(lambda x, y: (x / 2).round(), XY),
    row(lambda x, y: np.round(x.astype(int) * 25, -1), XY),
    row(lambda x, y: np.round(x.astype(np.float32) / 7, len(x)), XY, without=SINGLE),
    row(lambda x, y: np.round(x, out=x), XY),
    row(lambda x, y: np.where(x > 1, x, y), XY),
    row(lambda x, y: np.where(x - 2, 1, 0.5), XY),
    row(lambda x, y: np.where(x[:, None] < x, x.astype(np.float32), 0.1), XY, without=SINGLE),
    row(lambda x, y: np.where(x[0] > 0, x[1], 3), XY),
    row(lambda x, y: np.clip(x, 1.5, y), XY),
    row(lambda x, y: np.clip(x, None, 2), XY),
    row(lambda x, y: x.clip(min=2), XY),
    row(lambda x, y: x.clip(3, 1), XY),
    row(lambda x, y: np.clip(x.astype(int), 0.5, 2), XY),
    row(lambda x, y: np.clip(2.0, np.float32(0), np.float32(1)), XY, without=SINGLE),
    row(lambda x, y: np.clip(x, 2, 2.5, out=x), XY),
    row(lambda x, y: divmod(x, y), XY),
]
test_rows = checks_of(ROWS)
