"""The functions of `math` on floats. Where CPython raises for a domain or range error, these follow IEEE 754."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from adcc.frontend.prelude.common import Number, is_float
from adcc.frontend.primitives import allocate, as_index, cast, operation, python_scalar, require, select
from adcc.frontend.registry import implements

_MAX_PARTIALS = 2100  # floats that do not overlap: at most one for each place that a bit can have


def _real(x: Number) -> Number:
    return cast(x, np.float64)


def _unary(name: str) -> Callable[..., Number]:
    return lambda x, /: python_scalar(operation(name, cast(x, np.float64)))


def _binary(name: str) -> Callable[..., Number]:
    return lambda x, y, /: python_scalar(operation(name, _real(x), _real(y)))


def _like(ufunc: np.ufunc) -> Callable[..., Number]:
    return lambda x, /: python_scalar(ufunc(_real(x)))


def _to_int(ufunc: np.ufunc) -> Callable[..., Number]:
    return lambda x, /: int(ufunc(_real(x)) if is_float(python_scalar(x)) else x)


for _name in ("sqrt", "cbrt", "exp", "exp2", "expm1", "log2", "log10", "log1p", "erf", "erfc", "lgamma"):
    implements(getattr(math, _name))(_unary(_name))
for _name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "asin", "acos", "atan", "asinh", "acosh", "atanh"):
    implements(getattr(math, _name))(_unary(_name))
for _name in ("atan2", "copysign", "fmod", "remainder", "nextafter"):
    implements(getattr(math, _name))(_binary(_name))
for _name in ("fabs", "degrees", "radians", "isnan", "isinf", "isfinite"):
    implements(getattr(math, _name))(_like(getattr(np, _name)))
for _name in ("floor", "ceil", "trunc"):
    implements(getattr(math, _name))(_to_int(getattr(np, _name)))
implements(math.gamma)(_unary("tgamma"))


def _since(name: str) -> list[Any]:
    """A function that only later versions of Python have."""
    return [getattr(math, name)] if hasattr(math, name) else []


@implements(math.log)
def log(x: Number, base: Number | None = None, /) -> Number:
    return float(np.log(_real(x)) if base is None else np.log(_real(x)) / np.log(_real(base)))


@implements(math.pow)
def pow_(x: Number, y: Number, /) -> Number:
    return python_scalar(_real(x)) ** python_scalar(_real(y))


@implements(*_since("fma"))
def fma(x: Number, y: Number, z: Number, /) -> Number:
    return float(operation("fma", _real(x), _real(y), _real(z)))


@implements(math.hypot)
def hypot(*coordinates: Number) -> Number:
    if len(coordinates) < 2:
        return math.fabs(coordinates[0]) if coordinates else 0.0
    if len(coordinates) == 2:
        return float(np.hypot(_real(coordinates[0]), _real(coordinates[1])))
    return dist(coordinates, (0.0,) * len(coordinates))


@implements(math.dist)
def dist(p: Any, q: Any, /) -> Number:
    """One root of the whole sum. A chain of `hypot` would have a kink wherever the first differences are 0."""
    require(len(p) == len(q), ValueError, "both points must have the same number of dimensions", "BAD_SHAPE")
    total = _real(0)
    for x, y in zip(p, q, strict=False):
        total += (_real(x) - _real(y)) ** 2
    if 1e-200 < total < 1e200:
        return float(np.sqrt(total))
    scale, total, infinite = select(total < 1, 2.0**600, 2.0**-600), _real(0), False
    for x, y in zip(p, q, strict=False):
        difference = _real(x) - _real(y)
        total, infinite = total + (difference * scale) ** 2, infinite | math.isinf(difference)
    return float(select(infinite, math.inf, np.sqrt(total) / scale))


@implements(math.frexp)
def frexp(x: Number, /) -> tuple[float, int]:
    mantissa, exponent = np.frexp(_real(x))
    return float(mantissa), int(exponent)


@implements(math.ldexp)
def ldexp(x: Number, exponent: int, /) -> float:
    return float(np.ldexp(_real(x), as_index(exponent)))


@implements(math.modf)
def modf(x: Number, /) -> tuple[float, float]:
    fraction, whole = np.modf(_real(x))
    return float(fraction), float(whole)


@implements(math.ulp)
def ulp(x: Number, /) -> float:
    size = operation("stop_gradient", abs(_real(x)))
    above = np.spacing(size)
    return float(select(above < math.inf, above, size - np.nextafter(size, 0.0)))


@implements(math.isclose)
def isclose(a: Number, b: Number, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    require(not (rel_tol < 0 or abs_tol < 0), ValueError, "tolerances must be non-negative")
    a, b = _real(a), _real(b)
    near = abs(a - b) <= np.fmax(_real(rel_tol) * np.maximum(abs(a), abs(b)), _real(abs_tol))
    return bool((a == b) | (near & np.isfinite(a) & np.isfinite(b)))


@implements(math.prod)
def prod(iterable: Any, /, *, start: Any = 1) -> Any:
    total = start
    for item in iterable:
        total = total * item
    return total


@implements(*_since("sumprod"))
def sumprod(p: Any, q: Any, /) -> Any:
    return sum(x * y for x, y in zip(p, q, strict=True))


@implements(math.fsum)
def fsum(iterable: Any, /) -> float:
    """Keeps the exact sum as floats that do not overlap (Shewchuk's expansions). The plain sum gives the derivative."""
    partials, count, plain = allocate((_MAX_PARTIALS,), np.float64), 0, 0.0
    for item in iterable:
        plain += _real(item)
        if math.isfinite(plain):
            count = _grow(partials, count, operation("stop_gradient", _real(item)))
    exact = _rounded(partials, count) + (plain - operation("stop_gradient", plain))
    return float(select(math.isfinite(plain), exact, plain))


def _two_sum(x: Number, y: Number) -> tuple[Number, Number]:
    """The rounded sum, and its error."""
    total = x + y
    share = total - x
    return total, (x - (total - share)) + (y - share)


def _grow(partials: Any, count: int, x: Number) -> int:
    kept = 0
    for position in range(count):
        x, error = _two_sum(x, partials[position])
        partials[kept] = error
        kept += error != 0
    partials[kept] = x
    return kept + 1


def _rounded(partials: Any, count: int) -> Number:
    total = error = _real(0)
    while count > 0 and error == 0:
        count -= 1
        total, error = _two_sum(total, partials[count])
    if count > 0 and (error < 0) == (partials[count - 1] < 0):  # what is left may break a tie
        beyond, miss = _two_sum(total, 2 * error)
        total = select(miss == 0, beyond, total)
    return total
