"""Turns each `map` into an allocation and the loops that fill it."""

from __future__ import annotations

from adcc.ir.builder import Values
from adcc.ir.nodes import Module, Op, Value
from adcc.ir.rewriter import Rewriter, map_functions
from adcc.ir.types import element_of


def lower_maps(module: Module) -> Module:
    return map_functions(module, lambda function: _Lowerer().run(function))


class _Lowerer(Rewriter):
    def rewrite(self, op: Op) -> Values:
        if op.name != "map":
            return self.copy(op)
        b, extents = self.b, self.values(op.operands)
        buffer = b.alloc(element_of(op.result.type), extents)

        def fill(indices: list[Value]) -> None:
            (element,) = self.inline(op.body, indices)
            b.store(buffer, b.row_major(indices, extents), element)

        b.nest(extents, fill)
        return [buffer]
