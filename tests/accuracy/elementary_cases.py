"""Each elementary function that a model can call, with its value and derivatives in mpmath."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import mpmath as mp
import numpy as np
from scipy import special as sp

GAMMA_ULPS = 10  # these two are not elementary, and the C library's are less exact


@dataclass(frozen=True)
class Case:
    numpy: Callable
    math: Callable | None  # the spelling for Python's floats, if it is another
    exact: Callable
    slopes: Callable  # one partial derivative, or a pair
    ulps: float = 4
    # An error is counted in ULPs of the exact number, or of what these give, if that is larger.
    scale: Callable = lambda *operands: 0
    slope_scale: Callable = lambda slope, *operands: 0
    slope_if: Callable = lambda value: True  # of the array of values: where the derivative keeps its digits

    @property
    def arity(self):
        return self.numpy.nin if isinstance(self.numpy, np.ufunc) else self.numpy.__code__.co_argcount


def namesake(name, slopes, exact=None):
    return Case(getattr(np, name), getattr(math, name), exact or getattr(mp, name), slopes)


def power(x, y):
    """mpmath's own would work through every bit of a huge whole exponent."""
    if abs(y) < 1e4 or not mp.isfinite(y):
        return mp.power(x, y)
    return mp.exp(y * mp.log(abs(x))) * (mp.expjpi(y) if x < 0 else 1)


def power_slope_scale(slope, x, y):
    """The derivative's exponent y - 1 is rounded, unless it is a float32 too."""
    return 0 if float(np.float32(y - 1)) == y - 1 else slope * mp.log(abs(x)) * (y - 1) / 4


def power_of(y):
    return Case(
        lambda x: x**y,
        lambda x: math.pow(x, y),
        lambda x: x**y,
        lambda x: y * x ** (mp.mpf(y) - 1) if y else 0,
    )


def power_with_base(base):
    return Case(lambda x: base**x, None, lambda x: power(base, x), lambda x: power(base, x) * mp.log(base))


def log_of_sum(ufunc, base):
    """An error is measured against what the rounding of the operands does, where that is more."""

    def share(gap):
        return 1 / (1 + base ** min(max(gap, -2000), 2000))

    def exact(x, y):
        return max(x, y) + mp.log1p(base ** -min(abs(x - y), 2000)) / mp.log(base)

    return Case(
        ufunc,
        None,
        exact,
        lambda x, y: (share(y - x), share(x - y)),
        scale=lambda x, y: abs(x) * share(y - x) + abs(y) * share(x - y),
        slope_scale=lambda slope, x, y: slope * min(abs(x - y), 2000) / 4,
    )


def gauss(x):
    return 2 / mp.sqrt(mp.pi) * mp.exp(-x * x)


def gauss_scale(slope, x):
    """The square is rounded."""
    return slope * x * x / 4


def digamma_scale(x):
    """Near a root of digamma its accuracy is absolute."""
    return mp.log(abs(x) + 10)


def root_of(x):
    return mp.sign(x) * mp.cbrt(abs(x))


CASES = {
    "exp": namesake("exp", mp.exp),
    "exp2": namesake("exp2", lambda x: 2**x * mp.ln2, lambda x: 2**x),
    "expm1": namesake("expm1", mp.exp),
    "log": namesake("log", lambda x: 1 / x),
    "log2": namesake("log2", lambda x: 1 / (x * mp.ln2), lambda x: mp.log(x, 2)),
    "log10": namesake("log10", lambda x: 1 / (x * mp.ln10)),
    "log1p": namesake("log1p", lambda x: 1 / (1 + x)),
    "log(x, base)": Case(
        lambda x, y: np.log(x) / np.log(y),
        math.log,
        lambda x, y: mp.log(x, y) if y > 0 else mp.nan,
        lambda x, y: (1 / (x * mp.log(y)), -mp.log(x) / (y * mp.log(y) ** 2)),
    ),
    "logaddexp": log_of_sum(np.logaddexp, mp.e),
    "logaddexp2": log_of_sum(np.logaddexp2, mp.mpf(2)),
    "sqrt": namesake("sqrt", lambda x: 0.5 / mp.sqrt(x)),
    "cbrt": namesake("cbrt", lambda x: 1 / (3 * root_of(x) ** 2), root_of),
    "hypot": namesake("hypot", lambda x, y: (x / mp.hypot(x, y), y / mp.hypot(x, y))),
    "reciprocal": Case(np.reciprocal, None, lambda x: 1 / x, lambda x: -1 / x**2),
    "square": Case(np.square, None, lambda x: x * x, lambda x: 2 * x),
    "sin": namesake("sin", mp.cos),
    "cos": namesake("cos", lambda x: -mp.sin(x)),
    "tan": namesake("tan", lambda x: mp.sec(x) ** 2),
    "asin": namesake("asin", lambda x: 1 / mp.sqrt(1 - x * x)),
    "acos": namesake("acos", lambda x: -1 / mp.sqrt(1 - x * x)),
    "atan": namesake("atan", lambda x: 1 / (1 + x * x)),
    "atan2": namesake("atan2", lambda y, x: (x / (x * x + y * y), -y / (x * x + y * y))),
    "degrees": namesake("degrees", lambda x: 180 / mp.pi),
    "radians": namesake("radians", lambda x: mp.pi / 180),
    "sinh": namesake("sinh", mp.cosh),
    "cosh": namesake("cosh", mp.sinh),
    "tanh": Case(np.tanh, math.tanh, mp.tanh, lambda x: mp.sech(x) ** 2, slope_scale=lambda slope, x: 1),
    "asinh": namesake("asinh", lambda x: 1 / mp.sqrt(x * x + 1)),
    "acosh": namesake("acosh", lambda x: 1 / mp.sqrt(x * x - 1)),
    "atanh": namesake("atanh", lambda x: 1 / (1 - x * x)),
    "pow": Case(
        lambda x, y: x**y,
        math.pow,
        power,
        lambda x, y: (y * power(x, mp.fsub(y, 1, exact=True)), power(x, y) * mp.log(x)),
        slope_scale=power_slope_scale,
        slope_if=lambda value: abs(value) >= np.finfo(value.dtype).smallest_normal,
    ),
    **{f"x ** {y}": power_of(y) for y in (-3, -2, -1, -0.5, 0, 0.5, 1, 1.5, 2, 3, 4, 5, 6, 7)},
    **{f"{base} ** x": power_with_base(base) for base in (2.0, 10.0)},
    "erf": Case(sp.erf, math.erf, mp.erf, gauss, slope_scale=gauss_scale),
    "erfc": Case(sp.erfc, math.erfc, mp.erfc, lambda x: -gauss(x), slope_scale=gauss_scale),
    "gamma": Case(
        sp.gamma,
        math.gamma,
        mp.gamma,
        lambda x: mp.gamma(x) * mp.digamma(x),
        ulps=GAMMA_ULPS,
        slope_scale=lambda slope, x: mp.gamma(x) * digamma_scale(x),
    ),
    "lgamma": Case(
        sp.gammaln,
        math.lgamma,
        lambda x: mp.loggamma(x).real,
        mp.digamma,
        ulps=GAMMA_ULPS,
        slope_scale=lambda slope, x: digamma_scale(x),
    ),
}


def spellings(names, python=False):
    """Each as a function of two operands."""

    def binary(case):
        f = (python and case.math) or case.numpy
        return f if case.arity == 2 else lambda x, y: f(x)

    return tuple(binary(CASES[name]) for name in names)
