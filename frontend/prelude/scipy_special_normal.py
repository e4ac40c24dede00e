"""The error functions of `scipy.special`, the normal distribution, and their inverses."""

from __future__ import annotations

import math

import numpy as np
from scipy import special  # type: ignore[import-untyped, import-not-found, unused-ignore]

from adcc.frontend.prelude.approximations import in_double, magnitude
from adcc.frontend.prelude.common import Number
from adcc.frontend.primitives import horner, operation, select
from adcc.frontend.registry import kernel

_GAUSS, _ROOT_HALF = 2 / math.sqrt(math.pi), math.sqrt(0.5)
# Each step cubes the error, so the result's derivatives converge too, beyond the deepest nesting that is compiled.
_HALLEY_STEPS = 3
# (x + 1/2) erfcx(x) for x >= 0, in powers of t = (x - 4) / (x + 4): mpmath.chebyfit with 27 terms on [-1, 1].
_ERFCX = (
    *(0.6164975593127763, -0.06981055842028125, 0.007689826051310021, 0.03404852712734518),
    *(-0.05051953301816252, 0.046866417499219756, -0.03316518290582425, 0.018583757767955705),
    *(-0.008098867032976265, 0.0025159849964054627, -0.00037888660976761465, -9.962838822895985e-05),
    *(7.531065373195889e-05, -1.2199471154534903e-05, -5.610376726362712e-06, 2.854600606113176e-06),
    *(1.4545314841857134e-07, -4.124563717482286e-07, 3.94671981738071e-08, 5.504520780364152e-08),
    *(-1.0958564342388367e-08, -7.352593776193815e-09, 1.989954104967667e-09, 8.943746094538768e-10),
    *(-2.738981577018965e-10, -6.8606216054779e-11, 2.167872348440064e-11),
)


@kernel(special.erf)
def erf(x: Number) -> Number:
    return operation("erf", x)


@kernel(special.erfc)
def erfc(x: Number) -> Number:
    return operation("erfc", x)


def _right_erfcx(x: Number) -> Number:
    return horner(_ERFCX, 1 - 8 / (x + 4)) / (x + 0.5)


@kernel(special.erfcx)
@in_double
def erfcx(x: Number) -> Number:
    right = _right_erfcx(magnitude(x))
    return select(x < 0, 2 * np.exp(x * x) - right, right)


@kernel(special.ndtr)
@in_double
def ndtr(x: Number) -> Number:
    return 0.5 * erfc(-_ROOT_HALF * x)


@kernel(special.log_ndtr)
@in_double
def log_ndtr(x: Number) -> Number:
    scaled_tail, exponent = 0.5 * _right_erfcx(_ROOT_HALF * magnitude(x)), -0.5 * x * x
    return select(x < 0, np.log(scaled_tail) + exponent, np.log1p(-scaled_tail * np.exp(exponent)))


@kernel(special.erfinv)
@in_double
def erfinv(y: Number) -> Number:
    return _inverse(y, 1 - abs(y))


@kernel(special.erfcinv)
@in_double
def erfcinv(q: Number) -> Number:
    return _inverse(1 - q, np.minimum(q, 2 - q))


@kernel(special.ndtri)
@in_double
def ndtri(p: Number) -> Number:
    return math.sqrt(2) * _inverse(2 * p - 1, 2 * np.minimum(p, 1 - p))


def _inverse(y: Number, tail: Number) -> Number:
    """The x with erf(x) = y and erfc(|x|) = tail, from whichever of the two has more digits."""
    if tail > 0.5:
        return _from_centre(y)
    x = _from_tail(-np.log(tail))
    return select(y < 0, -x, x)


def _from_centre(y: Number) -> Number:
    x = y / _GAUSS
    for _ in range(_HALLEY_STEPS):
        newton = (erf(x) - y) * np.exp(x * x) / _GAUSS
        x -= newton / (1 + x * newton)
    return x


def _from_tail(depth: Number) -> Number:
    """Solves log(erfc(x)) = -depth, in which nothing underflows."""
    x = np.sqrt(depth - 0.5 * np.log1p(math.pi * depth))
    for _ in range(_HALLEY_STEPS):
        scaled = _right_erfcx(x)
        excess, descent = np.log(scaled) + (depth - x * x), _GAUSS / scaled
        x += excess / (descent + excess * (0.5 * descent - x))
    return select(depth < math.inf, x, depth)
