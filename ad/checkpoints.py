"""Finds the time loops that combined mode may run twice, so that the tape holds only a block of their steps.

The forward sweep keeps a checkpoint, the loop's state, at the start of each block. The reverse sweep goes back to it
and tapes that block. `replaying.py` writes the code.
"""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from adcc.ad.facts import Facts
from adcc.ad.partials import Recall
from adcc.ir.analysis.nesting import is_invariant, owners
from adcc.ir.builder import Builder, Values
from adcc.ir.nodes import ONE, Const, Op, Value, captured_values, const, is_buffer, is_float
from adcc.ir.ops import ACCESSES, ELEMENTARY, SCALAR_OPS
from adcc.ir.polynomial import polynomial
from adcc.ir.types import F64, I64, Scalar, as_scalar, element_of

_CACHE_BYTES = 8 << 20  # a tape up to this size is not worth a second run
_BLOCK_BYTES = 4 << 20
_LONG = 64  # trips
_FEW_FUNCTIONS = 2
# Costs are in operations on one lane of a vector. That of a byte is for its way to main memory and back.
_BYTE, _SCALAR, _ELEMENTARY = 10, 6, 30
_COSTS = dict.fromkeys(("div", "sqrt"), 8)
_REPEATABLE = frozenset({*SCALAR_OPS, *ACCESSES, "alloc", "table", "check", "if", "for"})


@dataclass(frozen=True)
class Checkpointed:
    """A `for` whose state is what it carries, and the contents of the `saved` buffers."""

    loop: Op
    saved: dict[Value, Values]  # each with the factors of its size


def checkpointed_loops(facts: Facts, kept: Collection[Value]) -> dict[Op, Checkpointed]:
    """Of those that lie one in another, only the innermost."""
    found: dict[Op, Checkpointed] = {}
    for op in reversed(list(facts.entry.body.walk())):
        if op.name == "for" and op in facts.active.ops and _steps_in_time(op) and found.keys().isdisjoint(op.walk()):
            eligible = (
                _keeps_arrays(op, kept) and not facts.is_unordered(op) and _is_cheap(op) and _can_repeat(facts, op)
            )
            if eligible and (state := checkpointed(facts, op)):
                found[op] = state
    return found


def _steps_in_time(loop: Op) -> bool:
    """Whether each iteration makes long arrays anew from the old ones."""
    if not any(op.is_loop and not _is_short(op) for op in loop.body.walk()):
        return False
    return any(map(is_buffer, loop.results)) or any(
        op.name == "store"
        and op.parent is not loop.body
        and is_invariant(op.operands[0], loop)
        and loop.body.params[0] not in polynomial(op.operands[1]).atoms()
        for op in loop.body.walk()
    )


def _keeps_arrays(loop: Op, kept: Collection[Value]) -> bool:
    values = [*loop.body.params, *(value for op in loop.body.walk() for value in op.results)]
    return any(value in kept and (is_buffer(value) or value.region is not loop.body) for value in values)


def _is_cheap(loop: Op) -> bool:
    """A step with several elementary functions for each element is not worth a second run, nor the code for one."""
    return sum(op.name in ELEMENTARY and op.parent is not loop.body for op in loop.body.walk()) <= _FEW_FUNCTIONS


def _is_short(loop: Op) -> bool:
    return isinstance(count := loop.operands[0], Const) and count.value < _LONG


def _can_repeat(facts: Facts, loop: Op) -> bool:
    """A second run may round differently, and must make the same arrays even so."""

    @functools.cache
    def is_foreseeable(value: Value) -> bool:
        """Whether it follows from the loop's index and from what was there before."""
        if is_invariant(value, loop) or value is loop.body.params[0]:
            return True
        op = value.op
        return bool(op and op.name in SCALAR_OPS and all(not is_float(v) and is_foreseeable(v) for v in op.operands))

    def repeats(op: Op) -> bool:
        if op.name not in _REPEATABLE or not all(isinstance(_element(v), Scalar) for v in (*op.operands, *op.results)):
            return False
        if op.name == "if":
            return all(facts.identities.of.keys().isdisjoint(inner.results) for inner in op.walk())
        return all(map(is_foreseeable, _sizes(op)))

    return all(map(repeats, loop.walk()))


def _element(value: Value) -> object:
    return element_of(value.type) if is_buffer(value) else value.type


def _sizes(op: Op) -> Values:
    return op.operands if op.name == "alloc" else op.operands[:1] if op.name == "for" else ()


def checkpointed(facts: Facts, loop: Op) -> Checkpointed | None:
    """None if a saved buffer has no known size, or if anything could tell that it has been put back."""
    aliasing, body = facts.aliasing, facts.entry.body
    own, later = facts.writes_to_state(loop)
    changing = aliasing.reads(loop) & aliasing.roots_of(own + later)
    visible = filter(is_buffer, [*captured_values(loop), *loop.body.params])
    saved = [buffer for buffer in visible if aliasing.roots(buffer) & changing]
    lasting = aliasing.reached_from(aliasing.roots_of([*body.params, *body.yields]))
    sizes = {buffer: facts.size_of(buffer) for buffer in saved}
    if not all(sizes.values()) or any(aliasing.roots(buffer) & lasting for buffer in saved + own):
        return None
    # The reverse of an outer loop may take a later iteration next, and load what that one left in memory.
    for outer in owners(loop):
        if outer.is_loop and (outer.attr or facts.is_unordered(outer)):
            disturbed = aliasing.roots_of(saved if outer.attr else saved + own)
            if any(outer.body not in root.region.ancestry() for root in disturbed):
                return None
    return Checkpointed(loop, sizes)


class Estimate:
    """Code that works out, before a loop, what one of its steps will cost. It counts in floats, which cannot wrap."""

    def __init__(self, facts: Facts, b: Builder, recall: Recall, state: Checkpointed) -> None:
        self.facts, self.b, self.recall, self.state, self.loop = facts, b, recall, state, state.loop
        self.typical = functools.cache(self._typical)

    def period(self, kept: Collection[Value]) -> Value:
        """The number of steps to a block. It is all of them if the tape is small, or cheaper than running again."""
        b, steps = self.b, self.product(1, self.loop.operands[:1])
        taped, state, work = map(self.total, (self.taped_bytes(kept), self.state_bytes(), self.work()))
        leanest = b.op("sqrt", b.op("div", b.op("mul", steps, state), taped))
        cached = b.op("max", b.op("div", const(F64, _BLOCK_BYTES), taped), b.op("mul", leanest, const(F64, 0.5)))
        period = b.op("min", b.op("ceil", b.op("min", leanest, cached)), steps)
        large = b.op("lt", const(F64, _CACHE_BYTES), b.op("mul", steps, taped))
        cheap = b.op("lt", work, b.op("mul", taped, const(F64, _BYTE)))
        chosen = b.op("select", b.op("and", large, cheap), b.convert(period, I64), self.recall(self.loop.operands[0]))
        return b.op("max", chosen, ONE)

    def taped_bytes(self, kept: Collection[Value]) -> Iterator[Value]:
        held = self.facts.aliasing.roots_of(kept)
        for op in self.loop.body.walk():
            if op.name == "alloc" and op.result in held:
                yield self.product(_bytes(op.result), [*self.counts(op), *op.operands])
            elif size := sum(_bytes(value) for value in op.results if value in kept and not is_buffer(value)):
                yield self.product(size, self.counts(op))

    def state_bytes(self) -> Iterator[Value]:
        firsts = {each.current: each.first for each in self.loop.carried()}
        for buffer in (*self.state.saved, *filter(is_buffer, firsts)):
            yield self.product(_bytes(buffer), self.facts.size_of(firsts.get(buffer, buffer)))

    def work(self) -> Iterator[Value]:
        for loop in self.loop.body.walk():
            if loop.is_loop:
                cost = sum(self.cost(op) for op in loop.body.ops)
                yield self.product(cost * (1 if loop.attr else _SCALAR), [*self.counts(loop), loop.operands[0]])

    def cost(self, op: Op) -> int:
        if op.name in ACCESSES:
            atoms = polynomial(op.operands[1]).atoms()
            indirect = any(atom.made_by("load", "wrap") and atom.region is op.parent for atom in atoms)
            return _ELEMENTARY if indirect else 1
        if op.name == "if":
            return sum(self.cost(inner) for region in op.regions for inner in region.ops)
        return _ELEMENTARY if op.name in ELEMENTARY else _COSTS.get(op.name, any(map(is_float, op.results)))

    def counts(self, op: Op) -> list[Value]:
        return [loop.operands[0] for loop in owners(op, self.loop.body) if loop.is_loop]

    def product(self, factor: int, sizes: Values) -> Value:
        floats = (self.b.convert(self.typical(size), F64) for size in sizes)
        return self.b.reduce("mul", [const(F64, factor), *floats])

    def total(self, terms: Iterator[Value]) -> Value:
        return self.b.reduce("add", [const(F64, 1), *terms])

    def _typical(self, value: Value) -> Value:
        """What it is in the second step."""
        if is_invariant(value, self.loop):
            return self.recall(value)
        return self.b.op(value.op.name, *map(self.typical, value.op.operands), attr=value.op.attr) if value.op else ONE


def _bytes(value: Value) -> int:
    return as_scalar(element_of(value.type) if is_buffer(value) else value.type).size
