"""How the indices in an innermost `for` move, and whether its iterations must run in order."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import NamedTuple

from adcc.ir.analysis.aliasing import Aliasing
from adcc.ir.nodes import Op, Value
from adcc.ir.ops import ACCESSES, LOCKSTEP, SCALAR_OPS
from adcc.ir.polynomial import Polynomial, is_natural, last_index, polynomial


class Line(NamedTuple):
    """`start + stride * index`."""

    stride: Polynomial
    start: Polynomial


def varying_in(loop: Op, seeds: Iterable[Value] = ()) -> set[Value]:
    """The values that may differ between iterations of `loop`, at the same indices of the loops inside it."""
    varying, ops = {*loop.body.params, *seeds}, list(loop.body.walk())
    while True:
        count = len(varying)
        for op in ops:
            if op.is_loop and op.operands[0] not in varying:
                changing = [each for each in op.carried() if each.first in varying or each.next in varying]
                varying.update(value for each in changing for value in (each.current, each.last))
            elif op.regions or not varying.isdisjoint(op.operands):
                varying.update(op.results, *(region.params for region in op.regions))
        if len(varying) == count or not any(op.is_loop for op in ops):
            return varying


class Dependence:
    """Of a `for` that holds only scalar operations, `ACCESSES`, checks and branches, or that is marked `LOCKSTEP`.

    A load from a fixed place counts as invariant. That is so if there is no `conflict`, and only then matters.
    """

    def __init__(self, loop: Op, aliasing: Aliasing) -> None:
        self.loop, self.aliasing = loop, aliasing
        self.accesses = [op for op in loop.body.walk() if op.name in ACCESSES]
        self.varying = varying_in(loop)

    @staticmethod
    def misfit(loop: Op) -> Op | None:
        """An operation that puts the loop beyond this analysis."""
        control = ("check", "if", "for") if loop.attr == LOCKSTEP else ("check", "if")
        known = {*SCALAR_OPS, *ACCESSES, *control}
        return next((op for op in loop.body.walk() if op.name not in known), None)

    def line(self, value: Value, along: Value | None = None) -> Line | None:
        """`value` in terms of the loop's index, or of another varying atom, if it is linear in that alone."""
        line = Line(*polynomial(value).divide((along or self.loop.body.params[0],)))
        return line if self.varying.isdisjoint([*line.stride.atoms(), *line.start.atoms()]) else None

    def conflict(self) -> tuple[Op, Op] | None:
        """Two accesses that keep iterations from running together, each operation for all of them before the next."""
        pairs = itertools.combinations(() if self.loop.attr else self.accesses, 2)
        return next((pair for pair in pairs if self._conflict(*pair)), None)

    def may_meet(self, a: Op, b: Op) -> bool:
        """Whether two accesses can touch one element, in any iterations."""
        if a.attr != b.attr or not self.aliasing.may_coincide(a.operands[0], b.operands[0]):
            return False
        lines = self._lines(a, b)
        spans = [self._span(line) for line in lines or ()]
        if not spans or spans[0] is None or spans[1] is None:
            return True
        (a_low, a_high), (b_low, b_high) = spans[0], spans[1]
        return not (is_natural(b_low - a_high - 1) or is_natural(a_low - b_high - 1))

    def _conflict(self, earlier: Op, later: Op) -> bool:
        """Lockstep swaps `later` with the `earlier` of a following iteration. Can that show?"""
        if earlier.name == later.name != "store" or not self.may_meet(earlier, later):
            return False
        lines = self._lines(earlier, later)
        if lines is None or lines[0].stride.key != lines[1].stride.key:
            return True
        stride, gap = lines[0].stride, lines[1].start - lines[0].start
        if not is_natural(stride - 1):
            stride, gap = -stride, -gap
        if not is_natural(stride - 1):
            return True
        # They meet if the gap is a whole, positive number of strides.
        between = stride.constant and gap.constant and gap.constant % stride.constant
        return not (between or is_natural(-gap))

    def _lines(self, a: Op, b: Op) -> tuple[Line, Line] | None:
        """Their indices, if these are linear and into the same buffer."""
        if a.operands[0] is not b.operands[0] or a.operands[0] in self.varying:
            return None
        first, second = self.line(a.operands[1]), self.line(b.operands[1])
        return (first, second) if first and second else None

    def _span(self, line: Line) -> tuple[Polynomial, Polynomial] | None:
        """The lowest and the highest index."""
        end = line.start + line.stride * last_index(self.loop.operands[0])
        return (line.start, end) if is_natural(line.stride) else (end, line.start) if is_natural(-line.stride) else None
