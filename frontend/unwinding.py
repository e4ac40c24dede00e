"""Rewrites traced IR so that chosen checks leave a region, with values, instead of abandoning the call."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence

from adcc.ir.builder import Builder, Values
from adcc.ir.nodes import FALSE, ONE, ZERO, Op, Region, Value, const
from adcc.ir.rewriter import Rewriter
from adcc.ir.types import Type


class Unwinder(Rewriter):
    """Every region that holds such a check gives an *outcome* before its own yields. That has the types `outcome`, and
    starts with a number, which is 0 if no check has failed. `failed` gives it for a check.
    """

    def __init__(
        self, b: Builder, caught: Container[Op], outcome: Sequence[Type], failed: Callable[[Op], Values]
    ) -> None:
        super().__init__(b)
        self.caught, self.failed = caught, failed
        self.passed: list[Value] = [const(type) for type in outcome]

    def value(self, old: Value) -> Value:
        return self.new.get(old, old)  # what lies outside stays

    def unwind(self, region: Region, arguments: Values = ()) -> list[Value]:
        self.new.update(zip(region.params, arguments, strict=False))
        return self._from(region, 0)

    def _from(self, region: Region, start: int) -> list[Value]:
        b, ops = self.b, region.ops
        stop = next((at for at in range(start, len(ops)) if any(op in self.caught for op in ops[at].walk())), len(ops))
        self.rewrite_all(ops[start:stop])
        if stop == len(ops):
            return [*self.passed, *self.values(region.yields)]
        op, nothing, around = ops[stop], [const(value.type) for value in region.yields], b.span
        b.span = op.span
        if op.name == "check":
            goes_on, outcome = self.value(op.operands[0]), None
        else:
            results = self._control(op)
            self.new.update(zip(op.results, results[len(self.passed) :], strict=False))
            goes_on, outcome = b.op("eq", results[0], ZERO), results[: len(self.passed)]
        results_here = b.branch(
            goes_on, lambda: self._from(region, stop + 1), lambda: [*(outcome or self.failed(op)), *nothing]
        )
        b.span = around
        return results_here

    def _control(self, op: Op) -> list[Value]:
        b, (control, *firsts) = self.b, self.values(op.operands)
        if op.name == "if":
            return b.branch(control, lambda: self.unwind(op.body), lambda: self.unwind(op.regions[1]))
        loop = b.start("while", [b.op("lt", ZERO, control) if op.name == "for" else control, *self.passed, *firsts])
        with b.inside(loop.body):
            index, *currents = loop.body.params
            yields = self.unwind(op.body, [index, *currents[len(self.passed) :]])
            more = b.op("lt", b.op("add", index, ONE), control) if op.name == "for" else yields.pop()
            loop.body.yields = [*yields, b.op("select", b.op("eq", yields[0], ZERO), more, FALSE)]
        return b.finish(loop)
