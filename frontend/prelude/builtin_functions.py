"""Python's built-in functions on numbers and iterables."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from adcc.frontend.prelude.common import Array, Number, is_python
from adcc.frontend.primitives import as_index, element, python_scalar, refuse, require, select
from adcc.frontend.registry import implements

_ABSENT = object()


@implements(abs)
def abs_(x: Array, /) -> Array:
    if isinstance(x, (tuple, list, range)):
        refuse("abs() does not work on a sequence", "use np.abs")
    return python_scalar(np.abs(+x)) if is_python(x) else np.abs(x)


@implements(divmod)
def divmod_(x: Array, y: Array, /) -> tuple[Array, Array]:
    return x // y, x % y


@implements(pow)
def pow_(base: Array, exp: Array, mod: int | None = None) -> Array:
    if mod is None:
        return base**exp
    exp, mod = as_index(exp), as_index(mod)
    require(mod != 0, ValueError, "pow() 3rd argument cannot be 0")
    size = abs(mod)
    base = as_index(base) % size
    if exp < 0:
        base, exp = _modular_inverse(base, size), -exp
    result = 1 % size
    while exp > 0:
        if exp & 1:
            result = _modular_product(result, base, size)
        base, exp = _modular_product(base, base, size), exp >> 1
    return result % mod


def _modular_product(x: int, y: int, modulus: int) -> int:
    """By doubling and adding where the plain product could overflow."""
    if modulus <= 1 << 31:
        return x * y % modulus
    total = 0
    while y > 0:
        total, x, y = (total - modulus + x * (y & 1)) % modulus, (x - modulus + x) % modulus, y >> 1
    return total


def _modular_inverse(x: int, modulus: int) -> int:
    rest, factor, next_factor = modulus, 0, 1
    while x != 0:
        rest, x, factor, next_factor = x, rest % x, next_factor, factor - rest // x * next_factor
    require(rest == 1, ValueError, "base is not invertible for the given modulus")
    return factor % modulus


@implements(sum)
def sum_(iterable: Any, /, start: Any = 0) -> Any:
    total = start
    for item in iterable:
        total = total + item
    return total


@implements(any)
def any_(iterable: Any, /) -> bool:
    for item in iterable:  # noqa: SIM110
        if item:
            return True
    return False


@implements(all)
def all_(iterable: Any, /) -> bool:
    return not any_(not item for item in iterable)


@implements(max)
def max_(first: Any, /, *others: Any, key: Any = None, default: Any = _ABSENT) -> Any:
    if len(others) == 1 and key is None:
        return select(others[0] > first, others[0], first)
    return _best("max", lambda x, y: x > y, (first, *others) if others else first, key, default)


@implements(min)
def min_(first: Any, /, *others: Any, key: Any = None, default: Any = _ABSENT) -> Any:
    if len(others) == 1 and key is None:
        return select(others[0] < first, others[0], first)
    return _best("min", lambda x, y: x < y, (first, *others) if others else first, key, default)


def _best(name: str, beats: Callable[[Any, Any], Any], items: Any, key: Any, default: Any) -> Any:
    """The first item that no later one beats."""
    if isinstance(items, np.ndarray) and items.ndim == 1 and key is None and default is _ABSENT:
        require(len(items) > 0, ValueError, f"{name}() arg is an empty sequence")
        best = element(items, (0,))
        for item in items:
            best = select(beats(item, best), item, best)
        return best
    leader = None
    for item in items:
        entry = item, item if key is None else key(item)
        if leader is None or beats(entry[1], leader[1]):
            leader = entry
    if leader is not None:
        return leader[0]
    if default is _ABSENT:
        raise ValueError(f"{name}() arg is an empty sequence")
    return default


@implements(range.__contains__)
def range_contains(numbers: range, x: Number) -> Any:
    if not numbers:
        return False
    first, last = numbers[0], numbers[-1]
    step = numbers[min(1, len(numbers) - 1)] - first
    return min(first, last) <= x <= max(first, last) and (step == 0 or (x - first) % step == 0)
