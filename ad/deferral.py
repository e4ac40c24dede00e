"""Finds what combined mode need not run in its forward sweep.

A loop that only adds up terms, and whose sum is only used linearly, has a seed that is known beforehand. So each of its
iterations can run together with its own reverse, and needs no tape. The same holds for a branch, and for the loops and
branches inside these. Each decision is still made just once.
"""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass, field

from adcc.ad.facts import Facts
from adcc.ir.analysis.aliasing import reachable
from adcc.ir.nodes import FALSE, Op, Region, Value, is_buffer
from adcc.ir.ops import SCALAR_OPS, buffers_read, has_effect


@dataclass
class Deferral:
    joint: set[Region] = field(default_factory=set)  # those whose reverse follows at once, so that they tape nothing
    deferred: set[Op] = field(default_factory=set)  # run by the reverse sweep
    trailing: set[Op] = field(default_factory=set)  # scalar work on their results, run after it


def defer(facts: Facts, needed: Container[Value]) -> Deferral:
    found = Deferral()
    pending = [facts.entry.body]
    for region in pending:
        found.joint.add(region)
        for op in region.ops:
            trailing = _trailing(facts, op, needed) if _can_wait(facts, op) else None
            if trailing is not None:
                found.deferred.add(op)
                found.trailing |= trailing
                pending += op.regions
    return found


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


def _trailing(facts: Facts, op: Op, needed: Container[Value]) -> set[Op] | None:
    """All that depends on the results of `op`, if that is only scalar work that the reverse sweep does not ask for."""
    found: set[Op] = set()
    pending = list(op.results)
    for value in pending:
        if value in needed:
            return None
        for user in facts.users.get(value, ()):
            if user is op.parent or user in found:
                continue
            if not (isinstance(user, Op) and user.parent is op.parent and user.name in SCALAR_OPS):
                return None
            found.add(user)
            pending += user.results
    return found
