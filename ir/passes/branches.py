"""Simplifies `if`: to selects where both sides are cheap, and to a check where one side always fails."""

from __future__ import annotations

from adcc.ir.builder import Values
from adcc.ir.nodes import FALSE, Module, Op, Region, Value, is_buffer, is_float
from adcc.ir.ops import ELEMENTARY, SCALAR_OPS
from adcc.ir.rewriter import Rewriter, map_functions

_SPECULATION_BUDGET = 8
_SLOW = dict.fromkeys(("div", "sqrt", "floordiv", "mod"), 4)


def simplify_branches(module: Module) -> Module:
    return map_functions(module, lambda function: _Simplifier().run(function), only_with=("if",))


def _speculation_cost(op: Op) -> int:
    """Of running `op` whether or not it is needed."""
    if op.name == "if" and not any(map(is_buffer, op.results)):
        return sum(_speculation_cost(inner) for side in op.regions for inner in side.ops)
    return _SLOW.get(op.name, 1) if op.name in SCALAR_OPS and op.name not in ELEMENTARY else _SPECULATION_BUDGET + 1


def _failure(side: Region) -> Op | None:
    return next((op for op in side.ops if op.name == "check" and op.operands[0] is FALSE), None)


class _Simplifier(Rewriter):
    def rewrite(self, op: Op) -> Values:
        if op.name != "if" or self.b.truth(condition := self.value(op.operands[0])) is not None:
            return self.copy(op)
        then, otherwise = op.regions
        if check := _failure(then):
            self.fail_if(condition, check)
            return self.inline(otherwise)
        if check := _failure(otherwise):
            self.fail_if(self.b.op("not", condition), check)
            return self.inline(then)
        if _speculation_cost(op) <= _SPECULATION_BUDGET:
            pairs = zip(self.inline(then), self.inline(otherwise), strict=True)
            return [self.b.op("select", condition, *pair) for pair in pairs]
        results = self.copy(op)
        sides = [side.yields for side in self.b.region.ops[-1].regions]
        return [self.merged(condition, *values) for values in zip(results, *sides, strict=True)]

    def fail_if(self, condition: Value, check: Op) -> None:
        b, before = self.b, check.parent.ops[: check.parent.ops.index(check)]
        if all(op.name in SCALAR_OPS and op.name not in ELEMENTARY for op in before):
            self.rewrite_all(before)
            span, b.span = b.span, check.span
            b.check(b.op("not", condition), check.attr, *self.values(check.operands[1:]))
            b.span = span
        else:
            b.branch(condition, lambda: self.rewrite_all([*before, check]))
            b.assume(condition, False)

    def merged(self, condition: Value, result: Value, then: Value, otherwise: Value) -> Value:
        """Flags and extents that the sides merely choose become selects, which folding can see through."""
        if then is otherwise:
            return then
        chosen = max(then.region.depth, otherwise.region.depth) <= self.b.region.depth
        if chosen and not is_buffer(result) and not is_float(result):
            return self.b.op("select", condition, then, otherwise)
        return result
