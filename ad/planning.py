"""The storage planner: of the primal values that the reverse sweep needs, which to keep and which to compute again.

The cheapest choice is a minimum cut between what cannot be recomputed and what is needed.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass

from adcc.ad.boundary import seeded_extents
from adcc.ad.checkpoints import Checkpointed, checkpointed_loops
from adcc.ad.deferral import Deferral, defer
from adcc.ad.facts import Facts
from adcc.ad.mincut import Edge, sink_side
from adcc.ad.needs import Needs
from adcc.ad.snapshots import Revolved, revolved_loops
from adcc.ir.analysis.aliasing import accesses_elements
from adcc.ir.analysis.nesting import is_invariant
from adcc.ir.nodes import Const, Op, Value, captured_values, is_float
from adcc.ir.ops import ELEMENTARY, SCALAR_OPS, matrices, may_fuse
from adcc.ir.remarks import Reason, because
from adcc.ir.types import Scalar, element_of

# Costs are in units of which taping one byte takes 8. Each loop is taken to run `_TRIPS` times.
_TRIPS, _BYTE = 16, 8
_RECOMPUTING = {"load": 4, "div": 12, "sqrt": 16, "floordiv": 24, "mod": 24}
_ROUNDING = frozenset({"floor", "ceil", "trunc", "rint"})
_SOURCE, _SINK = object(), object()


@dataclass(frozen=True)
class Plan:
    kept: dict[Value, Reason]
    recomputed: frozenset[Op]
    copied: dict[tuple[Op, int], Reason]  # factors of matrix products that are overwritten later
    snapshots: frozenset[Value]  # arguments that the caller may change, and that the tape refers to
    deferral: Deferral
    pooled: frozenset[Value]  # kept arrays that are slices of one for all the iterations of their loop
    checkpointed: dict[Op, Checkpointed]
    revolved: dict[Op, Revolved]


def plan_storage(facts: Facts, needs: Needs, *, split: bool, naive: bool = False) -> Plan:
    """The naive plan keeps every value that is needed. It is the reference that the clever one is tested against."""
    asked = {} if naive else revolved_loops(facts, split=split)
    plan = _plan(facts, needs, split, naive, {}, asked)
    checkpointed = {} if split or naive or asked else checkpointed_loops(facts, plan.kept)
    return _plan(facts, needs, split, naive, checkpointed, {}) if checkpointed else plan


def _plan(
    facts: Facts,
    needs: Needs,
    split: bool,
    naive: bool,
    checkpointed: dict[Op, Checkpointed],
    asked: dict[Op, Revolved],
) -> Plan:
    needed, copied = needs.values | dict.fromkeys(value for loop in checkpointed for value in captured_values(loop)), {}
    needed |= dict.fromkeys(value for each in asked.values() for value in each.needs)
    for product, position in needs.factors:
        factor = matrices(product)[position]
        if spoiler := facts.spoiler(product, factor.buffer, split=split):
            copied[product, position] = spoiler
        else:
            needed.update(dict.fromkeys(part for part in factor if not isinstance(part, Const)))
    in_order, used_in_reverse = naive or facts.module.is_debug, set(needed).union(*seeded_extents(facts).values())
    deferral = Deferral() if split else Deferral({facts.entry.body}) if in_order else defer(facts, used_in_reverse)
    revolved = {loop: each for loop, each in asked.items() if loop not in deferral.deferred}
    deferral.joint.update(loop.body for loop in revolved)
    planner = _Planner(facts, deferral, split, naive)
    wanted = [value for value in needed if not planner.is_at_hand(value)]
    late = sink_side(planner.edges(wanted), _SOURCE, _SINK)
    # A second run of a loop knows nothing of pools.
    replayed = {value for loop in (*checkpointed, *asked) for value in captured_values(loop)}
    kept, recomputed, pooled = {}, set(), set()
    for value in wanted:  # grows as it goes
        if value.op is None or (value, "made") not in late:
            kept[value] = planner.obstacle(value) or because("that costs less than recomputing it")
            if value.op and value not in replayed and _can_pool(facts, value.op):
                pooled.add(value)
                wanted += [extent for extent in value.op.operands if not planner.is_at_hand(extent)]
        elif value.op not in recomputed:
            recomputed.add(value.op)
            wanted += [operand for operand in value.op.operands if not planner.is_at_hand(operand)]
    reread = facts.aliasing.roots_of(value for each in revolved.values() for value in each.needs)
    roots = facts.aliasing.roots_of(wanted) | facts.aliasing.reached_from(reread)  # a second run looks into lists
    snapshots = roots & facts.volatile.keys() if split else set()
    return Plan(
        kept, frozenset(recomputed), copied, frozenset(snapshots), deferral, frozenset(pooled), checkpointed, revolved
    )


def _can_pool(facts: Facts, op: Op) -> bool:
    """Whether each iteration of a `for` allocates an array of one size, and uses it only for its elements."""
    loop = op.parent.owner
    return (
        op.name == "alloc"
        and loop is not None
        and loop.name == "for"
        and isinstance(element_of(op.result.type), Scalar)
        and all(is_invariant(extent, loop) for extent in op.operands)
        and all(map(accesses_elements, facts.users[op.result]))
    )


class _Planner:
    def __init__(self, facts: Facts, deferral: Deferral, split: bool, naive: bool) -> None:
        self.facts, self.joint, self.split, self.naive = facts, deferral.joint, split, naive
        self.is_exact = functools.cache(self._is_exact)

    def is_at_hand(self, value: Value) -> bool:
        region = value.region
        return isinstance(value, Const) or region in self.joint or (region.repeats and value is region.params[0])

    def edges(self, wanted: list[Value]) -> Iterator[Edge]:
        """A value is made on the source's side if only the forward sweep computes it."""
        yield from ((value, _SINK, math.inf) for value in wanted)
        seen, pending = set(wanted), list(wanted)
        for value in pending:
            times = _TRIPS ** min(sum(region.repeats for region in value.region.ancestry()), 6)
            yield (value, "made"), value, times * _BYTE * self.bytes_kept(value)
            op = value.op
            if op is None or self.obstacle(value):
                yield _SOURCE, (value, "made"), math.inf
                continue
            yield _SOURCE, (value, "made"), times * _RECOMPUTING.get(op.name, 2 if is_float(value) else 0)
            for operand in op.operands:
                if not self.is_at_hand(operand):
                    yield operand, (value, "made"), math.inf
                    if operand not in seen:
                        seen.add(operand)
                        pending.append(operand)

    def bytes_kept(self, value: Value) -> int:
        if isinstance(value.type, Scalar):
            return value.type.size
        element = element_of(value.type)
        size = element.size if isinstance(element, Scalar) else 8
        if self.split and (argument := self.facts.volatile.get(value)):
            extents = [extent if isinstance(extent, int) else _TRIPS for extent in argument.extents]
            return 8 + size * math.prod(extents) * 3 // 2  # a loop may well read only part of it
        if allocation := value.made_by("alloc"):  # written anyway, but it can no longer be reused
            return 8 + size * math.prod(n.value if isinstance(n, Const) else _TRIPS for n in allocation.operands) // 2
        if (loop := value.region.owner) and value.op is None:
            passed = loop.body.yields[loop.body.params.index(value) - 1]
            if passed.made_by("alloc"):  # the state of a time loop, whose steps read much of it
                return self.bytes_kept(passed) // 2
        return 8

    def obstacle(self, value: Value) -> Reason | None:
        """Why a value cannot be recomputed, if so. `adcc explain` shows it."""
        op = value.op
        if self.naive:
            return because("the naive plan keeps everything")
        if op is None and value.region.repeats:
            return because("each iteration replaces it")
        if op is None:
            volatile = self.split and value in self.facts.volatile
            return because("the caller may change it; see modified_between" if volatile else "it is an input")
        if op.name == "load":
            return self.facts.spoiler(op, op.operands[0], split=self.split)
        if op.name in ELEMENTARY:
            return because(f"{op.name} is too slow to recompute")
        if op.name == "alloc":
            return because("the reverse sweep reads this array")
        if op.name not in SCALAR_OPS:
            return None if op.name == "table" else because("no loop, branch or call is run a second time")
        if (op.name in _ROUNDING or not is_float(op.result)) and not all(map(self.is_exact, op.operands)):
            return because("recomputed, it might round the other way")
        return None

    def _is_exact(self, value: Value) -> bool:
        """Whether recomputing it gives the same bits, which it may not where a product can be fused into a sum."""
        op = value.op
        if op is None or not is_float(value) or op.name not in SCALAR_OPS or op.name in (*ELEMENTARY, *_ROUNDING):
            return True
        return not may_fuse(op) and all(map(self.is_exact, op.operands))
