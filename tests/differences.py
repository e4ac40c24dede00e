"""Derivatives by finite differences, with the step chosen by how well neighbouring steps agree."""

from __future__ import annotations

import itertools
from collections.abc import Callable

_STEPS = [2.0**-k for k in range(10, 24, 3)]


class Inconclusive(Exception):
    """No step gives the accuracy that was asked for: the function has a kink nearby, or is ill-conditioned."""


def slope(f: Callable[[float], float], accuracy: float) -> float:
    """The derivative at 0. Its step is chosen without a look at the value that it will be compared with."""
    estimates = ((8 * (f(h) - f(-h)) - (f(2 * h) - f(-2 * h))) / (12 * h) for h in _STEPS)
    for coarse, fine in itertools.pairwise(estimates):
        if abs(coarse - fine) <= accuracy:
            return fine
    raise Inconclusive("finite differences do not settle")
