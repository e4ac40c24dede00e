"""The least and the most that an integer may be. This tells which sums and products cannot have wrapped."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import NamedTuple

from adcc.ir.nodes import Const, Value, integer
from adcc.ir.types import BOOL, I32, I64

MAX_SIZE = 1 << 48  # no array is longer, which is checked; no loop lives to run more trips
TOO_LONG = integer(MAX_SIZE + 1)  # a check that an atom is `within` this narrows its interval


class Interval(NamedTuple):
    low: int
    high: int

    def covers(self, other: Interval) -> bool:
        return self.low <= other.low and other.high <= self.high

    def plus(self, other: Interval) -> Interval:
        return Interval(self.low + other.low, self.high + other.high)

    def negated(self) -> Interval:
        return Interval(-self.high, -self.low)

    def minus(self, other: Interval) -> Interval:
        return self.plus(other.negated())

    def times(self, other: Interval) -> Interval:
        corners = [a * b for a in self for b in other]
        return Interval(min(corners), max(corners))

    def hull(self, other: Interval) -> Interval:
        return Interval(min(self.low, other.low), max(self.high, other.high))


ANY, SIZES = Interval(-(1 << 63), (1 << 63) - 1), Interval(0, MAX_SIZE)
_ZERO = Interval(0, 0)
_OF_TYPE = {BOOL: Interval(0, 1), I32: Interval(-(1 << 31), (1 << 31) - 1)}
_RULES: dict[str, Callable[..., Interval]] = {
    "add": Interval.plus,
    "sub": Interval.minus,
    "mul": Interval.times,
    "neg": Interval.negated,
    "min": lambda a, b: Interval(*map(min, a, b)),
    "max": lambda a, b: Interval(*map(max, a, b)),
    "select": lambda condition, a, b: a.hull(b),
    "convert": lambda a: a,
    "floordiv": lambda a, b: a.hull(_ZERO if b.low >= 0 else a.negated()),
    "mod": lambda a, b: b.hull(_ZERO),
    "checkpoint": lambda snapshots, n: n,
    "wrap": lambda index, extent: extent.hull(_ZERO),
}


def interval(value: Value) -> Interval:
    """If that of a sum or a product is less than `ANY`, nothing wrapped on the way to it."""
    if value.interval is None:
        found = _interval(value)
        value.interval = found if ANY.covers(found) else ANY
    return value.interval


def _interval(value: Value) -> Interval:
    op = value.op
    if value.type is not I64:
        return _OF_TYPE.get(value.type, ANY)  # type: ignore[arg-type]
    if isinstance(value, Const):
        return Interval(value.value, value.value)
    if op is None:
        return Interval(0, MAX_SIZE - 1) if is_index(value) else ANY
    if op.name in ("extent", "broadcast", "stretch"):
        return SIZES
    return _RULES[op.name](*map(interval, op.operands)) if op.name in _RULES else ANY


def is_index(value: Value) -> bool:
    """Of a loop or a map."""
    owner = value.region.owner
    if value.op is not None or owner is None or not value.region.repeats:
        return False
    return owner.name == "map" or value is value.region.params[0]


def product(factors: Iterable[Value], coefficient: int = 1) -> Interval:
    """What it would be without wrapping."""
    return functools.reduce(Interval.times, map(interval, factors), Interval(coefficient, coefficient))
