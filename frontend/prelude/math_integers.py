"""The functions of `math` on integers. A count too large for 64 bits is an OverflowError, never a wrapped value."""

from __future__ import annotations

import math

import numpy as np

from adcc.frontend.primitives import as_index, require
from adcc.frontend.registry import implements

_LARGEST = 2**63 - 1


@implements(math.gcd)
def gcd(*integers: int) -> int:
    result = 0
    for n in integers:
        result = int(np.gcd(result, as_index(n)))
    return result


@implements(math.lcm)
def lcm(*integers: int) -> int:
    result = 1
    for n in integers:
        result = int(np.lcm(result, as_index(n)))
    return result


@implements(math.isqrt)
def isqrt(n: int, /) -> int:
    n = _natural(n, "the argument of isqrt()")
    root = int(math.sqrt(n))  # at most one too large
    return root - (root * root > n)


@implements(math.factorial)
def factorial(n: int, /) -> int:
    return perm(_natural(n, "the argument of factorial()"))


@implements(math.perm)
def perm(n: int, k: int | None = None, /) -> int:
    n = _natural(n, "n")
    k = n if k is None else _natural(k, "k")
    result = int(k <= n)
    for taken in range(k * result):
        result = _product(result, n - taken)
    return result


@implements(math.comb)
def comb(n: int, k: int, /) -> int:
    n, k = _natural(n, "n"), _natural(k, "k")
    result = int(k <= n)
    for taken in range(min(k, n - k)):
        common = gcd(result, taken + 1)  # divided out first, so that only a result that is too large overflows
        result = _product(result // common, (n - taken) // ((taken + 1) // common))
    return result


def _natural(n: int, what: str) -> int:
    natural: int = as_index(n)
    require(natural >= 0, ValueError, f"{what} must not be negative")
    return natural


def _product(x: int, y: int) -> int:
    require(x <= _LARGEST // y, OverflowError, "the result does not fit in 64 bits: use math.gamma or math.lgamma")
    return x * y
