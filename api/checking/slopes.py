"""Compares what the library says of a function's slopes with finite differences.

A few elements are compared one by one. Many are moved together, in random directions. Any discrepancy that rounding
does not explain is then followed, by halving, to one element, since only there can its relative size be judged.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from adcc.checking.cases import Case, Indices, Vector, sizes
from adcc.checking.differences import COVERAGE, Estimate, Line
from adcc.checking.verdicts import Outcome, Verdict, worst

_FEW = 8
_GOAL = 1e-7  # for the relative error of one element's difference; the more move together, the less each shows
_RESOLUTION = 5e-3  # "ok" says that an error of this share, in an element of typical effect, would have been seen
_MARGIN = 10  # on an estimate of the library's rounding


class Direction(NamedTuple):
    indices: Indices
    weights: Vector

    def halves(self) -> tuple[Direction, Direction]:
        cut = len(self.indices) // 2
        return Direction(self.indices[:cut], self.weights[:cut]), Direction(self.indices[cut:], self.weights[cut:])


Claim: TypeAlias = Callable[[Direction], float]  # the slope, according to one mode


def claim_of(gradient: Vector) -> Claim:
    return lambda direction: float(gradient[direction.indices] @ direction.weights)


@dataclass
class Surface:
    """A weighted sum of a function's outputs, around one point."""

    case: Case
    point: Vector
    terms: Callable[[Vector], Vector | None]  # of the sum; None where there are none
    precision: float  # of the terms
    gradients: list[Vector]  # the library's, at the point and then at points within rounding of it
    epsilon: float  # of the library's arithmetic
    tolerance: float
    unseen: float  # the largest slope that may be right though no step changes the sum
    _lines: dict[bytes, Line] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._base = self.terms(self.point)
        self._size = 0.0 if self._base is None else _norm(self._base)
        gradient, *others = self.gradients
        self._gradient = _finite(gradient)
        self._spread = _finite(np.max([np.abs(other - gradient) for other in others] or [0 * gradient], axis=0))

    def judge(self, indices: Indices, claim: Claim) -> Verdict:
        if self._base is None:
            return Verdict(Outcome.UNKNOWN, None, "the function fails in float64")
        movable = indices[np.isfinite(self.point[indices])]
        verdicts = [self._along(each, claim) for each in self._directions(movable)]
        verdict = worst(verdicts)
        if len(movable) < len(indices) and verdict.outcome is Outcome.OK:
            first = self.case.element(np.setdiff1d(indices, movable)[0])
            reason = f"{first} is not finite, so it cannot be varied" + "; the finite elements agree" * bool(verdicts)
            return Verdict(Outcome.UNKNOWN, None, reason)
        return verdict

    def _directions(self, indices: Indices) -> Iterator[tuple[Direction, _Scales]]:
        """The first moves each element by its own size. The second gives those of small effect their say."""
        if not len(indices):
            return
        size, slope = sizes(self.point[indices]), np.abs(self._gradient[indices])
        if len(indices) <= _FEW:
            whole = self._direction(indices, size)
            scales = self._scales(whole)
            yield from ((Direction(indices[k : k + 1], whole.weights[k : k + 1]), scales) for k in range(len(indices)))
            return
        random = np.random.default_rng(2)
        evened = np.fmin(np.median(sizes(slope * size)) / slope, np.maximum(size, np.median(size)))
        for weights in (size, evened):
            whole = self._direction(
                indices, weights * random.uniform(0.7, 1, len(size)) * random.choice([-1, 1], len(size))
            )
            yield whole, self._scales(whole)

    def _direction(self, indices: Indices, weights: Vector) -> Direction:
        return Direction(indices, np.where(self.case.is_narrow[indices], weights.astype(np.float32), weights))

    def _scales(self, whole: Direction) -> _Scales:
        assert self._base is not None
        indices, weights = whole.indices, np.abs(whole.weights)
        effects, spread = np.abs(self._gradient[indices]) * weights, self._spread[indices] * weights
        # A slope that is too small to change the sum may be lost altogether, as that of tanh is far from 0.
        lost = np.abs(self._base).sum() / len(indices) * weights / np.maximum(np.abs(self.point[indices]), 1)
        rounding = np.zeros_like(self.point)
        rounding[indices] = spread + np.median(spread) + self.epsilon * (lost + effects.mean())
        return _Scales(_norm(effects) / math.sqrt(np.count_nonzero(effects) or 1), rounding)

    def _line(self, direction: Direction) -> Line:
        indices, weights = direction
        base = self._base
        assert base is not None
        misplacement = _norm(self._gradient[indices] * self.point[indices])

        def change(step: float) -> tuple[float, float]:
            moved = self.point.copy()
            moved[indices] += step * weights
            if (terms := self.terms(moved)) is None or terms.shape != base.shape:
                return math.nan, 0.0
            changed = terms != base
            noise = _norm(terms[changed] if changed.any() else base) + misplacement
            return float(np.sum(terms - base)), self.precision * noise

        line = Line(change, reach=max(1, 1 / float(np.abs(weights).max())), goal=_GOAL / len(indices))
        return self._lines.setdefault(indices.tobytes() + weights.tobytes(), line)

    def _along(self, along: tuple[Direction, _Scales], claim: Claim) -> Verdict:
        direction, scales = along
        if len(direction.indices) == 1:
            return self._at_element(direction, scales, claim)
        suspect = direction
        while len(suspect.indices) > 1 and self._suspicion(suspect, scales, claim) > 1:
            suspect = max(suspect.halves(), key=lambda half: self._suspicion(half, scales, claim))
        if (
            len(suspect.indices) == 1
            and (verdict := self._at_element(suspect, scales, claim)).outcome is not Outcome.OK
        ):
            return verdict
        line = self._line(direction)
        return self._agreement(direction, scales, claim(direction), line.estimate(), "")

    def _suspicion(self, direction: Direction, scales: _Scales, claim: Claim) -> float:
        """The discrepancy, in units of what can be explained."""
        slope, estimate = claim(direction), self._line(direction).estimate()
        if not math.isfinite(slope):
            return math.inf
        gap, doubt = abs(slope - estimate.slope), COVERAGE * estimate.error + scales.rounding_of(direction)
        return 0.0 if not gap > 0 else gap / doubt if doubt else math.inf

    def _at_element(self, direction: Direction, scales: _Scales, claim: Claim) -> Verdict:
        line, slope, name = self._line(direction), claim(direction), self.case.element(direction.indices[0])
        estimate = line.estimate(thorough=self._suspicion(direction, scales, claim) > 1)
        gap, size = abs(slope - estimate.slope), max(abs(slope), abs(estimate.slope))
        doubt = 2 * COVERAGE * estimate.error + _MARGIN * scales.rounding_of(direction)
        weight = direction.weights[0]
        values = f"{slope / weight:.8g} for {name}, where finite differences give {estimate.slope / weight:.8g}"
        if math.isfinite(slope):
            is_wrong = gap > doubt + self.tolerance * size and not (slope == 0 and line.is_flat)
        else:
            is_clear = estimate.is_smooth or estimate.error < _RESOLUTION * abs(estimate.slope)
            is_wrong = is_clear and abs(estimate.slope / weight) < 1e30  # or else it may overflow
        if is_wrong and line.is_constant and abs(slope) <= self.unseen:
            return Verdict(Outcome.UNKNOWN, None, f"the effect of a step in {name} is lost in rounding")
        if is_wrong and line.is_erratic(self._size):
            return Verdict(Outcome.UNKNOWN, None, f"even the smallest step in {name} meets a jump or chaos")
        if is_wrong:
            return Verdict(Outcome.MISMATCH, gap / size, f"it is {values} +- {abs(estimate.error / weight):.1g}")
        return self._agreement(direction, scales, slope, estimate, f" in {name}")

    def _agreement(
        self, direction: Direction, scales: _Scales, slope: float, estimate: Estimate, where: str
    ) -> Verdict:
        """Where no mismatch has been shown: whether one would have been."""
        line, rounding = self._line(direction), scales.rounding_of(direction)
        if not math.isfinite(estimate.error):
            return Verdict(Outcome.UNKNOWN, None, f"a step{where} makes the function fail or leave the finite numbers")
        gap, doubt = abs(slope - estimate.slope), COVERAGE * estimate.error + rounding
        size = _norm(self._gradient[direction.indices] * direction.weights)
        scale = max(scales.typical, size if where else 0.0, line.steepest if size <= _MARGIN * rounding else 0.0)
        if max(doubt, gap - self.tolerance * size) <= _RESOLUTION * scale:
            return Verdict(Outcome.OK, gap / max(scale, size) if gap else 0.0)
        is_zero = abs(slope) <= _MARGIN * _norm(self._spread[direction.indices] * direction.weights)
        is_zero &= abs(slope) <= max(line.steepest, self._size)  # in chaos, a huge slope is all rounding too
        if is_zero and gap <= doubt and (estimate.is_smooth or (slope == 0 and line.is_flat)):
            return Verdict(Outcome.OK, 0.0)
        if estimate.is_smooth and rounding <= estimate.error:
            return Verdict(Outcome.UNKNOWN, None, f"the effect of a step{where} is lost in rounding")
        return Verdict(Outcome.UNKNOWN, None, f"a step{where} meets a kink, a jump or much noise")


class _Scales(NamedTuple):
    """For the elements of one parameter, as a direction weights them."""

    typical: float  # effect of one
    rounding: Vector  # in the library's slope for each

    def rounding_of(self, direction: Direction) -> float:
        return _norm(self.rounding[direction.indices])


def _finite(values: Vector) -> Vector:
    return np.where(np.isfinite(values), values, 0.0)


def _norm(values: Vector) -> float:
    """Without overflow."""
    largest = float(np.abs(values).max(initial=0.0))
    return largest * float(np.linalg.norm(values / largest)) if 0 < largest < math.inf else largest
