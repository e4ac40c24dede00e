"""Sine and cosine. They differ only in a final selection, so LLVM shares the rest between sin(x) and cos(x)."""

from fractions import Fraction
from typing import NamedTuple

from adcc.runtime.lanes import DOUBLE, FLOAT, Mask, Real, libm_unless, polynomial
from adcc.runtime.reduction import reduce, split

_HALF_PI = Fraction("1.57079632679489661923132169163975144209858469968755291048747")
_UNREDUCED = 0.785  # just under pi/4

# (format, fma) -> the bound on |x|, and the pieces of pi/2. Without fma, pieces are short so that k * piece is exact.
_REDUCTIONS = {
    (DOUBLE, True): (2.0**30, split(_HALF_PI, (52, 105, 158))),
    (DOUBLE, False): (2.0**20, split(_HALF_PI, (32, 53, 86, 139))),
    (FLOAT, True): (2.0**16, split(_HALF_PI, (23, 47, 71))),
    (FLOAT, False): (2.0**11, split(_HALF_PI, (11, 24, 37, 61))),
}

# Remez fits for |r| <= pi/4 that minimise the relative error of sin r = r + r^3 S(r^2) and cos r = 1 + r^2 C(r^2).
# fmt: off
_S = {
    DOUBLE: (-0.1666666666666663, 0.008333333333322108, -0.00019841269829580087, 2.755731361800419e-06,
             -2.5050747217650035e-08, 1.5896197670199553e-10),
    FLOAT: (-0.16666654, 0.008332137, -0.00019512021),
}
_C = {
    DOUBLE: (-0.5, 0.04166666666666647, -0.0013888888888861973, 2.480158728408062e-05, -2.755731311362541e-07,
             2.0875581657219762e-09, -1.1353257808618417e-11),
    FLOAT: (-0.5, 0.04166662, -0.0013886637, 2.4379331e-05),
}
# fmt: on


class _Turn(NamedTuple):
    """The sine and cosine of x, or of x - pi/2 where `quarter` is set. Only the `usual` lanes are meaningful."""

    usual: Mask
    quarter: Mask
    sine: Real
    cosine: Real


def sin(x: Real) -> Real:
    turn = _turn(x)
    return libm_unless(turn.usual, turn.quarter.select(turn.cosine, turn.sine), "sin", x)


def cos(x: Real) -> Real:
    turn = _turn(x)
    return libm_unless(turn.usual, turn.quarter.select(-turn.sine, turn.cosine), "cos", x)


def sincos(x: Real) -> list[Real]:
    """Both, on one lane, where latency counts: a small angle skips the reduction, which is half of it."""
    return x.function.either(
        abs(x) < _UNREDUCED, lambda: _series(x.like(1.0), x, x * x, x * x), lambda: (sin(x), cos(x))
    )


def _series(signed_one: Real, signed_r: Real, signed_z: Real, z: Real) -> tuple[Real, Real]:
    # Adding +0 to the cube gives sin(-0) its sign.
    sine = signed_r.mul_add(z, 0.0).mul_add(polynomial(z, _S[z.format]), signed_r)
    return sine, signed_z.mul_add(polynomial(z, _C[z.format]), signed_one)


def _turn(x: Real) -> _Turn:
    limit, half_pi = _REDUCTIONS[x.format, x.function.fma]
    _, quadrant, r = reduce(x, half_pi)
    z = r * r
    # Half a turn negates both. Negating the factors, not the results, keeps it off the critical path.
    sign = (quadrant >> 1) << (x.format.width - 1)
    signed_one, signed_r, signed_z = ((value.bits() ^ sign).real() for value in (x.like(1.0), r, z))
    sine, cosine = _series(signed_one, signed_r, signed_z, z)
    # On x86, a scalar select of floats stays branch-free only if its condition compares floats.
    quarter = (x.like(1.0).bits() ^ (quadrant << (x.format.width - 1))).real() < 0.0
    return _Turn(abs(x) < limit, quarter, sine, cosine)
