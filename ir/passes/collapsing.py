"""Makes one loop of two nested ones that go through whole arrays, so that short rows do not cut the vectors short."""

from __future__ import annotations

from adcc.ir.analysis.nesting import holds_loop, is_invariant, may_fail
from adcc.ir.analysis.positions import uses_only_position
from adcc.ir.builder import Values
from adcc.ir.nodes import ZERO, Function, Module, Op, Value
from adcc.ir.ops import ACCESSES, SCALAR_OPS
from adcc.ir.polynomial import polynomial
from adcc.ir.rewriter import Rewriter, map_functions
from adcc.ir.types import I64


def collapse_nests(module: Module) -> Module:
    def collapse(function: Function) -> Function:
        nests = {op: inner for op in function.body.walk() if (inner := _inner_loop(op))}
        return _Collapser(nests).run(function) if nests else function

    return map_functions(module, collapse, only_with=("for",))


def _inner_loop(outer: Op) -> Op | None:
    """That of a nest that can be collapsed. An access bounds the product of the counts, which so cannot wrap.

    That does not hold if a check may end the nest early.
    """
    if outer.name != "for" or not outer.body.ops:
        return None
    *before, inner = outer.body.ops
    if inner.name != "for" or holds_loop(inner.body) or not is_invariant(inner.operands[0], outer):
        return None
    if not all(op.name in SCALAR_OPS and op.result.type is I64 for op in before):
        return None
    if may_fail(inner) or inner.operands[1:] != outer.body.params[1:] or inner.results != outer.body.yields:
        return None
    carried, column = set(outer.body.params[1:]), inner.body.params[0]
    if any(not carried.isdisjoint(op.operands) for op in outer.body.walk() if op is not inner):
        return None
    if not carried.isdisjoint(value for op in inner.walk() for region in op.regions for value in region.yields):
        return None
    moves = any(op.name in ACCESSES and column in polynomial(op.operands[1]).atoms() for op in inner.body.ops)
    indices, counts = [outer.body.params[0], column], [outer.operands[0], inner.operands[0]]
    return inner if moves and uses_only_position(outer.body, indices, counts) else None


class _Collapser(Rewriter):
    def __init__(self, nests: dict[Op, Op]) -> None:
        super().__init__()
        self.nests = nests

    def rewrite(self, op: Op) -> Values:
        if op not in self.nests:
            return self.copy(op)
        b, inner, (rows, *firsts) = self.b, self.nests[op], self.values(op.operands)

        def body(*params: Value) -> Values:
            self.new[op.body.params[0]] = ZERO
            self.rewrite_all(op.body.ops[:-1])
            return self.inline(inner.body, params)

        count = b.op("mul", rows, self.value(inner.operands[0]))
        return b.loop(count, body, firsts, independent=bool(op.attr and inner.attr))
