"""Makes a check once before a `for`, if every iteration would make it and its outcome can be told in advance.

The call fails just when it would have. Of several failures, it may report one that a later iteration would meet.
"""

from __future__ import annotations

from collections import defaultdict

from adcc.ir.analysis.nesting import is_invariant, is_repeated
from adcc.ir.analysis.positions import is_looked_up
from adcc.ir.builder import Values
from adcc.ir.nodes import FALSE, ONE, ZERO, Module, Op, Value, integer
from adcc.ir.ops import EFFECTS, Status
from adcc.ir.polynomial import Polynomial, polynomial
from adcc.ir.rewriter import Rewriter, map_functions

_Range = tuple[Op, Polynomial, int]  # a check, and the first value and the step of its index


def hoist_checks(module: Module) -> Module:
    return map_functions(module, lambda function: _Hoister().run(function), ("check",), is_repeated)


def _may_raise(op: Op) -> bool:
    """The program's own errors may be there to forestall an implicit one, which must then not be reported.

    Likewise, what it prints on its way to an error must appear.
    """
    return any(
        o.name in ("call", *EFFECTS) or (o.name == "check" and o.attr.status == Status.RAISED) for o in op.walk()
    )


def _is_fixed(op: Op, loop: Op) -> bool:
    return op.name == "check" and all(is_invariant(operand, loop) for operand in op.operands)


def _progression(op: Op, loop: Op) -> tuple[Polynomial, int] | None:
    """For a bounds check of an index that moves by a constant step: its first value and that step."""
    test = op.operands[0].made_by("within") if op.name == "check" else None
    if test is None:
        return None
    index, extent = test.operands
    step, first = polynomial(index).divide((loop.body.params[0],))
    others = [extent, *first.atoms(), *(detail for detail in op.operands[1:] if detail is not index)]
    return (first, step.constant) if step.constant and all(is_invariant(v, loop) for v in others) else None


class _Hoister(Rewriter):
    """It works on each new loop as that is finished, so a check can leave a whole nest."""

    def rewrite(self, op: Op) -> Values:
        results = self.copy(op)
        if op.name == "for":
            loop, span = self.b.region.ops.pop(), self.b.span
            loop.body.ops = self.hoist_from(loop)
            self.b.region.ops.append(loop)
            self.b.span = span
        return results

    def hoist_from(self, loop: Op) -> list[Op]:
        """Returns what stays in the body."""
        b, count = self.b, loop.operands[0]
        guarded = any(_may_raise(op) and not _is_fixed(op, loop) for op in loop.body.ops)
        staying, ranges, blocked = [], [], False
        for op in loop.body.ops:
            b.span = op.span
            if _is_fixed(op, loop) and not blocked:
                self.check_if_run(count, op.operands[0], op, op.operands[1:])
            elif not guarded and (progression := _progression(op, loop)):
                ranges.append((op, *progression))
            else:
                staying.append(op)
                blocked = blocked or _may_raise(op)
        usual = self.are_plain_slices(ranges, count)  # ranges go last, since a fixed check fails in the first iteration
        b.branch(usual, tuple, lambda: self.check_ranges(ranges, count))
        return staying

    def are_plain_slices(self, ranges: list[_Range], count: Value) -> Value:
        """A quick test that is enough for rows that start where an array says, since their checks can go no further."""
        b, extents = self.b, defaultdict(list)
        for check, first, step in ranges:
            if step != 1 or not any(atom.region is b.region and is_looked_up(atom) for atom in first.atoms()):
                return FALSE
            assert check.operands[0].op is not None
            extents[b.evaluate(first)].append(check.operands[0].op.operands[1])
        tests = []
        for start, limits in extents.items():
            room = b.op("sub", b.reduce("min", limits), start)
            tests += [b.op("le", ZERO, start), b.op("le", count, room)]
        return b.all(tests)

    def check_ranges(self, ranges: list[_Range], count: Value) -> None:
        for op, first, step in ranges:
            self.b.span = op.span
            self.check_range(op, count, self.b.evaluate(first), step)

    def check_range(self, check: Op, count: Value, first: Value, step: int) -> None:
        """Counts the trips that stay in bounds, which cannot overflow as the last index might."""
        b, test = self.b, check.operands[0].op
        assert test is not None
        index, extent = test.operands
        room = b.op("sub", b.op("sub", extent, ONE), first) if step > 0 else b.op("add", first, extent)
        trips = b.op("add", b.op("floordiv", room, integer(abs(step))), ONE)
        if first is not ZERO or step != 1:
            trips = b.op("select", b.op("within", first, extent), trips, ZERO)
        offender = b.op("add", first, b.op("mul", trips, integer(step)))
        details = [offender if detail is index else detail for detail in check.operands[1:]]
        self.check_if_run(count, b.op("le", count, trips), check, details)

    def check_if_run(self, count: Value, condition: Value, check: Op, details: Values) -> None:
        self.b.check(self.b.op("or", self.b.op("le", count, ZERO), condition), check.attr, *details)
