"""Gives the loop over a sparse row a version with plain products, for when the row's factors are finite and not zero.

A `mul0` needs a test, which on scalars costs more than the product. One for each row is enough.
"""

from __future__ import annotations

from adcc.ir.analysis.nesting import is_invariant
from adcc.ir.analysis.positions import is_sparse_row
from adcc.ir.builder import Values
from adcc.ir.nodes import Module, Op, Value
from adcc.ir.rewriter import Rewriter, map_functions

_MOST_OPS = 60


def version_products(module: Module) -> Module:
    if not any(map(_factors, module.walk())):
        return module
    return map_functions(module, lambda function: _Versioner().run(function), only_with=("mul0",))


def _factors(loop: Op) -> dict[Op, Value]:
    """For each `mul0` that has one, the factor that is the same throughout the loop."""
    ops = list(loop.body.walk()) if is_sparse_row(loop) else []
    products = [op for op in ops if op.name == "mul0" and len(ops) <= _MOST_OPS]
    return {op: factor for op in products for factor in op.operands if is_invariant(factor, loop)}


class _Versioner(Rewriter):
    def __init__(self) -> None:
        super().__init__()
        self.plain: dict[Op, Value] = {}

    def rewrite(self, op: Op) -> Values:
        if op in self.plain:
            return [self.b.op("mul", *self.values(op.operands))]
        if not (factors := _factors(op)):
            return self.copy(op)
        ordinary = self.b.all(map(self.is_ordinary, self.values(dict.fromkeys(factors.values()))))
        return self.b.branch(ordinary, lambda: self.version(op, factors), lambda: self.version(op, {}))

    def version(self, loop: Op, plain: dict[Op, Value]) -> Values:
        self.plain = plain
        return self.copy(loop)

    def is_ordinary(self, factor: Value) -> Value:
        return self.b.op("lt", self.b.op("sub", factor, factor), self.b.op("abs", factor))  # inf - inf is NaN
