"""Turns a `map` or a `resize` into an allocation and the loops that fill it."""

from __future__ import annotations

from adcc.ir.analysis.positions import uses_only_position
from adcc.ir.builder import Values
from adcc.ir.nodes import ZERO, Const, Module, Op, Value
from adcc.ir.rewriter import Rewriter, map_functions
from adcc.ir.types import element_of, fields_of


def lower_maps(module: Module) -> Module:
    return map_functions(module, lambda function: _Lowerer().run(function), only_with=("map",))


def lower_resizes(module: Module) -> Module:
    """The old buffer then keeps its elements, for a reverse sweep to read."""
    return map_functions(module, lambda function: _Copier().run(function), only_with=("resize",))


class _Copier(Rewriter):
    def rewrite(self, op: Op) -> Values:
        if op.name != "resize":
            return self.copy(op)
        b, (old, used, size) = self.b, self.values(op.operands)
        new = b.alloc(element_of(old.type), [size])

        def copy_fields(at: list[Value]) -> None:
            for field in fields_of(old.type):
                b.store(new, at[0], b.load(old, at[0], field), field)

        b.nest([b.op("extent", used)], copy_fields)
        return [new]


class _Lowerer(Rewriter):
    def rewrite(self, op: Op) -> Values:
        if op.name != "map":
            return self.copy(op)
        b, extents = self.b, self.values(op.operands)
        buffer = b.alloc(element_of(op.result.type), extents)
        # One long loop vectorises better than a nest, but a nest of constant extents unrolls better.
        is_long = len(extents) > 1 and not all(isinstance(extent, Const) for extent in extents)
        if is_long and uses_only_position(op.body, op.body.params, op.operands):
            return self.fill(op, buffer, [b.product(extents)])
        return self.fill(op, buffer, extents)

    def fill(self, op: Op, buffer: Value, counts: Values) -> Values:
        b, leading = self.b, [ZERO] * (len(op.operands) - len(counts))

        def store(indices: list[Value]) -> None:
            (element,) = self.inline(op.body, [*leading, *indices])
            b.store(buffer, b.row_major(indices, counts), element)

        b.nest(counts, store)
        return [buffer]
