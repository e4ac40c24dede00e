"""Lets combined mode itself clear the shadows that `grad` is to set, so that it need not go through them twice.

The first loop to reach a shadow often adds to every element. It then leaves out what was there. And the memory of a
shadow that is yet to be set can hold the tape that this loop reads.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from adcc.ir.analysis.aliasing import accesses_elements
from adcc.ir.analysis.nesting import owners
from adcc.ir.analysis.positions import dense_span, rectangle
from adcc.ir.builder import Values
from adcc.ir.nodes import ZERO, Function, Module, Op, Region, Users, Value, const, is_buffer, users_in, uses
from adcc.ir.ops import ACCESSES, Space
from adcc.ir.polynomial import Polynomial, polynomial
from adcc.ir.rewriter import Rewriter
from adcc.ir.signature import Signature, positions
from adcc.ir.types import BOOL, stored_type

_SHORT = 1024  # elements


def absorb_clearing(module: Module, signature: Signature) -> tuple[Module, frozenset[int]]:
    """Takes the finished `vjp`, and also gives which of its shadow buffers it now clears.

    If there are any, it has a last parameter that says whether to.
    """
    entry = module.entry
    sizes = [
        entry.params[at + 1]
        for at, leaf in positions(signature.arguments)
        if leaf.active and is_buffer(entry.params[at])
    ]
    shadows, users = entry.params[len(entry.params) - len(sizes) :], users_in(entry.body)
    plans = {
        number: _Shadow(shadow, size, list(_first_uses(entry.body, shadow)))
        for number, (shadow, size) in enumerate(zip(shadows, sizes, strict=True))
        if all(map(accesses_elements, users.get(shadow, ())))
    }
    plans = {number: plan for number, plan in plans.items() if any(use.write for use in plan.first_uses)}
    if not plans:
        return module, frozenset()
    clearer = _Clearer(list(plans.values()), users)
    return Module(module.functions | {entry.name: clearer.run(entry)}, module.entries), frozenset(plans)


class _Use(NamedTuple):
    """Where a shadow must be clear: before an operation, or at the end of a branch that has no use for it."""

    place: Op | Region
    write: Op | None = None  # an accumulation, inside `place`, that reaches each of `length` elements once
    length: Polynomial | None = None


class _Shadow(NamedTuple):
    buffer: Value
    size: Value
    first_uses: list[_Use]


def _first_uses(region: Region, shadow: Value) -> Iterator[_Use]:
    op = next((op for op in region.ops if shadow in uses(op)), None)
    if op is None:
        yield _Use(region)
    elif op.name == "if":
        for side in op.regions:
            yield from _first_uses(side, shadow)
    else:
        write, *others = (inner for inner in op.walk() if shadow in inner.operands)
        same_place = all(other.name == "accumulate" and other.operands[1] is write.operands[1] for other in others)
        length = _length(write, op) if write.name == "accumulate" and write is not op and same_place else None
        yield _Use(op, write, length) if length and (length.constant or _SHORT) >= _SHORT else _Use(op)


def _length(write: Op, nest: Op) -> Polynomial | None:
    counts = rectangle(write, nest)
    if counts is None or not all(loop.attr in (None, True) for loop in owners(write, nest.parent)):
        return None
    span = dense_span(polynomial(write.operands[1]), counts)
    return span[1] if span and span[0].constant == 0 else None


def _lodger(shadow: _Shadow, users: Users) -> Op | None:
    """An allocation whose elements are each read for the last time just before the shadow's own are set."""
    (place, write, _), *others = shadow.first_uses
    if others or write is None or not isinstance(place, Op):
        return None
    ops = place.parent.ops
    earlier = {inner for op in ops[: ops.index(place)] for inner in op.walk()}
    reads = write.parent.ops[: write.parent.ops.index(write)]
    reads = [op for op in reads if op.name == "load" and op.operands[1] is write.operands[1]]
    releases = (op for op in ops if op.name == "release")
    finished = {*reads, *releases, *(op for op in earlier if op.name in ACCESSES)}
    tapes = [op.operands[0] for op in reads if op.operands[0].type == shadow.buffer.type]
    allocs = (tape.made_by("alloc") for tape in tapes if finished.issuperset(users[tape]))
    return next((op for op in allocs if op and op in earlier and op.attr == Space.WORKSPACE), None)


class _Clearer(Rewriter):
    def __init__(self, shadows: list[_Shadow], users: Users) -> None:
        super().__init__()
        self.uses: dict[Op | Region, list[tuple[_Shadow, _Use]]] = {}
        for shadow in shadows:
            for use in shadow.first_uses:
                self.uses.setdefault(use.place, []).append((shadow, use))
        self.writes = {use.write for shadow in shadows for use in shadow.first_uses}
        self.hosts = {alloc: shadow for shadow in shadows if (alloc := _lodger(shadow, users))}

    def run(self, function: Function) -> Function:
        body = self.b.region
        params = [body.add_param(param.type) for param in function.params]
        self.fresh = body.add_param(BOOL)
        body.yields = self.inline(function.body, params)
        return Function(function.name, body, function.span)

    def inline(self, region: Region, arguments: Values = ()) -> list[Value]:
        yields = super().inline(region, arguments)
        self.clear(region)
        return yields

    def rewrite(self, op: Op) -> Values:
        b = self.b
        self.clear(op)
        if op in self.hosts:
            return self.lodge(op, self.hosts[op])
        if op not in self.writes:
            return self.copy(op)
        buffer, index, value = self.values(op.operands)
        old = b.op("select", self.fresh, const(value.type), b.load(buffer, index))
        b.store(buffer, index, b.op("add", old, value))
        return []

    def clear(self, place: Op | Region) -> None:
        """Whatever the operation will not set."""
        b = self.b
        for shadow, use in self.uses.get(place, ()):
            buffer, start = self.value(shadow.buffer), self.evaluate(use.length) if use.length else ZERO
            count = b.op("extent", b.op("select", self.fresh, b.op("sub", self.value(shadow.size), start), ZERO))
            b.nest([count], partial(self.store_zero, buffer, start))

    def store_zero(self, buffer: Value, start: Value, at: Values) -> None:
        self.b.store(buffer, self.b.op("add", start, at[0]), const(stored_type(buffer.type, None)))

    def lodge(self, alloc: Op, host: _Shadow) -> Values:
        b = self.b
        size = b.product(self.values(alloc.operands))
        fits = b.op("and", self.fresh, b.op("le", size, self.value(host.size)))

        def shared() -> Values:
            b.emit("retain", [self.value(host.buffer)])
            return [self.value(host.buffer)]

        return b.branch(fits, shared, lambda: self.copy(alloc))
