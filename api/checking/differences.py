"""The slope of a function of one number at 0, from finite differences, with an estimate of its error.

Steps form a ladder. Three rungs in a row give an estimate, whose error is how far two extrapolations disagree, plus
half of any jump between the slopes on the two sides, plus rounding. So a kink shows as a large error, not as a slope.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

COVERAGE = 4  # the true slope is taken to lie within this many errors
_FIRST_STEP, _LARGEST_STEP = 1e-3, 2e-2
_RATIO = 0.23  # with a power of two, rounding errors would repeat from rung to rung, and pass for a slope
_LOWEST = 13  # rung on which an estimate starts


class Estimate(NamedTuple):
    slope: float
    error: float
    rounding: float  # the part of the error that the precision of the function's values accounts for

    @property
    def is_smooth(self) -> bool:
        """Whether little but rounding is in the way."""
        return self.error <= 100 * self.rounding < math.inf


class _Rung(NamedTuple):
    step: float
    forward: float  # the function's change
    backward: float
    noise: float

    @property
    def slope(self) -> float:
        return (self.forward - self.backward) / (2 * self.step)

    @property
    def bend(self) -> float:
        return (self.forward + self.backward) / self.step


_UNKNOWN = Estimate(math.nan, math.inf, math.inf)


class Line:
    """`change(step)` gives how much the function changes, or NaN, and the rounding error of that.

    Steps of about 1 are large for it. They may grow by `reach` beyond the usual, where smaller ones drown in rounding.
    A relative error of `goal` is good enough.
    """

    def __init__(self, change: Callable[[float], tuple[float, float]], reach: float, goal: float) -> None:
        self._change, self._rungs, self._reach = change, dict[int, _Rung](), reach
        self._goal, self._top, self._bottom = goal, 0, 0
        self._is_complete = False

    def estimate(self, *, thorough: bool = False) -> Estimate:
        """Takes the steps that it needs. If `thorough`, it takes all the small ones, in case the large ones deceive."""
        self._is_complete |= thorough
        while True:
            estimates = self._estimates()
            rung = _most_trusted(estimates)
            best = estimates[rung]
            is_enough = best.error <= self._goal * abs(best.slope)
            may_improve = not is_enough and not estimates[self._bottom].rounding / _RATIO > best.error
            if self._bottom < _LOWEST and (self._is_complete or may_improve):
                self._bottom += 1
            elif rung == self._top and not is_enough and _step(rung - 1) <= _LARGEST_STEP * self._reach:
                self._top -= 1
            else:
                return best

    @property
    def is_flat(self) -> bool:
        """Whether small steps change nothing, and rounding does not explain that."""
        return self._quantum() > 100 * self._rung(self._bottom + 2).noise

    @property
    def is_constant(self) -> bool:
        """Whether no step has changed anything."""
        return not any(rung.forward or rung.backward for rung in self._rungs.values())

    def is_erratic(self, size: float) -> bool:
        """Whether the smallest step does about as much as a usual one, and more than rounding to values of `size`."""
        smallest, usual = (abs(rung.forward) + abs(rung.backward) for rung in map(self._rung, (_LOWEST + 2, 0)))
        return smallest > max(1e-3 * usual, 1e-6 * size)

    @property
    def steepest(self) -> float:
        """The slope of a chord, which gives a scale where the true slope is 0."""
        rung = self._rung(0)
        slope = (abs(rung.forward) + abs(rung.backward)) / (2 * rung.step)
        return slope if math.isfinite(slope) else 0.0

    def _rung(self, number: int) -> _Rung:
        if number not in self._rungs:
            step = _step(number)
            (forward, noise), (backward, other) = self._change(step), self._change(-step)
            self._rungs[number] = _Rung(step, forward, backward, max(noise, other))
        return self._rungs[number]

    def _quantum(self) -> float:
        """If the smallest step changes nothing, the function's values may be this far apart."""
        smallest = self._rung(self._bottom + 2)
        if smallest.forward or smallest.backward:
            return 0.0
        changes = (abs(change) for rung in self._rungs.values() for change in (rung.forward, rung.backward))
        return min((change for change in changes if 0 < change < math.inf), default=0.0)

    def _estimates(self) -> dict[int, Estimate]:
        found = {number: self._extrapolated(number) for number in range(self._top, self._bottom + 1)}
        noise = self._quantum()
        if self._is_complete:  # at the smallest steps, all that is left of the error is the function's own noise
            lowest = (found[number].error * _step(number + 2) for number in sorted(found)[-4:])
            noise = max([noise, *filter(math.isfinite, lowest)])
        return {k: each._replace(error=each.error + noise / _step(k + 2)) for k, each in found.items()}

    def _extrapolated(self, number: int) -> Estimate:
        large, middle, small = (self._rung(number + k) for k in range(3))
        coarse, fine = (
            (b.slope - _RATIO**2 * a.slope) / (1 - _RATIO**2) for a, b in ((large, middle), (middle, small))
        )
        jump = (small.bend - _RATIO * middle.bend) / (1 - _RATIO)
        rounding = small.noise / small.step
        error = abs(fine - coarse) + abs(jump) / 2 + rounding
        return Estimate(fine, error, rounding) if math.isfinite(error) else _UNKNOWN


def _step(rung: int) -> float:
    return _FIRST_STEP * _RATIO**rung


def _most_trusted(estimates: dict[int, Estimate]) -> int:
    """The most precise that no smaller step contradicts: a large step can jump over what matters, and seem precise."""
    low, high, best = -math.inf, math.inf, max(estimates)
    for rung in sorted(estimates, reverse=True):
        slope, error, _ = estimates[rung]
        if math.isfinite(error):
            low, high = max(low, slope - COVERAGE * error), min(high, slope + COVERAGE * error)
            if low > high:
                break
            best = rung if error < estimates[best].error else best
    return best
