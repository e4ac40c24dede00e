"""Derivatives by finite differences, with the step chosen by how well neighbouring steps agree."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable

_STEPS = [2.0**-k for k in range(10, 24, 3)]
_WIDE_STEPS = [2.0**-k for k in range(8, 15, 2)]  # rounding grows with the square


class Inconclusive(Exception):
    """No step gives the accuracy that was asked for: the function has a kink nearby, or is ill-conditioned."""


def slope(f: Callable[[float], float], accuracy: float) -> float:
    """The derivative at 0. Its step is chosen without a look at the value that it will be compared with."""
    return _settled(((8 * (f(h) - f(-h)) - (f(2 * h) - f(-2 * h))) / (12 * h) for h in _STEPS), accuracy)


def curvature(f: Callable[[float], float], accuracy: float) -> float:
    """The second derivative at 0."""
    middle = f(0.0)
    return _settled(
        ((16 * (f(h) + f(-h)) - (f(2 * h) + f(-2 * h)) - 30 * middle) / (12 * h * h) for h in _WIDE_STEPS), accuracy
    )


def _settled(estimates: Iterable[float], accuracy: float) -> float:
    for coarse, fine in itertools.pairwise(estimates):
        if abs(coarse - fine) <= accuracy:
            return fine
    raise Inconclusive("finite differences do not settle")
