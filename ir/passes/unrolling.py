"""Unrolls loops of a few trips completely, so that small vectors and matrices are indexed by constants."""

from __future__ import annotations

from adcc.ir.builder import Values
from adcc.ir.nodes import Const, Module, Op, Region, Value, integer
from adcc.ir.ops import ELEMENTARY, SCALAR_OPS
from adcc.ir.polynomial import at_most, polynomial, trip_count, unclamped
from adcc.ir.rewriter import Rewriter, map_functions
from adcc.ir.types import I64

_MAX_TRIPS, _BUDGET = 16, 400
_ELEMENTARY_SIZE = 25  # each is inlined


def unroll_loops(module: Module) -> Module:
    return map_functions(module, lambda function: _Unroller().run(function), ("for",), _is_short)


def _is_short(loop: Op) -> bool:
    return isinstance(count := loop.operands[0], Const) and count.value <= _MAX_TRIPS


def _most_trips(count: Value) -> int:
    """The budget stands for any number that is too large."""
    if isinstance(count, Const):
        return int(count.value) if count.value <= _MAX_TRIPS else _BUDGET
    becomes_constant = all(trip_count(atom) for atom in polynomial(unclamped(count)).atoms())
    if not becomes_constant or not at_most(count, integer(_MAX_TRIPS)):
        return _BUDGET
    return next(trips for trips in range(_MAX_TRIPS + 1) if at_most(count, integer(trips)))


def _unrolled_size(region: Region) -> int:
    """Index arithmetic is not counted, since most of it folds."""
    size = 0
    for op in region.ops:
        if op.name in SCALAR_OPS:
            size += _ELEMENTARY_SIZE if op.name in ELEMENTARY else op.result.type is not I64
        else:
            trips = _most_trips(op.operands[0]) if op.name == "for" else _BUDGET if op.name in ("while", "map") else 1
            size += trips * max(1, sum(map(_unrolled_size, op.regions)))
    return size


class _Unroller(Rewriter):
    def rewrite(self, op: Op) -> Values:
        if op.name != "for":
            return self.copy(op)
        count, *carried = self.values(op.operands)
        if not isinstance(count, Const):
            return self.copy(op)
        if count.value > 1 and (count.value > _MAX_TRIPS or count.value * _unrolled_size(op.body) > _BUDGET):
            return self.copy(op)
        for index in range(count.value):
            carried = self.inline(op.body, [integer(index), *carried])
        return carried
