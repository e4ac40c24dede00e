"""Finds what combined mode need not run in its forward sweep.

A loop that only adds up terms, and whose sum is only used linearly, has a seed that is known beforehand. So each of its
iterations can run together with its own reverse, and needs no tape. The same holds for a branch, and for the loops and
branches inside these. Each decision is still made just once. The sum may be scaled by an active value: the derivative
by that value then waits for the loop.
"""

from __future__ import annotations

from collections.abc import Container, Iterator
from dataclasses import dataclass, field

from adcc.ad.facts import Facts
from adcc.ad.partials import Formula, Term, partials, sharing
from adcc.ir.analysis.aliasing import reachable
from adcc.ir.nodes import FALSE, Op, Region, Value, is_buffer, is_float
from adcc.ir.ops import SCALAR_OPS, Status, buffers_read, has_effect


@dataclass
class Deferral:
    joint: set[Region] = field(default_factory=set)  # those whose reverse follows at once, so that they tape nothing
    deferred: set[Op] = field(default_factory=set)  # run by the reverse sweep
    trailing: set[Op] = field(default_factory=set)  # scalar work on their results, run after it
    awaited: set[Region] = field(default_factory=set)  # where the reverse sweep asks for some of that work


def defer(facts: Facts, needed: Container[Value]) -> Deferral:
    found = Deferral()
    pending = [facts.entry.body]
    for region in pending:
        found.joint.add(region)
        late: set[Value] = set()
        guards = set(_guards(facts, region))
        for op in sorted(region.ops, key=_loop_depth, reverse=True):  # of two sums that are multiplied, only one can
            if op in guards or not _can_wait(facts, op) or (trailing := _trailing(facts, op)) is None:
                continue
            with_op = late | {result for each in (op, *trailing) for result in each.results}
            if _has_early_seeds(facts, with_op, needed):
                late = with_op
                found.deferred.add(op)
                found.trailing |= trailing
                pending += op.regions
        if any(value in needed for value in late):
            found.awaited.add(region)
    return found


def _guards(facts: Facts, region: Region) -> Iterator[Op]:
    """The operations whose failure must come first: it forestalls an effect, or a `while` that might never end."""
    effect_follows = while_follows = False
    for op in reversed(region.ops):
        inside = list(reachable(facts.module, op))
        statuses = {inner.attr.status for inner in inside if inner.name == "check"}
        if (effect_follows and statuses) or (while_follows and Status.RAISED in statuses):
            yield op
        effect_follows = effect_follows or any(map(has_effect, inside))
        while_follows = while_follows or any(inner.name == "while" for inner in inside)


def _loop_depth(op: Op) -> int:
    return op.is_loop + max((_loop_depth(inner) for region in op.regions for inner in region.ops), default=0)


def _has_early_seeds(facts: Facts, late: set[Value], needed: Container[Value]) -> bool:
    """Whether the adjoints of these values can be had without the values."""
    asked = {value for value in late if value in needed}
    if not asked or not all(map(is_float, asked)):
        return not asked
    return all(
        asked.isdisjoint(_values_in(sharing(formula, op, facts.users)))
        for op in (value.op for value in late)
        if op and op.name in SCALAR_OPS and op in facts.active.ops
        for operand, formula in partials(op)
        if operand in late and operand in facts.active
    )


def _values_in(formula: Formula) -> list[Value]:
    if not isinstance(formula, Term):
        return []
    return [formula.operands[0]] if formula.name == "value" else [v for f in formula.operands for v in _values_in(f)]


def _can_wait(facts: Facts, op: Op) -> bool:
    if op not in facts.active.ops or not (op.name == "if" or (op.name == "for" and facts.is_unordered(op))):
        return False
    if facts.outer_writes(op) or any(map(is_buffer, op.results)):
        return False
    local = {result for inner in op.walk() for result in inner.results}
    for inner in reachable(facts.module, op):
        if has_effect(inner):
            return False
        if inner.name == "check" and inner.operands[0] is FALSE and op.name == "if":  # later code may rely on it
            return False
        for buffer in buffers_read(inner):
            if not facts.aliasing.roots(buffer) <= local and not facts.is_intact(inner, buffer, split=False):
                return False
    return True


def _trailing(facts: Facts, op: Op) -> set[Op] | None:
    """All that depends on the results of `op`, if that is only scalar work."""
    found: set[Op] = set()
    pending = list(op.results)
    for value in pending:
        for user in facts.users.get(value, ()):
            if user is op.parent or user in found:
                continue
            if not (isinstance(user, Op) and user.parent is op.parent and user.name in SCALAR_OPS):
                return None
            found.add(user)
            pending += user.results
    return found
