"""The reverse sweep. It only asks for the primal values that it needs; where they come from is the planner's affair."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol, TypeAlias

from adcc.ad.blaming import noting
from adcc.ad.facts import Facts
from adcc.ad.partials import emit, partials, scaled, sharing
from adcc.ad.reloading import lasting_stores
from adcc.ad.shadows import Shadows
from adcc.ir.analysis.recurrences import ADJOINT
from adcc.ir.analysis.reductions import is_sum
from adcc.ir.builder import Builder, Values
from adcc.ir.nodes import (
    ONE,
    Function,
    Op,
    Region,
    Value,
    captured_values,
    const,
    free_values,
    is_buffer,
    is_float,
)
from adcc.ir.ops import SCALAR_OPS, Matrix, Product, matrices
from adcc.ir.types import stored_type

Adjoints: TypeAlias = dict[Value, Value]  # of scalars; one that is absent is zero


class Primal(Protocol):
    """The reverse sweep's view of the forward sweep."""

    def value(self, old: Value) -> Value: ...

    def reload(self, store: Op) -> Value:
        """What a store wrote, from its array, where it still is."""

    def operand(self, product: Op, position: int) -> Matrix:
        """A factor of a `matmul`, as it was then."""

    def frame(self, call: Op) -> Value:
        """What the callee's forward sweep kept."""

    def is_deferred(self, op: Op) -> bool:
        """Whether the forward sweep has left a branch or a loop out, to be run region by region with its reverse."""

    def awaited(self, region: Region) -> list[Op]:
        """If the sweep asks for results of a region's deferred operations: these, and the scalar work on them."""

    def trail(self, region: Region) -> list[Value]:
        """Do that work, once the deferred operations have run."""

    def enter(self, loop: Op) -> bool:
        """Prepare for the reverse of a loop. Gives whether its iterations must then come last first."""

    def revisit(self, region: Region, arguments: Values, sweep: Callable[[], None]) -> list[Value]:
        """Make a region's values available, and call `sweep`. If the region is run only now, give its yields."""

    def conclude(self, op: Op, results: Values) -> None:
        """Take the results of a deferred operation."""


class Reverse:
    def __init__(self, facts: Facts, b: Builder, primal: Primal, table: Value) -> None:
        self.facts, self.b, self.primal = facts, b, primal
        self.shadows = Shadows(facts, b, primal.value, table)
        self.stored = lasting_stores(facts)

    def scalars(self, values: Sequence[Value]) -> list[Value]:
        return [value for value in values if is_float(value) and value in self.facts.active]

    def add(self, adjoints: Adjoints, value: Value, term: Value | None) -> None:
        if term and value in self.facts.active:
            adjoints[value] = self.b.op("add", adjoints[value], term) if value in adjoints else term

    def sweep(self, region: Region, adjoints: Adjoints) -> None:
        outer, awaited = self.b.span, dict.fromkeys(self.primal.awaited(region))
        if awaited:
            self._sweep_awaited(region, list(awaited), adjoints)
        for op in self._backwards([op for op in region.ops if op not in awaited]):
            getattr(self, "_scalar" if op.name in SCALAR_OPS else f"_{op.name}")(op, adjoints)
        self.b.span = outer

    def _backwards(self, ops: list[Op]) -> Iterator[Op]:
        for op in reversed(ops):
            if op in self.facts.active.ops:
                self.b.span = op.span
                self.shadows.prepare(op)
                yield op

    def _sweep_awaited(self, region: Region, ops: list[Op], adjoints: Adjoints) -> None:
        """They go first, as if they had run last. Their other operands get derivatives once their values are known."""
        late, scalars = {result for op in ops for result in op.results}, [op for op in ops if not op.regions]
        for op in self._backwards(scalars):
            self._scalar(op, adjoints, late.__contains__)
        for op in self._backwards([op for op in ops if op.regions]):
            (self._for if op.is_loop else self._if)(op, adjoints)
        self.primal.trail(region)
        for op in self._backwards(scalars):
            self._scalar(op, adjoints, lambda operand: operand not in late)

    def callee(self, function: Function, seeds: Values) -> list[Value]:
        """From the adjoints of a function's float results to those of its float parameters."""
        adjoints: Adjoints = {}
        for result, seed in zip(filter(is_float, function.body.yields), seeds, strict=True):
            self.add(adjoints, result, seed)
        self.primal.revisit(function.body, (), lambda: self.sweep(function.body, adjoints))
        return totals(adjoints, [param for param in function.params if is_float(param)])

    def _scalar(self, op: Op, adjoints: Adjoints, wanted: Callable[[Value], bool] = lambda _: True) -> None:
        b, adjoint = self.b, adjoints.get(op.result)
        for operand, formula in partials(op) if adjoint else ():
            if adjoint and operand in self.facts.active and wanted(operand):
                sources = [adjoint]
                partial = emit(b, sharing(formula, op, self.facts.users), op.result.type, noting(self._recall, sources))
                term = b.convert(scaled(b, partial, adjoint), operand.type)
                self.add(adjoints, operand, self.facts.blame.term(b, op, term, sources))

    def _recall(self, value: Value) -> Value:
        return self.primal.reload(self.stored[value]) if value in self.stored else self.primal.value(value)

    def _load(self, op: Op, adjoints: Adjoints) -> None:
        if adjoint := adjoints.pop(op.result, None):
            self.b.accumulate(self.shadows[op.operands[0]], self.primal.value(op.operands[1]), adjoint, op.attr)

    def _accumulate(self, op: Op, adjoints: Adjoints) -> None:
        buffer, index, value = op.operands
        if value in self.facts.active:
            self.add(adjoints, value, self.b.load(self.shadows[buffer], self.primal.value(index), op.attr))

    def _store(self, op: Op, adjoints: Adjoints) -> None:
        buffer, index, value = op.operands
        self._accumulate(op, adjoints)
        if not self.facts.is_first_write(op, buffer):
            self.b.store(self.shadows[buffer], self.primal.value(index), const(value.type), op.attr)

    def _clobber(self, op: Op, adjoints: Adjoints) -> None:
        b, shadow, (offset, size) = self.b, self.shadows[op.operands[0]], map(self.primal.value, op.operands[1:3])
        zero = const(stored_type(shadow.type, None))
        b.nest([b.op("extent", size)], lambda at: b.store(shadow, b.op("add", offset, *at), zero))

    def _alloc(self, op: Op, adjoints: Adjoints) -> None:
        self.shadows.retire(op.result)

    _table = _alloc

    def _matmul(self, op: Op, adjoints: Adjoints) -> None:
        b, primal, (left, right, out) = self.b, self.primal, matrices(op)
        m, n, k = map(primal.value, op.operands[:3])

        def shadow(matrix: Matrix) -> Matrix:
            return Matrix(self.shadows[matrix.buffer], *map(primal.value, matrix[1:]))

        seed, adding, blame = shadow(out), Product(add=True, strong_zero=True), self.facts.blame
        if left.buffer in self.facts.active:
            blame.product(b, op, [m, k, n, *seed, *primal.operand(op, 1).transposed(), *shadow(left)], adding)
        if right.buffer in self.facts.active:
            blame.product(b, op, [k, n, m, *primal.operand(op, 0).transposed(), *seed, *shadow(right)], adding)
        if not op.attr.add and not self.facts.is_first_write(op, out.buffer):
            zero = const(stored_type(seed.buffer.type, None))
            b.nest([m, n], lambda at: b.store(seed.buffer, seed.position(b, *at), zero))

    def _call(self, op: Op, adjoints: Adjoints) -> None:
        floats, seeds = list(filter(is_float, op.operands)), totals(adjoints, list(filter(is_float, op.results)))
        operands = [self.primal.frame(op), self.shadows.table, *seeds]
        terms = self.b.emit("call", operands, [value.type for value in floats], self.facts.half(op.attr, "reverse"))
        for operand, term in zip(floats, terms, strict=True):
            self.add(adjoints, operand, term)

    def _opaque(self, op: Op, adjoints: Adjoints) -> None:
        if halves := self.facts.halves.get(op):
            values = [op.results[at] for at in halves.usage.active_results]
            values += filter(is_buffer, (op.operands[at] for at in halves.usage.active))
            given = [self.shadows[value] if is_buffer(value) else totals(adjoints, [value])[0] for value in values]
            for operand, term in halves.backwards(self.b, self.primal.value, given):
                self.add(adjoints, operand, term)
        for result in filter(is_buffer, op.results):
            self.shadows.retire(result)

    def _outer(self, op: Op) -> list[Value]:
        """The active scalars from outside that the regions of `op` read."""
        inside = set(captured_values(op))
        return self.scalars([value for value in free_values(op) if value in inside])

    def _if(self, op: Op, adjoints: Adjoints) -> None:
        outer = self._outer(op)

        def side(region: Region) -> list[Value]:
            inner = {value: adjoints[value] for value in outer if value in adjoints}
            for value, result in zip(region.yields, op.results, strict=True):
                self.add(inner, value, adjoints.get(result))
            yields = self.primal.revisit(region, (), lambda: self.sweep(region, inner))
            return totals(inner, outer) + yields

        results = self.b.branch(self.primal.value(op.operands[0]), lambda: side(op.body), lambda: side(op.regions[1]))
        adjoints.update(zip(outer, results, strict=False))
        self.primal.conclude(op, results[len(outer) :])

    def _for(self, op: Op, adjoints: Adjoints) -> None:
        b, primal, facts = self.b, self.primal, self.facts
        count = b.op("extent", primal.value(op.operands[0] if op.name == "for" else op.results[-1]))
        active = [each for each in op.carried() if self.scalars([each.current, each.last])]
        sums = [each for each in active if is_sum(each, facts.users)]  # their adjoints are the same in every iteration
        chained = [each for each in active if each not in sums]
        outer, unordered = self._outer(op), not primal.enter(op) and facts.is_unordered(op)

        def body(step: Value, *carried: Value) -> list[Value]:
            inner = dict(zip(outer, carried, strict=False))
            for each, adjoint in zip(chained, carried[len(outer) :], strict=False):
                self.add(inner, each.next, adjoint)
            for each in sums:
                self.add(inner, each.next, adjoints.get(each.last))
            index = step if unordered else b.op("sub", b.op("sub", count, ONE), step)
            arguments = [index, *carried[len(outer) + len(chained) :]]
            yields = primal.revisit(op.body, arguments, lambda: self.sweep(op.body, inner))
            return totals(inner, [*outer, *(each.current for each in chained)]) + yields

        firsts = totals(adjoints, [*outer, *(each.last for each in chained)])
        firsts += map(primal.value, op.operands[1:] if primal.is_deferred(op) else ())
        shares_table = any(o.name == "call" or not facts.identities.of.keys().isdisjoint(o.results) for o in op.walk())
        results = b.loop(count, body, firsts, independent=unordered and not shares_table)
        if chained and (loop := results[0].op):
            loop.attr = ADJOINT
        adjoints.update(zip(outer, results, strict=False))
        for each, adjoint in zip(chained, results[len(outer) :], strict=False):
            self.add(adjoints, each.first, adjoint)
        for each in sums:
            self.add(adjoints, each.first, adjoints.get(each.last))
        primal.conclude(op, results[len(outer) + len(chained) :])

    _while = _for


def totals(adjoints: Adjoints, values: Sequence[Value]) -> list[Value]:
    return [adjoints.get(value) or const(value.type, 0) for value in values]
