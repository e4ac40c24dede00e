"""The operators whose meaning for Python's own numbers differs from NumPy's."""

from __future__ import annotations

import math
import operator

import numpy as np

from adcc.frontend.prelude.common import Number, is_float
from adcc.frontend.primitives import at_build_time, is_static, require, select
from adcc.frontend.registry import python_operator


def _require_divisor(x: Number, y: Number, message: str) -> None:
    if type(x) is int and type(y) is int:
        require(y != 0, ZeroDivisionError, message)


@python_operator(np.divide)
def divide(x: Number, y: Number) -> Number:
    _require_divisor(x, y, "division by zero")
    return np.divide(x, y)


@python_operator(np.floor_divide)
def floor_divide(x: Number, y: Number) -> Number:
    _require_divisor(x, y, "integer division or modulo by zero")
    return np.floor_divide(x, y)


@python_operator(np.remainder)
def remainder(x: Number, y: Number) -> Number:
    _require_divisor(x, y, "integer modulo by zero")
    return np.remainder(x, y)


@python_operator(np.power)
def power(x: Number, y: Number) -> Number:
    if is_float(x) or is_float(y):
        if is_static(y) and y == 0.5:  # a square root, but for -inf and -0.0
            return select(x == -math.inf, math.inf, np.sqrt(x + 0.0))
        return np.power(x, y)
    if is_static(y) and y < 0:
        require(x != 0, ZeroDivisionError, "0 cannot be raised to a negative power")
        return np.power(float(x), y)
    if is_static(x) and is_static(y):
        return at_build_time(operator.pow, x, y)
    require(y >= 0, ValueError, f"an int to the power {y} is not an int: make the base a float")
    return np.power(x, y)


@python_operator(np.left_shift)
def left_shift(x: Number, y: Number) -> Number:
    require(y >= 0, ValueError, "negative shift count")
    return np.left_shift(x, y)


@python_operator(np.right_shift)
def right_shift(x: Number, y: Number) -> Number:
    require(y >= 0, ValueError, "negative shift count")
    return np.right_shift(x, y)
