"""Complex arithmetic and elementary functions, as ufuncs and in `cmath`. The sign of a zero picks the side of a cut."""

from __future__ import annotations

import cmath
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from adcc.frontend.prelude.common import Array, DType, Number
from adcc.frontend.prelude.complex_parts import mapped, operand, pair, part_type, python_number
from adcc.frontend.primitives import cast, is_static, operation, select
from adcc.frontend.registry import complex_version, implements, takes_complex

_MAX_MULTIPLIED = 100
_UP, _DOWN = 2.0**600, 2.0**-600


def _converted(operands: Any, dtype: DType) -> Any:
    if dtype is None:
        return [operand(x) for x in operands]
    part_type(dtype)
    return [np.asarray(x, dtype)[()] for x in operands]


def _ufunc(*ufuncs: np.ufunc, whole: bool = False) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Registers a function of numbers. One that takes `whole` arrays does once what both parts of its result need."""

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        def version(ufunc: np.ufunc, *operands: Array, dtype: DType = None) -> Array:
            given = operands if dtype is None and not whole else _converted(operands, dtype)
            return function(*given) if whole else mapped(function, *given)

        complex_version(*ufuncs)(version)
        return function

    return register


def _swapped(z: Number) -> Number:
    return pair(z.imag, z.real)


def _sign(x: Number) -> Number:
    return np.copysign(cast(1, x.dtype), x)


def _either(condition: Any, z: Number, w: Number) -> Number:
    return pair(select(condition, z.real, w.real), select(condition, z.imag, w.imag))


def _constant(real: float, like: Number, imag: float = 0.0) -> Number:
    return pair(cast(real, like.real.dtype), cast(imag, like.real.dtype))


# Arithmetic


@_ufunc(np.add)
def add(z: Number, w: Number) -> Number:
    return pair(z.real + w.real, z.imag + w.imag)


@_ufunc(np.subtract)
def subtract(z: Number, w: Number) -> Number:
    return pair(z.real - w.real, z.imag - w.imag)


@_ufunc(np.multiply)
def multiply(z: Number, w: Number) -> Number:
    a, b, c, d = z.real, z.imag, w.real, w.imag
    return pair(a * c - b * d, a * d + b * c)


@_ufunc(np.divide)
def divide(z: Number, w: Number) -> Number:
    """By Smith's method, which squares nothing and so overflows only if the quotient does."""
    a, b, c, d = z.real, z.imag, w.real, w.imag
    if is_static(d) and d == 0:
        zero = d * _sign(c)
        return pair((a + b * zero) / c, (b - a * zero) / c)
    wide = abs(c) >= abs(d)
    large, small, u, v = select(wide, c, d), select(wide, d, c), select(wide, a, b), select(wide, b, a)
    ratio = small / select(large == 0, 1, large)
    divisor = large + small * ratio
    return pair((u + v * ratio) / divisor, select(wide, v - u * ratio, u * ratio - v) / divisor)


@_ufunc(np.negative)
def negative(z: Number) -> Number:
    return pair(-z.real, -z.imag)


@_ufunc(np.positive)
def positive(z: Number) -> Number:
    return z


@_ufunc(np.conjugate)
def conjugate(z: Number) -> Number:
    return pair(z.real, -z.imag)


@_ufunc(np.square)
def square(z: Number) -> Number:
    return multiply(z, z)


@_ufunc(np.reciprocal)
def reciprocal(z: Number) -> Number:
    return divide(_constant(1, z), z)


@_ufunc(np.absolute)
def absolute(z: Number) -> Number:
    """Scaled by a power of two where a square would leave the range. Unlike `hypot`, this is vectorised."""
    a, b = cast(z.real, float), cast(z.imag, float)
    huge, tiny = (abs(a) > 1e150) | (abs(b) > 1e150), (abs(a) < 1e-150) & (abs(b) < 1e-150)
    scale, back = select(huge, _DOWN, select(tiny, _UP, 1.0)), select(huge, _UP, select(tiny, _DOWN, 1.0))
    size = np.sqrt((a * scale) ** 2 + (b * scale) ** 2) * back
    return cast(select(isinf(z), math.inf, size), z.real.dtype)


@_ufunc(np.sign)
def sign(z: Number) -> Number:
    size = absolute(z)
    return pair(select(size == 0, 0, z.real / size), select(size == 0, 0, z.imag / size))


@_ufunc(np.rint)
def rint(z: Number) -> Number:
    return pair(np.rint(z.real), np.rint(z.imag))


# Tests


@_ufunc(np.equal)
def equal(z: Number, w: Number) -> Number:
    return (z.real == w.real) & (z.imag == w.imag)


@_ufunc(np.not_equal)
def not_equal(z: Number, w: Number) -> Number:
    return ~equal(z, w)


@_ufunc(np.isnan)
def isnan(z: Number) -> Number:
    return np.isnan(z.real) | np.isnan(z.imag)


@_ufunc(np.isinf)
def isinf(z: Number) -> Number:
    return np.isinf(z.real) | np.isinf(z.imag)


@_ufunc(np.isfinite)
def isfinite(z: Number) -> Number:
    return np.isfinite(z.real) & np.isfinite(z.imag)


# Exponentials, logarithms and powers


def _polar(size: Number, angle: Number) -> Number:
    """On the real axis the imaginary part is 0, even if the size is infinite."""
    return pair(size * np.cos(angle), operation("mul0", size, np.sin(angle)))


@_ufunc(np.exp, whole=True)
def exp(z: Array) -> Array:
    return mapped(lambda size, w: _polar(size.real, w.imag), np.exp(z.real), z)


@_ufunc(np.exp2, whole=True)
def exp2(z: Array) -> Array:
    return exp(z * math.log(2))


@_ufunc(np.expm1)
def expm1(z: Number) -> Number:
    a, b = z.real, z.imag
    return pair(np.expm1(a) * np.cos(b) - 2 * np.sin(b / 2) ** 2, np.exp(a) * np.sin(b))


@_ufunc(np.log)
def log(z: Number) -> Number:
    return pair(np.log(absolute(z)), np.arctan2(z.imag, z.real))


@_ufunc(np.log2)
def log2(z: Number) -> Number:
    return pair(np.log2(absolute(z)), log(z).imag / math.log(2))


@_ufunc(np.log10)
def log10(z: Number) -> Number:
    return pair(np.log10(absolute(z)), log(z).imag / math.log(10))


@_ufunc(np.log1p)
def log1p(z: Number) -> Number:
    return log(pair(1 + z.real, z.imag))


@_ufunc(np.sqrt)
def sqrt(z: Number) -> Number:
    a, b = z.real, z.imag  # no abs() of either, whose derivative would be 0 on the axes
    large = np.sqrt(0.5 * select(a >= 0, a, -a) + 0.5 * absolute(z))
    small = b / select(large == 0, 1, 2 * large)
    return _either(a >= 0, pair(large, small), pair(_sign(b) * small, _sign(b) * large))


def _product_of(z: Number, count: int) -> Number:
    if count < 2:
        return z if count else _constant(1, z)
    return multiply(_product_of(z, count - 1), z) if count & 1 else square(_product_of(z, count >> 1))


def _integer_power(z: Number, w: Number) -> Number:
    if is_static(w) and abs(w.real) < _MAX_MULTIPLIED:
        result = _product_of(z, int(abs(w.real)))
    else:
        result, count = _constant(1, z), cast(abs(w.real), np.int64)
        while count > 0:
            result, z, count = _either(count & 1, multiply(result, z), result), square(z), count >> 1
    return reciprocal(result) if w.real < 0 else result


def _power(z: Number, w: Number) -> Number:
    if is_static(w) and w.imag == 0 and abs(w.real) < _MAX_MULTIPLIED:
        if w.real == np.floor(w.real):
            return _integer_power(z, w)
        if w.real == 0.5:
            return sqrt(z)
    at_zero = (z.real == 0) & (z.imag == 0)
    exponent = multiply(w, log(_either(at_zero, _constant(1, z), z)))
    limit = _either(w.real > 0, _constant(0, z), _constant(math.nan, z, math.nan))
    for count in (0, 1, 2, 3):  # the powers that have a derivative other than 0 there, up to the third
        limit = _either(equal(w, _constant(count, z)), _product_of(z, count), limit)
    return _either(at_zero, limit, _polar(np.exp(exponent.real), exponent.imag))


@_ufunc(np.power, whole=True)
def power(z: Array, w: Array) -> Array:
    return mapped(_integer_power if w.dtype.kind in "bi" else _power, z, w)


# Trigonometric and hyperbolic functions. Swapping the parts turns one kind into the other.


@_ufunc(np.sinh)
def sinh(z: Number) -> Number:
    return pair(np.sinh(z.real) * np.cos(z.imag), np.cosh(z.real) * np.sin(z.imag))


@_ufunc(np.cosh)
def cosh(z: Number) -> Number:
    return pair(np.cosh(z.real) * np.cos(z.imag), np.sinh(z.real) * np.sin(z.imag))


@_ufunc(np.tanh)
def tanh(z: Number) -> Number:
    hyperbolic, circular = np.tanh(z.real), np.tan(z.imag)
    divisor = 1 + (hyperbolic * circular) ** 2
    return pair(hyperbolic * (1 + circular**2) / divisor, circular * (1 / np.cosh(z.real)) ** 2 / divisor)


@_ufunc(np.sin)
def sin(z: Number) -> Number:
    return _swapped(sinh(_swapped(z)))


@_ufunc(np.cos)
def cos(z: Number) -> Number:
    return conjugate(cosh(_swapped(z)))


@_ufunc(np.tan)
def tan(z: Number) -> Number:
    return _swapped(tanh(_swapped(z)))


def _roots(z: Number) -> tuple[Number, Number]:
    """Of 1 - z and 1 + z, from which Kahan's formulas get the inverse functions without cancellation."""
    return sqrt(pair(1 - z.real, -z.imag)), sqrt(pair(1 + z.real, z.imag))


@_ufunc(np.arcsin)
def asin(z: Number) -> Number:
    u, v = _roots(z)
    return pair(np.arctan2(z.real, multiply(u, v).real), np.arcsinh(multiply(conjugate(u), v).imag))


@_ufunc(np.arccos)
def acos(z: Number) -> Number:
    u, v = _roots(z)
    return pair(2 * np.arctan2(u.real, v.real), np.arcsinh(multiply(conjugate(v), u).imag))


@_ufunc(np.arccosh)
def acosh(z: Number) -> Number:
    u, v = sqrt(pair(z.real - 1, z.imag)), _roots(z)[1]
    return pair(np.arcsinh(multiply(conjugate(u), v).real), 2 * np.arctan2(u.imag, v.real))


@_ufunc(np.arctanh)
def atanh(z: Number) -> Number:
    side, b = _sign(z.real), z.imag
    a = side * z.real
    return pair(side * np.log1p(4 * a / ((1 - a) ** 2 + b * b)) / 4, np.arctan2(2 * b, (1 - a) * (1 + a) - b * b) / 2)


@_ufunc(np.arcsinh)
def asinh(z: Number) -> Number:
    return _swapped(asin(_swapped(z)))


@_ufunc(np.arctan)
def atan(z: Number) -> Number:
    return _swapped(atanh(_swapped(z)))


# cmath


def _in_cmath(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda z, /: python_number(mapped(function, complex(z)))


for _f in (exp, log10, sqrt, sin, cos, tan, sinh, cosh, tanh, asin, acos, atan, asinh, acosh, atanh):
    implements(getattr(cmath, _f.__name__))(takes_complex(_in_cmath(_f)))
for _f in (isnan, isinf, isfinite):
    implements(getattr(cmath, _f.__name__))(takes_complex(_in_cmath(_f)))


@implements(cmath.log)
@takes_complex
def log_to_base(z: Number, base: Number | None = None, /) -> Number:
    natural = mapped(log, complex(z))
    return python_number(natural if base is None else natural / mapped(log, complex(base)))


@implements(cmath.phase)
@takes_complex
def phase(z: Number, /) -> float:
    return math.atan2(z.imag, z.real)


@implements(cmath.polar)
@takes_complex
def polar(z: Number, /) -> tuple[float, float]:
    return abs(complex(z)), phase(z)


@implements(cmath.rect)
def rect(r: Number, phi: Number, /) -> Number:
    return python_number(_polar(cast(r, float), cast(phi, float)))


@implements(cmath.isclose)
@takes_complex
def isclose(a: Number, b: Number, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    a, b = complex(a), complex(b)
    finite = cmath.isfinite(a) and cmath.isfinite(b)
    return bool(a == b or (finite and abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol)))
