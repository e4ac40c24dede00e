"""The scalar functions of the ufuncs that are more than one operation of the IR. Those on floats do not branch."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from adcc.frontend.prelude.common import Array, Number, is_float
from adcc.frontend.primitives import cast, elementwise, is_static, operation, require, result_type, select
from adcc.frontend.registry import Primitive, implements, kernel
from adcc.frontend.tracer import Tracer
from adcc.frontend.values import NONE, Tuple, Val
from adcc.ir.nodes import Value

_LOG2_E, _DEGREE, _RADIAN = math.log2(math.e), math.pi / 180, 180 / math.pi
_MAX_MULTIPLIED = 6  # the highest power that products give within 4 ULP
_MAX_SCALINGS = 3  # on each side of a root that is squared

# Signs and classes


@kernel(np.positive, np.conjugate)
def positive(x: Number) -> Number:
    return x


@kernel(np.absolute)
def absolute(x: Number) -> Number:
    return x if isinstance(x, np.bool_) else operation("abs", x)


@kernel(np.sign)
def sign(x: Number) -> Number:
    return select(x != x, _constant(x), cast(x > 0, x.dtype) - cast(x < 0, x.dtype))


@kernel(np.signbit)
def signbit(x: Number) -> Number:
    return np.copysign(1.0, _constant(x)) < 0


@kernel(np.heaviside)
def heaviside(x: Number, at_zero: Number) -> Number:
    return select(x == 0, at_zero, select(x < 0, 0, sign(x)))


@kernel(np.isnan)
def isnan(x: Number) -> Number:
    return x != x


@kernel(np.isinf)
def isinf(x: Number) -> Number:
    return is_float(x) and absolute(x) == math.inf


@kernel(np.isfinite)
def isfinite(x: Number) -> Number:
    return not is_float(x) or absolute(x) < math.inf


def _constant(x: Number) -> Number:
    return operation("stop_gradient", x) if is_float(x) else x


def _with_zero_sign(x: Number, negative: Number) -> Number:
    """`x`, with the given sign if it is zero. Unlike `copysign`, this has the derivative 1 there too."""
    return select(negative, -(0.0 - x), x + 0.0)


# Logic and order


@kernel(np.logical_not)
def logical_not(x: Number) -> Number:
    return not x


@kernel(np.logical_and)
def logical_and(x: Number, y: Number) -> Number:
    return bool(x) & bool(y)


@kernel(np.logical_or)
def logical_or(x: Number, y: Number) -> Number:
    return bool(x) | bool(y)


@kernel(np.logical_xor)
def logical_xor(x: Number, y: Number) -> Number:
    return bool(x) ^ bool(y)


@kernel(np.fmax)
def fmax(x: Number, y: Number) -> Number:
    return select(y != y, x, select(x != x, y, np.maximum(x, y)))


@kernel(np.fmin)
def fmin(x: Number, y: Number) -> Number:
    return select(y != y, x, select(x != x, y, np.minimum(x, y)))


# Whole parts and remainders


@kernel(np.floor)
def floor(x: Number) -> Number:
    return operation("floor", x) if is_float(x) else x


@kernel(np.ceil)
def ceil(x: Number) -> Number:
    return operation("ceil", x) if is_float(x) else x


@kernel(np.trunc)
def trunc(x: Number) -> Number:
    return operation("trunc", x) if is_float(x) else x


@kernel(np.fmod)
def fmod(x: Number, y: Number) -> Number:
    if is_float(x):
        return operation("fmod", x, y)
    rest = operation("mod", x, y)
    return select((rest != 0) & ((x < 0) != (y < 0)), rest - y, rest)


@kernel(np.remainder)
def remainder(x: Number, y: Number) -> Number:
    if not is_float(x):
        return operation("mod", x, y)
    rest = operation("fmod", x, y)
    return select(_opposed(rest, y), rest + y, _with_zero_sign(rest, y < 0))


@kernel(np.floor_divide)
def floor_divide(x: Number, y: Number) -> Number:
    if not is_float(x):
        return operation("floordiv", x, y)
    x, y = _constant(x), _constant(y)
    rest = operation("fmod", x, y)
    whole = (x - rest) / y - _opposed(rest, y)  # but for rounding, where floor(x / y) may be one too many
    nearest = floor(whole) + (whole - floor(whole) > 0.5)
    return select(y == 0, x / y, np.copysign(nearest, x / y))


def _opposed(rest: Number, divisor: Number) -> Number:
    return (rest != 0) & ((rest < 0) != (divisor < 0))


@implements(np.divmod)
def divmod_(x: Array, y: Array, /) -> tuple[Array, Array]:
    return np.floor_divide(x, y), np.remainder(x, y)


@implements(np.modf)
def modf(x: Array, /) -> tuple[Array, Array]:
    x = _floating(x)
    return elementwise(lambda v: _with_zero_sign(select(isinf(v), 0, v - trunc(v)), signbit(v)), x), np.trunc(x)


@kernel(np.gcd)
def gcd(x: Number, y: Number) -> Number:
    while y != 0:
        x, y = y, x % y
    return absolute(x)


@kernel(np.lcm)
def lcm(x: Number, y: Number) -> Number:
    return absolute(x // gcd(x, y) * y)


# Powers and logarithms


@kernel(np.square)
def square(x: Number) -> Number:
    """That of a norm or a standard deviation is smooth at 0, where the root is not."""
    if (found := _square_without_root(x)) is None:
        return x * x
    under_root, smooth = found
    return select(under_root == 0, smooth + 0.0, x * x)


@Primitive
def _square_without_root(t: Tracer, x: Val) -> Val:
    """What is under the root, and the square. None unless `x` is a multiple of the root of a loop's scaled result."""
    number = t.number(x)
    for root, scalings in _factors(number.ir):
        if (op := root.made_by("sqrt")) and any(total.made_by("for") for total, _ in _factors(op.operands[0])):
            squared = under = op.operands[0]
            for name, scale in scalings:
                squared = t.b.op(name, t.b.op(name, squared, scale), scale)
            return Tuple((replace(number, ir=under), replace(number, ir=squared)))
    return NONE


def _factors(value: Value, depth: int = _MAX_SCALINGS) -> Iterator[tuple[Value, list[tuple[str, Value]]]]:
    """Each value of which this one is a multiple, with the products and quotients that lead here from it."""
    yield value, []
    if depth and (op := value.made_by("mul", "div")):
        for inner, scale in [op.operands, op.operands[::-1]][: 1 + (op.name == "mul")]:
            for factor, scalings in _factors(inner, depth - 1):
                yield factor, [*scalings, (op.name, scale)]


@kernel(np.reciprocal)
def reciprocal(x: Number) -> Number:
    return 1 / x


@kernel(np.power, np.float_power)
def power(x: Number, y: Number) -> Number:
    if is_static(y) and not is_static(x):
        if 0 <= y <= _MAX_MULTIPLIED and y == int(y):
            return _product_of(x, int(y))
        if is_float(x) and (y == -1 or y == -2):
            return _product_of(1 / x, -int(y))  # a square of x itself could leave the range where the result does not
        if y == 0.5:
            return operation("sqrt", x)
    if is_float(x):
        return operation("pow", x, y)
    require(y >= 0, ValueError, "Integers to negative integer powers are not allowed.")
    result = cast(1, x.dtype)
    while y > 0:
        result, x, y = select(y & 1, result * x, result), x * x, y >> 1
    return result


def _product_of(x: Number, count: int) -> Number:
    if count < 2:
        return x if count else cast(1, x.dtype)
    return _product_of(x, count - 1) * x if count & 1 else square(_product_of(x, count >> 1))


@kernel(np.logaddexp)
def logaddexp(x: Number, y: Number) -> Number:
    larger, gap = _larger_and_gap(x, y)
    return larger + np.log1p(np.exp(gap))


@kernel(np.logaddexp2)
def logaddexp2(x: Number, y: Number) -> Number:
    larger, gap = _larger_and_gap(x, y)
    return larger + _LOG2_E * np.log1p(np.exp2(gap))


def _larger_and_gap(x: Number, y: Number) -> tuple[Number, Number]:
    """Equal infinities have no gap. Choosing one side, not `max` and `abs`, keeps every derivative right at a tie."""
    larger, smaller = select(x < y, y, x), select(x < y, x, y)
    return larger, select((x == y) & isinf(x), 0, smaller - larger)


# Angles


@kernel(np.radians, np.deg2rad)
def radians(x: Number) -> Number:
    return x * _DEGREE


@kernel(np.degrees, np.rad2deg)
def degrees(x: Number) -> Number:
    return x * _RADIAN


# The representation of floats


@kernel(np.ldexp)
def ldexp(x: Number, exponent: Number) -> Number:
    return operation("scale", x, cast(exponent, x.dtype))


@implements(np.frexp)
def frexp(x: Array, /) -> tuple[Array, Array]:
    x = _floating(x)
    exponent = elementwise(_exponent, x)
    return np.ldexp(x, -exponent), exponent


def _exponent(x: Number) -> Number:
    return cast(select(isfinite(x) & (x != 0), operation("logb", _constant(x)) + 1, 0), np.int32)


@kernel(np.spacing)
def spacing(x: Number) -> Number:
    x = _constant(x)
    return np.nextafter(x, select(x < 0, -math.inf, math.inf)) - x


def _floating(x: Array) -> Array:
    """With the dtype that a function of floats gives."""
    return np.multiply(x, np.sqrt(cast(1, result_type(x))))
