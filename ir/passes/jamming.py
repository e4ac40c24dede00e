"""Updates several rows of a matrix in one inner loop, where each is combined with the same other row.

That row is then loaded, or added to, once for all of them, and the inner loop starts and ends less often.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from adcc.ir.analysis.nesting import is_invariant
from adcc.ir.analysis.reductions import is_sum
from adcc.ir.builder import Builder, Values
from adcc.ir.nodes import Function, Module, Op, Region, Value, const, integer, is_float, users_in
from adcc.ir.ops import ACCESSES, ELEMENTARY, SCALAR_OPS
from adcc.ir.polynomial import at_most, polynomial
from adcc.ir.rewriter import Rewriter, map_functions

_ROWS, _SHORT, _MOST_OPS = 4, 8, 16


def jam_rows(module: Module) -> Module:
    def jam(function: Function) -> Function:
        loops = set(filter(_gains, function.body.walk()))
        return _Jammer(loops).run(function) if loops else function

    return map_functions(module, jam)


def _is_plain(op: Op) -> bool:
    return op.name in ACCESSES or (op.name in SCALAR_OPS and op.name not in ELEMENTARY)


def _gains(loop: Op) -> bool:
    if loop.name != "for" or loop.attr is not True:
        return False
    others = [op for op in loop.body.ops if not _is_plain(op)]
    if len(others) != 1 or (inner := others[0]).name != "for" or inner.attr is not True:
        return False
    if len(inner.body.ops) > _MOST_OPS or not all(map(_is_plain, inner.body.ops)):
        return False
    if not is_invariant(inner.operands[0], loop) or any(
        at_most(op.operands[0], integer(_SHORT)) for op in (loop, inner)
    ):
        return False
    users, index = users_in(loop.body), inner.body.params[0]
    if not all(is_float(each.first) and is_sum(each, users) for each in loop.carried()):
        return False
    starts = {op: polynomial(op.operands[1]) - polynomial(index) for op in inner.body.ops if op.name in ACCESSES}
    if not all(is_invariant(atom, inner) for start in starts.values() for atom in start.atoms()):
        return False
    common = {
        op for op, start in starts.items() if all(is_invariant(v, loop) for v in [op.operands[0], *start.atoms()])
    }
    return any(a.operands[0] is b.operands[0] for a in common for b in starts.keys() - common)


class _Jammer(Rewriter):
    def __init__(self, loops: set[Op]) -> None:
        super().__init__()
        self.loops = loops

    def rewrite(self, op: Op) -> Values:
        if op not in self.loops:
            return self.copy(op)
        b, (count, *firsts), rows = self.b, self.values(op.operands), integer(_ROWS)
        count = b.op("max", count, integer(0))
        blocks = b.op("floordiv", count, rows)
        done = b.op("mul", blocks, rows)

        def block(number: Value, *sums: Value) -> Values:
            copies = [Rewriter(b, self.new) for _ in range(_ROWS)]
            for row, copy in enumerate(copies):
                starts = [const(each.type, -0.0) for each in sums] if row else sums
                copy.new.update(zip(op.body.params[1:], starts, strict=True))
                copy.new[op.body.params[0]] = b.op("add", b.op("mul", number, rows), integer(row))
            return [b.reduce("add", terms) for terms in zip(*_side_by_side(b, op.body, copies), strict=True)]

        def rest(number: Value, *sums: Value) -> Values:
            return self.inline(op.body, [b.op("add", done, number), *sums])

        return b.loop(b.op("sub", count, done), rest, b.loop(blocks, block, firsts, independent=True), independent=True)


def _side_by_side(b: Builder, region: Region, copies: list[Rewriter]) -> list[list[Value]]:
    """Each operation for all the copies in turn. Gives the yields of each."""
    for op in region.ops:
        b.span = op.span
        if op.name == "for":
            _joint_loop(b, op, copies)
        elif op.name in ("load", "accumulate"):
            places: dict[Hashable, list[Rewriter]] = defaultdict(list)
            for copy in copies:
                places[tuple(copy.values(op.operands[:2]))].append(copy)
            for sharing in places.values():
                _joint_access(b, op, sharing)
        else:
            for copy in copies:
                copy.rewrite_all([op])
    return [copy.values(region.yields) for copy in copies]


def _joint_access(b: Builder, op: Op, copies: list[Rewriter]) -> None:
    buffer, index = copies[0].values(op.operands[:2])
    if op.name == "accumulate":
        b.accumulate(buffer, index, b.reduce("add", [copy.value(op.operands[2]) for copy in copies]), op.attr)
        return
    loaded = b.load(buffer, index, op.attr)
    for copy in copies:
        copy.new[op.result] = loaded


def _joint_loop(b: Builder, loop: Op, copies: list[Rewriter]) -> None:
    def deal(olds: Values, news: Values) -> None:
        for row, copy in enumerate(copies):
            copy.new.update(zip(olds, news[row * len(olds) :], strict=False))

    def body(index: Value, *currents: Value) -> Values:
        deal(loop.body.params[:1], [index] * len(copies))
        deal(loop.body.params[1:], currents)
        return [value for yields in _side_by_side(b, loop.body, copies) for value in yields]

    firsts = [first for copy in copies for first in copy.values(loop.operands[1:])]
    deal(loop.results, b.loop(copies[0].value(loop.operands[0]), body, firsts, independent=True))
