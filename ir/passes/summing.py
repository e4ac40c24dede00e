"""Adds up the terms of one iteration before they join a loop's sum, so that the next one waits for one addition."""

from __future__ import annotations

from adcc.ir.analysis.nesting import holds_loop
from adcc.ir.analysis.reductions import reduction
from adcc.ir.builder import Values
from adcc.ir.nodes import Function, Module, Op, const, is_float, users_in
from adcc.ir.rewriter import Rewriter, map_functions


def shorten_sums(module: Module) -> Module:
    return map_functions(module, _shorten, only_with=("for",))


def _shorten(function: Function) -> Function:
    loops = (op for op in function.body.walk() if op.name == "for" and op.results and not holds_loop(op.body))
    sums = {loop: found for loop in loops if (found := _long_sums(loop))}
    return _Shortener(sums).run(function) if sums else function


def _long_sums(loop: Op) -> list[int]:
    users = users_in(loop.body)
    return [
        position
        for position, carried in enumerate(loop.carried())
        if is_float(carried.current)
        and (found := reduction(carried, users))
        and found.kind == "add"
        and sum(step.parent is loop.body for step in found.steps) > 1
    ]


class _Shortener(Rewriter):
    def __init__(self, sums: dict[Op, list[int]]) -> None:
        super().__init__()
        self.sums = sums

    def rewrite(self, op: Op) -> Values:
        if op not in self.sums:
            return self.copy(op)
        b, sums, new = self.b, self.sums[op], self.b.start("for", self.values(op.operands), op.attr)
        with b.inside(new.body):
            index, *currents = new.body.params
            starts = [const(value.type, -0.0) if at in sums else value for at, value in enumerate(currents)]
            nexts = enumerate(self.inline(op.body, [index, *starts]))
            new.body.yields = [b.op("add", currents[at], value) if at in sums else value for at, value in nexts]
        return b.finish(new)
